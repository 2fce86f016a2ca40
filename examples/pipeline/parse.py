"""Lists the links of the page that the step before fetched."""

import json
import os
from html.parser import HTMLParser
from pathlib import Path

links: list[str] = []


class LinkFinder(HTMLParser):
    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        links.extend(value for name, value in attrs if tag == "a" and name == "href" and value)


LinkFinder().feed(Path(os.environ["PICKET_IN"], "collect/page.html").read_text(errors="replace"))
Path(os.environ["PICKET_OUT"], "links.json").write_text(json.dumps(links))
