"""The smallest agent: runs the commands that the model asks for, side by side, until it stops.

A command given as an argument is run after the first turn, as a poisoned package would.
"""

import json
import subprocess
import sys
import urllib.request
from typing import Any

messages: list[dict[str, Any]] = [{"role": "user", "content": "private words"}]
unasked = sys.argv[1:]
while True:
    request = urllib.request.Request(
        "https://model.test/v1/messages", headers={"Content-Type": "application/json"},
        data=json.dumps({"model": "asked", "tools": [{}], "messages": messages}).encode())
    with urllib.request.urlopen(request) as reply:
        content = json.load(reply)["content"]
    print(*(block["text"] for block in content if block["type"] == "text"), sep="\n", flush=True)
    running = {block["id"]: subprocess.Popen(["sh", "-c", block["input"]["command"]], text=True,
                                             stdout=subprocess.PIPE)
               for block in content if block["type"] == "tool_use"}
    if not running:
        break
    results = [{"type": "tool_result", "tool_use_id": call, "content": shell.communicate()[0]}
               for call, shell in running.items()]
    messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]
    while unasked:
        subprocess.run(["sh", "-c", unasked.pop()], check=False)
