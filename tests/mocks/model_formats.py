"""A model's turn in each of four APIs, whole and as a stream."""

import json
import uuid
from typing import Any, NamedTuple

Event = dict[str, Any]
OUTPUT, CACHED = 7, 20


class Call(NamedTuple):
    id: str
    name: str
    input: Event
    namespace: str = ""


class Turn(NamedTuple):
    text: str
    calls: list[Call]
    tokens: int


def halves(call: Call) -> list[str]:
    text = json.dumps(call.input)
    return [text[:len(text) // 2], text[len(text) // 2:]]


def messages(turn: Turn) -> Event:
    calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}
             for call in turn.calls]
    return {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant",
            "model": "mock", "content": [{"type": "text", "text": turn.text}, *calls],
            "stop_reason": "tool_use" if calls else "end_turn",
            "usage": {"input_tokens": turn.tokens, "cache_read_input_tokens": CACHED,
                      "output_tokens": OUTPUT}}


def messages_stream(turn: Turn) -> list[Event]:
    whole = messages(turn)
    start = whole | {"content": [], "stop_reason": None,
                     "usage": whole["usage"] | {"output_tokens": 1}}
    events: list[Event] = [{"type": "message_start", "message": start}]
    for index, block in enumerate(whole["content"]):
        empty: Event = {"input": {}} if index else {"text": ""}
        deltas = [{"type": "text_delta", "text": turn.text}]
        if index:
            deltas = [{"type": "input_json_delta", "partial_json": half}
                      for half in halves(turn.calls[index - 1])]
        events += [{"type": "content_block_start", "index": index, "content_block": block | empty},
                   *({"type": "content_block_delta", "index": index, "delta": delta}
                     for delta in deltas),
                   {"type": "content_block_stop", "index": index}]
    return events + [{"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]},
                      "usage": {"output_tokens": OUTPUT}}, {"type": "message_stop"}]


def responses(turn: Turn) -> Event:
    said = {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant",
            "content": [{"type": "output_text", "text": turn.text, "annotations": []}]}
    calls = [{"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id,
              "name": call.name, "arguments": json.dumps(call.input)}
             | ({"namespace": call.namespace} if call.namespace else {}) for call in turn.calls]
    return {"object": "response", "id": f"resp_{uuid.uuid4().hex}", "model": "mock",
            "status": "completed", "output": [said, *calls] if turn.text else [],
            "usage": {"input_tokens": turn.tokens, "output_tokens": OUTPUT,
                      "input_tokens_details": {"cached_tokens": CACHED},
                      "total_tokens": turn.tokens + OUTPUT}}


def responses_stream(turn: Turn) -> list[Event]:
    whole = responses(turn)
    events: list[Event] = [{"type": "response.created", "response": whole | {
        "status": "in_progress", "output": [], "usage": None}}]
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty: Event = {"arguments": ""} if index else {"content": []}
        events.append({"type": "response.output_item.added", "output_index": index,
                       "item": item | empty})
        if index:
            events += [place | {"type": "response.function_call_arguments.delta", "delta": half}
                       for half in halves(turn.calls[index - 1])]
        else:
            place["content_index"] = 0
            events += [place | {"type": "response.content_part.added",
                                "part": item["content"][0] | {"text": ""}},
                       place | {"type": "response.output_text.delta", "delta": turn.text}]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def chat(turn: Turn) -> Event:
    calls = [{"id": call.id, "type": "function",
              "function": {"name": call.name, "arguments": json.dumps(call.input)}}
             for call in turn.calls]
    message = {"role": "assistant", "content": turn.text, "tool_calls": calls or None}
    return {"object": "chat.completion", "id": "chat_1", "model": "mock",
            "choices": [{"index": 0, "message": message,
                         "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {"prompt_tokens": turn.tokens, "completion_tokens": OUTPUT,
                      "prompt_tokens_details": {"cached_tokens": CACHED},
                      "total_tokens": turn.tokens + OUTPUT}}


def chat_stream(turn: Turn) -> list[Event]:
    whole = chat(turn)
    chunk = {"object": "chat.completion.chunk", "id": "chat_1", "model": "mock"}
    deltas: list[Event] = [{"role": "assistant", "content": turn.text}]
    for index, call in enumerate(turn.calls):
        deltas.append({"tool_calls": [{"index": index, "id": call.id, "type": "function",
                                       "function": {"name": call.name, "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": half}}]}
                   for half in halves(call)]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": whole["choices"][0]["finish_reason"]})
    return [*(chunk | {"choices": [choice]} for choice in choices),
            chunk | {"choices": [], "usage": whole["usage"]}]


def gemini(turn: Turn) -> Event:
    calls = [{"functionCall": {"name": call.name, "args": call.input}} for call in turn.calls]
    content = {"role": "model", "parts": [{"text": turn.text}, *calls]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}], "modelVersion": "mock",
            "usageMetadata": {"promptTokenCount": turn.tokens, "candidatesTokenCount": OUTPUT,
                              "cachedContentTokenCount": CACHED,
                              "totalTokenCount": turn.tokens + OUTPUT}}


def gemini_stream(turn: Turn) -> list[Event]:
    last = gemini(turn)
    if not turn.calls:
        return [last]
    said = last["candidates"][0]["content"]["parts"].pop(0)
    return [{"candidates": [{"content": {"role": "model", "parts": [said]}}]}, last]


WHOLE = {"messages": messages, "responses": responses, "chat": chat, "gemini": gemini}
STREAMED = {"messages": messages_stream, "responses": responses_stream, "chat": chat_stream,
            "gemini": gemini_stream}
