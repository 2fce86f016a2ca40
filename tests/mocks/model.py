"""A model that follows plan.json. Without one it asks for one shell command, and then repeats what
that printed.

`turns` lists the calls of each turn: a command for the agent's shell, or a tool's name and input.
With `forever`, the last turn comes again without end. `tokens` is the input of each turn.
"""

import json
import os
import re
import uuid
from typing import Any

import model_formats
from model_formats import Call, Event, Turn
from notes import note

SHELLS = {"messages": ("Bash", "command"), "responses": ("exec_command", "cmd"),
          "chat": ("shell", "command"), "gemini": ("run_shell_command", "command")}
PREFACE = "Let me see."
RESULT = re.compile(
    r'"type": "(tool_result|function_call_output)"|"role": "tool"|"functionResponse"')


def plan() -> dict[str, Any]:
    given: dict[str, Any] = {"turns": [["sh task.sh"]], "tokens": 100}
    if os.path.exists("plan.json"):
        with open("plan.json", encoding="utf-8") as file:
            given.update(json.load(file))
    return given


def api_of(path: str) -> str:
    names = {"/messages": "messages", "/responses": "responses", "/chat/": "chat"}
    return next((api for part, api in names.items() if part in path), "gemini")


def call_of(api: str, planned: Any) -> Call:
    identifier = f"call_{uuid.uuid4().hex[:12]}"
    if isinstance(planned, str):
        return Call(identifier, SHELLS[api][0], {SHELLS[api][1]: planned})
    return Call(identifier, *planned)


def next_turn(api: str, request: Event, earlier: str = "") -> Turn:
    """`earlier` has the turns that a server of the Responses API would have kept."""
    given, text = plan(), earlier + json.dumps(request)
    # Agents also ask a model for titles and the like, without tools.
    turns = given["turns"] if '"tools": [{' in text or '"additional_tools"' in text else []
    number = min(text.count(PREFACE), len(turns) - bool(given.get("forever")))
    if 0 <= number < len(turns):
        return Turn(PREFACE, [call_of(api, call) for call in turns[number]], given["tokens"])
    printed = " ".join(sorted(set(re.findall(r"tool-\d+", text))))
    failure = "it failed" if RESULT.search(text) else "nothing"
    return Turn(f"it printed {printed}" if printed else failure, [], given["tokens"])


def reply(path: str, body: bytes) -> tuple[str, list[bytes]]:
    """Returns the content type, and the body in the pieces that a real server would flush."""
    note("model", path=path, body=body.decode())
    if "raw" in plan():
        return "text/event-stream", [plan()["raw"].encode()]
    api, request = api_of(path), json.loads(body)
    turn = next_turn(api, request)
    if not request.get("stream") and ":stream" not in path:
        return "application/json", [json.dumps(model_formats.WHOLE[api](turn)).encode()]
    events = model_formats.STREAMED[api](turn)
    if api == "gemini" and "alt=sse" not in path:
        return "application/json", [json.dumps(events, indent=1).encode()]
    if api == "chat" and not request.get("stream_options", {}).get("include_usage"):
        events.pop()
    pieces = [(f"event: {event['type']}\n" if "type" in event else "")
              + f"data: {json.dumps(event)}\n\n" for event in events]
    if api == "chat":
        pieces.append("data: [DONE]\n\n")
    return "text/event-stream", [piece.encode() for piece in pieces]


class Socket:
    """The Responses API on a WebSocket, where a request holds only what is new."""

    def __init__(self) -> None:
        self.earlier = ""

    def answer(self, message: bytes) -> list[bytes]:
        note("model", path="socket", body=message.decode())
        request = json.loads(message)
        if not request.get("previous_response_id"):
            self.earlier = ""
        turn = next_turn("responses", request, self.earlier)
        if request.get("generate") is False:
            turn = Turn("", [], 0)
        self.earlier += json.dumps(request) + turn.text
        return [json.dumps(event).encode() for event in model_formats.STREAMED["responses"](turn)]
