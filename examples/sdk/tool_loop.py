"""A model works on a task with one tool, a shell, whose commands run in a sandbox.

    ANTHROPIC_API_KEY=... python3 tool_loop.py MODEL "Make the tests pass" [POLICY]

The loop, and the key, stay outside the sandbox. ANTHROPIC_BASE_URL names another server.
"""

import json
import os
import sys
import urllib.request
from typing import Any

from picket import CommandTimeout, KilledByRule, Sandbox

Json = dict[str, Any]
MOST_TURNS = 20
TOOL = {"name": "Bash", "description": "Run a shell command in the project's folder.",
        "input_schema": {"type": "object", "required": ["command"],
                         "properties": {"command": {"type": "string"}}}}


def ask(model: str, messages: list[Json]) -> list[Json]:
    """Returns the blocks of the reply, and prints its text as it comes."""
    request = urllib.request.Request(
        os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com") + "/v1/messages",
        json.dumps({"model": model, "max_tokens": 4096, "stream": True, "tools": [TOOL],
                    "messages": messages}).encode(),
        {"content-type": "application/json", "anthropic-version": "2023-06-01",
         "x-api-key": os.environ["ANTHROPIC_API_KEY"]})
    blocks: list[Json] = []
    arguments = ""
    with urllib.request.urlopen(request, timeout=600) as reply:
        for event in (json.loads(line[5:]) for line in reply if line.startswith(b"data:")):
            delta = event.get("delta", {})
            if event["type"] == "error":
                sys.exit(event["error"]["message"])
            if event["type"] == "content_block_start":
                blocks.append(event["content_block"])
            if "text" in delta:
                blocks[-1]["text"] += delta["text"]
                print(delta["text"], end="", flush=True)
            arguments += delta.get("partial_json", "")
            if event["type"] == "content_block_stop" and arguments:
                blocks[-1]["input"], arguments = json.loads(arguments), ""
    return blocks


def run_tool(box: Sandbox, command: str) -> str:
    """The model is told what was denied and why, so that it can find another way."""
    try:
        result = box.exec(["bash", "-c", command], timeout=300, max_output=20_000)
    except (CommandTimeout, KilledByRule) as error:
        if isinstance(error, KilledByRule) and error.sandbox_ended:
            raise
        return str(error)
    return "\n".join([result.text + result.stderr.decode(errors="replace"),
                      *(f"denied: {each.action}: {each.reason}" for each in result.denials),
                      f"exit status {result.status}"])


def main(model: str, task: str, policy: str | None = None) -> None:
    messages: list[Json] = [{"role": "user", "content": task}]
    with Sandbox(policy=policy) as box:
        for _ in range(MOST_TURNS):
            blocks = ask(model, messages)
            results = [{"type": "tool_result", "tool_use_id": block["id"],
                        "content": run_tool(box, block["input"]["command"])}
                       for block in blocks if block["type"] == "tool_use"]
            if not results:
                break
            messages += [{"role": "assistant", "content": blocks},
                         {"role": "user", "content": results}]
    print(f"\n{len(box.violations())} violations; for the trail: picket log {box.id}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except KilledByRule as killed:
        sys.exit(str(killed))
