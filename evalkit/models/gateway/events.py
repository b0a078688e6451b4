"""Joining a stream's events into the answer that they add up to. A broken stream is a ValueError."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

_REPEATED = ("role", "id", "type", "name", "format")  # some servers send these again in every piece
_BLOCK_TEXT = ("text", "thinking", "signature", "partial_json")


def _require_no_error(event: Any) -> None:
    if error := event.get("error") or (event.get("type") == "error" and event):
        raise ValueError(error.get("message", error) if isinstance(error, dict) else error)


def chat_answer(events: Iterable[Any]) -> Any:
    """Join a stream of OpenAI's Chat Completions API."""
    choices: dict[int, dict[str, Any]] = {}
    usage = None
    for event in events:
        _require_no_error(event)
        usage = event.get("usage") or usage
        for piece in event.get("choices") or ():
            _require_no_error(piece)
            choice = choices.setdefault(piece.get("index", 0), {"message": {}, "finish_reason": None})
            _add(choice["message"], piece.get("delta") or {})
            choice["finish_reason"] = piece.get("finish_reason") or choice["finish_reason"]
    if not any(choice["finish_reason"] for choice in choices.values()):
        raise ValueError("it ended before the answer did")
    return {"choices": list(choices.values()), "usage": usage}


def _add(whole: dict[str, Any], piece: dict[str, Any]) -> None:
    """Merge one streamed `piece` into `whole`."""
    for key, value in piece.items():
        if isinstance(value, str) and key not in _REPEATED:
            whole[key] = whole.get(key, "") + value
        elif isinstance(value, dict):
            _add(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            items = whole.setdefault(key, [])
            for part in filter(lambda part: isinstance(part, dict), value):
                if not (same := [item for item in items if item.get("index", -1) == part.get("index")]):
                    items.append({})
                _add((same or items)[-1], part)
        elif value not in (None, ""):
            whole[key] = value


def responses_answer(events: Iterable[Any]) -> Any:
    """Join a stream of OpenAI's Responses API."""
    items = []
    for event in events:
        _require_no_error(event)
        if event.get("type") == "response.output_item.done":
            items.append(event["item"])
        elif event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            _require_no_error(answer := event["response"])
            return answer | {"output": answer.get("output") or items}
    raise ValueError("it ended before the answer did")


def messages_answer(events: Iterable[Any]) -> Any:
    """Join a stream of Anthropic's Messages API."""
    message: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    for event in events:
        _require_no_error(event)
        match event.get("type"):
            case "message_start":
                message = event["message"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                _add(blocks[event["index"]], {key: event["delta"].get(key) for key in _BLOCK_TEXT})
            case "message_delta":
                counted = {name: count for name, count in (event.get("usage") or {}).items() if count}
                message |= {**event["delta"], "usage": (message.get("usage") or {}) | counted}
    if not message.get("stop_reason"):
        raise ValueError("it ended before the answer did")
    for block in blocks.values():
        with suppress(KeyError, ValueError):  # an answer that was cut off keeps the text
            block["input"] = json.loads(block["partial_json"])
            del block["partial_json"]
    return message | {"content": list(blocks.values())}
