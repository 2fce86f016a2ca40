"""Uses a report in Chromium as an investigator would. tests/e2e/report_test.cc makes each page.

Usage: report.py PAGE CHECK... With SCREENSHOTS set to a folder, it leaves pictures there.
"""

import os
import sys
from pathlib import Path

from selenium import webdriver  # type: ignore
from selenium.webdriver import ActionChains, Keys  # type: ignore
from selenium.webdriver.chrome.service import Service  # type: ignore
from selenium.webdriver.common.by import By  # type: ignore
from selenium.webdriver.support.ui import Select, WebDriverWait  # type: ignore


def one(selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def texts(selector):
    return [each.get_attribute("textContent").strip()
            for each in browser.find_elements(By.CSS_SELECTOR, selector)]


def click(selector, text):
    next(each for each in browser.find_elements(By.CSS_SELECTOR, selector)
         if text in each.get_attribute("textContent")).click()


def expect(selector, *parts):
    found = "\n".join(texts(selector))
    assert all(part in found for part in parts), f"{selector} lacks one of {parts}:\n{found}"


def tone():
    return one("#verdict").get_attribute("class").split()[0]


def visit(address, selector, text):
    browser.get(address)
    WebDriverWait(browser, 60).until(lambda _: text in "".join(texts(selector)))


def resize(width, height):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})


def story():
    assert texts("#headline") == ["Killed by rule stop, with 2 violations"]
    expect("#decisive", "What ended the run", "kill: exec basename end", "stop: Not this.",
           "For the tool call Bash: basename end")
    expect("#violations", "dns no.test", "--allow no.test")
    assert [line[:6] for line in texts("#turns h3")] == ["turn 1", "turn 2", "turn 3"]
    edit, fetch = texts("#turns li:first-child details")
    assert "/notes (from " in edit and "mv notes.new notes" in edit and "ok.test" not in edit, edit
    assert "ok.test:80" in fetch and "notes" not in fetch, fetch
    expect("#unexplained", "mkfifo implant")
    assert "notes" not in one("#unexplained").text
    click("#turns details:first-of-type .link", "Its ")
    expect("#chosen", "Call call_")
    assert not any("curl" in row for row in texts("#events .row"))


def files():
    one("#search").send_keys("notes")
    expect("#files .row", "/notes  (read, ", "target of rename)", "/notes.absent  (read failed)")
    expect("#events .failed", "failed: read ", "notes.absent (ENOENT)")
    Select(one("#show")).select_by_value("changed")
    assert not any("absent" in row for row in texts("#files .row"))
    visit(page + "#search=notes", "#files", "absent")
    click("#files .row", "/notes  (")
    rows = texts("#events .row")
    assert rows and all("/notes" == row.split(" (")[0][-6:] for row in rows), rows


def address():
    click("#hosts .row", "ok.test")
    click("#tree .row", "] curl -s ok.test")
    chosen, shown, link = texts("#chosen button"), texts("#events .row"), browser.current_url
    assert len(chosen) == 2 and all("ok.test" in row for row in shown), (chosen, shown)
    visit(page + "#type=end", "#count", "1 of")
    assert texts("#chosen button") == []
    visit(link, "#chosen", "ok.test")
    assert texts("#events .row") == shown
    browser.refresh()
    assert (texts("#chosen button"), texts("#events .row")) == (chosen, shown)


def keyboard():
    one("#events").send_keys(Keys.END, Keys.ENTER)
    expect("#detail", "end with status 137")
    one("#hosts").send_keys(Keys.ENTER)
    expect("#chosen", "no.test")
    visit(page + "#type=tool", "#count", "4 of")
    one("#time").send_keys(Keys.LEFT)
    expect("#count", "3 of")
    one("#time").send_keys(Keys.RIGHT)
    expect("#count", "4 of")
    one("#next").send_keys(Keys.ENTER)
    expect("#events [aria-selected=true]", "dns no.test")
    ActionChains(browser).send_keys(Keys.ENTER).perform()
    expect("#events [aria-selected=true]", "exec basename end")


def narrow():
    resize(390, 800)
    visit(page + "#type=exec&search=notes.new", "#events", "mv notes.new notes")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
    for row in browser.find_elements(By.CSS_SELECTOR, "#events .row"):
        box, text = row.rect, row.find_elements(By.TAG_NAME, "span")[1].rect
        assert text["x"] + text["width"] <= box["x"] + box["width"], (box, text)
        assert text["x"] < box["x"] + 20, (box, text)


def tampered():
    assert texts("#headline") == ["Tampered with: this trail cannot be trusted"]
    click("#proof .link", "Go to record")
    expect("#events .tampered", "TRAIL BREAKS HERE", "exec cat /etc/forged")


def damaged():
    expect("#headline", "Damaged or tampered with")
    click("#proof .link", "Go to record")
    expect("#events .tampered", "TRAIL BREAKS HERE")


def clean():
    assert (texts("#headline"), tone()) == (["Exited with status 0, with 0 violations"], "good")
    expect("#story", "cat /etc/hosts")


def crashed():
    expect("#headline", "Died with status 139 (SIGSEGV)")
    assert tone() == "deny"


def gap():
    expect("#proof", "It has 1 gap")
    assert tone() == "alert"
    click("#proof .link", "Go to record")
    expect("#events [aria-selected=true]", "GAP")


def frozen():
    expect("#decisive", "What froze the run", "freeze: exec basename end")
    visit(page + "#type=snapshot", "#events", "snapshot of")
    one("#events").send_keys(Keys.ENTER)
    expect("#detail", "child of")


def audited():
    expect("#headline", "Exited with status 0, with 1 violation, in audit mode")
    expect("#violations", "would kill: exec basename end")
    assert tone() == "alert" and not one("#decisive").is_displayed()


page = Path(sys.argv[1]).resolve().as_uri()
options = webdriver.ChromeOptions()
for flag in "headless", "no-sandbox", "disable-gpu", "disable-background-networking":
    options.add_argument(f"--{flag}")
with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as browser:
    for check in sys.argv[2:]:
        resize(1280, 900)
        browser.get("about:blank")
        browser.get(page)
        try:
            globals()[check]()
        finally:
            if folder := os.environ.get("SCREENSHOTS"):
                resize(*browser.execute_script("return [innerWidth, document.body.scrollHeight]"))
                browser.save_screenshot(f"{folder}/{check}.png")
        errors = browser.get_log("browser")
        assert not errors, errors
