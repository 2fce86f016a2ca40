#include <string>

#include "base/child.h"
#include "tests/e2e/modelled.h"

namespace picket {
namespace {

class ReportPage : public Modelled {
 protected:
  void SetUp() override {
    Modelled::SetUp();
    SKIP_UNLESS(Execute({"chromium", "--version"}).status == 0, "needs chromium");
  }

  // Draws the trail, and runs those checks of tests/browser/report.py on the page.
  void Browse(const std::string& trail, const Words& checks) const {
    SKIP_UNLESS(FindSystemProgram("chromedriver"), "needs chromium-driver and python3-selenium");
    Picket({"report", trail});
    const char* screenshots = std::getenv("SCREENSHOTS");
    Words command = {"env",
                     "HOME=" + files_.path(),
                     absl::StrCat("SCREENSHOTS=", screenshots != nullptr ? screenshots : ""),
                     "/usr/bin/python3",
                     "-B",
                     absl::StrCat(TESTS_FOLDER, "/browser/report.py"),
                     "report.html"};
    command.insert(command.end(), checks.begin(), checks.end());
    const Outcome browsed = Execute(command);
    EXPECT_EQ(browsed.status, 0) << browsed.err;
  }

  // The page after its script has run, without the data and the script.
  std::string Drawn(const std::string& view = "") const {
    const std::string page =
        Execute({"env", "HOME=" + files_.path(), "chromium", "--headless", "--no-sandbox",
                 "--disable-gpu", "--disable-background-networking", "--dump-dom",
                 absl::StrCat("file://", workspace_.PathOf("report.html"), "#", view)})
            .out;
    return page.substr(0, page.find("<script"));
  }
};

TEST_F(ReportPage, GivesTheVerdictTheChainAndFiltersAndKeepsTextText) {
  UseRules("- {id: stop, on: exec, match: {program: basename}, action: kill, reason: Not this.}");
  workspace_.Write(
      "job", "cat /etc/hosts; curl -s ok.test; basename '</script><img src=x>%DATA%\x1b[2J'; :");
  Run("bash job; :", {"--allow", "ok.test"});
  ASSERT_EQ(Picket({"report", "last", "-o", "report.html"}).status, 0);
  const std::string page = Drawn();
  for (const char* part :
       {"Killed by rule stop, with 1 violation", "The trail is whole", "stop: Not this.",
        "] bash job</li>", "ok.test  (dns, connect", "&lt;/script&gt;&lt;img src=x&gt;%DATA%"})
    EXPECT_THAT(page, HasSubstr(part));
  EXPECT_THAT(page, Not(::testing::ContainsRegex(">[^<\"]*<img")));
  EXPECT_THAT(Drawn("search=HOSTS+cat&type=file"), HasSubstr(">1 of "));
  EXPECT_THAT(Drawn("judgement=kill&time=1"), HasSubstr(">0 of "));
  for (const Words& command :
       {Words{"why"}, {"replay"}, {"learn"}, {"log", "--tree"}, {"export"}}) {
    Words words = command;
    words.emplace_back("last");
    const Outcome shown = Picket(words);
    EXPECT_THAT(shown.out, HasSubstr("[2J"));
    EXPECT_THAT(shown.out + shown.err, Not(HasSubstr("\x1b")));
  }
}

std::string RuleThatWill(const char* action) {
  return absl::StrCat("rules: [{id: stop, on: exec, match: {program: basename}, action: ", action,
                      ", reason: Not this.}]\n");
}

TEST_F(ReportPage, TellsTheStoryAndIsWorkedByAddressKeyboardAndPhone) {
  UseModel(RuleThatWill("kill"));
  workspace_.Write("notes", "old");
  Plan(R"({"turns": [["cat notes notes.absent >notes.new; mv notes.new notes", "curl -s ok.test"],
                     ["getent ahostsv4 no.test"], ["basename end"]]})");
  Run("agent 'mkfifo implant'", {"--audit", "trail"});
  Browse("trail", {"story", "files", "address", "keyboard", "narrow"});
}

TEST_F(ReportPage, LeadsWithTamperingAndMarksTheRecord) {
  Run("cat /etc/hosts", {"--audit", "whole"});
  Browse("whole", {"clean"});
  Host(R"(sed '/"args":."cat"/s/hosts/forged/' whole >edited; sed '9s/,/;/' whole >damaged)");
  Browse("edited", {"tampered"});
  Browse("damaged", {"damaged"});
}

TEST_F(ReportPage, TellsACrashAGapAFreezeAndAuditModeFromACleanRun) {
  UseOwnState();
  Run("kill -SEGV $$");
  Browse("last", {"crashed"});
  UseModel();
  Plan(R"({"raw": "data: {"})");
  Run("ask /v1/messages ''");
  Browse("last", {"gap"});
  UsePolicy("mode: audit\n" + RuleThatWill("kill"));
  Run("basename end");
  Browse("last", {"audited"});
  UsePolicy(RuleThatWill("freeze"));
  const auto process = Start("basename end; sleep 60", {"--name", "held"});
  ASSERT_TRUE(process->Says("frozen"));
  Picket({"kill", "held"});
  Finish(*process);
  Browse("last", {"frozen"});
}

TEST_F(ReportPage, IsSearchedAtAHundredThousandEvents) {
  Run("cat /etc/hosts", {"--audit", "small"});
  AsCaller({"sh", "-c", R"(awk '{print} /"path":"\/etc\/hosts"/ {
    for (i = 0; i < 100000; i++) {at = index($0, "/etc/hosts"); print substr($0, 1, at) "data/" i "." substr($0, at + 10)}}' small >large)"});
  ASSERT_EQ(Picket({"report", "large"}).status, 0);
  const std::string page = Drawn("search=/data/99999.");
  EXPECT_THAT(page, HasSubstr(">1 of 100,"));
  EXPECT_THAT(page, HasSubstr("read /data/99999."));
  EXPECT_THAT(page, HasSubstr("The trail is inserted"));
}

}  // namespace
}  // namespace picket
