"""A model's answer as each API puts it on the wire, whole or as a stream."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    text: str | None
    cut_off: bool = False
    tool: str | None = None  # that it calls
    arguments: object = None
    id: int = 1  # of the call


def _chat(answer):
    message = {"role": "assistant", "content": answer.text, "refusal": None}
    if answer.tool:
        function = {"name": answer.tool, "arguments": json.dumps(answer.arguments)}
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    ending = "length" if answer.cut_off else "tool_calls" if answer.tool else "stop"
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14},
    }


def _messages(answer):
    blocks = [{"type": "thinking", "thinking": "Let me see.", "signature": ""}]
    if answer.text is not None:
        blocks.append({"type": "text", "text": answer.text})
    if answer.tool:
        blocks.append(
            {"type": "tool_use", "id": f"toolu_{answer.id}", "name": answer.tool, "input": answer.arguments}
        )
    return {
        "id": f"msg_{answer.id}",
        "type": "message",
        "role": "assistant",
        "model": "some-model",
        "content": blocks,
        "stop_reason": "max_tokens" if answer.cut_off else "tool_use" if answer.tool else "end_turn",
        "usage": {"input_tokens": 7, "cache_read_input_tokens": 4, "output_tokens": 3},
    }


def _responses(answer):
    if isinstance(answer.arguments, str):  # a custom tool takes text
        called = {"call_id": "call_1", "name": answer.tool, "input": answer.arguments}
        item = {"id": "ctc_1", "type": "custom_tool_call", **called}
    elif answer.tool:
        called = {"call_id": "call_1", "name": answer.tool, "arguments": json.dumps(answer.arguments)}
        item = {"id": "fc_1", "type": "function_call", **called}
    else:
        text = {"type": "output_text", "text": answer.text, "annotations": []}
        item = {"id": "msg_1", "type": "message", "role": "assistant", "content": [text]}
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "some-model",
        "status": "completed",
        "output": [item | {"status": "completed"}],
        "usage": {"input_tokens": 11, "output_tokens": 3, "total_tokens": 14},
    }


def _ollama(answer):
    return {
        "message": {"role": "assistant", "content": answer.text or ""},
        "done": True,
        "done_reason": "length" if answer.cut_off else "stop",
        "prompt_eval_count": 11,
        "eval_count": 3,
    }


def whole(kind, answer):
    return {"openai": _chat, "anthropic": _messages, "responses": _responses, "ollama": _ollama}[kind](answer)


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat_events(reply, request):
    (choice,) = reply["choices"]
    deltas = [
        {"role": "assistant"},
        *({"content": half} for half in _halves(choice["message"]["content"] or "")),
    ]
    for call in choice["message"].get("tool_calls", ()):
        first, second = _halves(call["function"]["arguments"])
        opening = call | {"function": call["function"] | {"arguments": first}}
        deltas += [
            {"tool_calls": [{"index": 0, **one}]} for one in (opening, {"function": {"arguments": second}})
        ]
    head = {"id": reply["id"], "object": "chat.completion.chunk", "created": 1, "model": "some-model"}
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if request.get("stream_options", {}).get("include_usage"):
        yield head | {"choices": [], "usage": reply["usage"]}


def _messages_events(reply, _):
    start = reply | {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(reply["content"]):
        kind = block["type"]
        field, empty = ("input", {}) if kind == "tool_use" else (kind, "")
        yield {"type": "content_block_start", "index": index, "content_block": block | {field: empty}}
        name, key = ("input_json", "partial_json") if kind == "tool_use" else (kind, kind)
        for half in _halves(json.dumps(block[field]) if kind == "tool_use" else block[field]):
            yield {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": f"{name}_delta", key: half},
            }
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": reply["stop_reason"]}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 3}}
    yield {"type": "message_stop"}


def _responses_events(reply, _):
    yield {
        "type": "response.created",
        "response": reply | {"output": [], "status": "in_progress", "usage": None},
    }
    for stage in ("added", "done"):
        yield {"type": f"response.output_item.{stage}", "output_index": 0, "item": reply["output"][0]}
    yield {"type": "response.completed", "response": reply}


def streamed(kind, answer, request):
    """Server-sent events, each with its empty line."""
    events = {"openai": _chat_events, "anthropic": _messages_events, "responses": _responses_events}[kind]
    for event in events(whole(kind, answer), request):
        yield (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
    if kind == "openai":
        yield "data: [DONE]\n\n"
