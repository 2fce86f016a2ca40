"""The mocks' log of all that reached them, which tests read."""

import json


def note(kind, **fields):
    with open("seen.jsonl", "a", encoding="utf-8") as log:
        log.write(json.dumps({"kind": kind, **fields}) + "\n")
