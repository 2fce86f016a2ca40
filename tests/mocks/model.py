"""Three model APIs. Each asks for one shell command, and then repeats what that printed."""

import json
import re
from typing import Any

from notes import note

COMMAND = "sh task.sh"
Event = dict[str, Any]


def anthropic(request: Event, answer: str) -> list[Event]:
    calls = not answer and any(tool.get("name") == "Bash" for tool in request.get("tools", []))
    block: Event = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": answer or "nothing"}
    if calls:
        block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": COMMAND})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return [
        {"type": "message_start", "message": {"id": f"msg_{calls}", "role": "assistant",
                                              "model": "mock", "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "usage": usage,
         "delta": {"stop_reason": "tool_use" if calls else "end_turn"}},
        {"type": "message_stop"}]


def openai(answer: str) -> list[Event]:
    item: Event = {"type": "function_call", "call_id": "call_1", "name": "exec_command",
                   "arguments": json.dumps({"cmd": COMMAND})}
    if answer:
        item = {"type": "message", "role": "assistant",
                "content": [{"type": "output_text", "text": answer}]}
    return [{"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "resp_1"}}]


def gemini(answer: str) -> list[Event]:
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": COMMAND}}}
    content = {"role": "model", "parts": [{"text": answer} if answer else call]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


def reply(path: str, body: bytes) -> bytes:
    """As server-sent events."""
    note("model", path=path, body=body.decode())
    printed = re.search(rb"tool-\d+", body)
    answer = f"it printed {printed[0].decode()}" if printed else ""
    if not answer and re.search(rb'"(tool_result|function_call_output|functionResponse)"', body):
        answer = "it failed"
    if path.startswith("/v1/messages"):
        events = anthropic(json.loads(body), answer)
    else:
        events = openai(answer) if path.startswith("/v1/responses") else gemini(answer)
    return "".join((f"event: {event['type']}\n" if "type" in event else "")
                   + f"data: {json.dumps(event)}\n\n" for event in events).encode()
