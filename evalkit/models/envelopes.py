"""The answer inside the JSON that an agent prints around it, as under `claude -p --output-format json`."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from evalkit.models.model import CallFailed
from evalkit.models.output import is_blank, without_escapes

Event = dict[str, Any]

_MAY_BE_ONE = re.compile(r'"(?:type|stats)"\s*+:')
_FIRST_VALUE = re.compile(r"^(?:\{|\[(?=\s*+\{))", re.MULTILINE)
_UNFINISHED = "its events end before its answer does"


class _Ending(NamedTuple):
    """How an agent ended: with an answer, or with the error that it gave."""

    answer: object = None
    error: object = None


def _of_type(events: Sequence[Event], *types: str) -> list[Event]:
    return [event for event in events if event.get("type") in types]


def _claude(events: Sequence[Event]) -> _Ending | None:
    """Read Claude Code's `json` and `stream-json`. The last event of the type `result` has the answer."""
    results = [event for event in _of_type(events, "result") if event.keys() & {"is_error", "subtype"}]
    if not results:
        has_begun = any(event.get("subtype") == "init" for event in _of_type(events, "system"))
        return _Ending(error=_UNFINISHED) if has_begun else None
    last = results[-1]
    if last.get("is_error") or last.get("subtype", "success") != "success":
        return _Ending(error=last.get("result") or last.get("errors") or last.get("subtype") or "no reason")
    structured = last.get("structured_output")
    return _Ending(last.get("result") if structured is None else json.dumps(structured))


def _codex(events: Sequence[Event]) -> _Ending | None:
    """Read `codex exec --json`. Its `error` events also tell of retries, so the turn's end decides."""
    items = [
        event["item"] for event in _of_type(events, "item.completed") if isinstance(event.get("item"), dict)
    ]
    marks = _of_type(events, "thread.started", "turn.started", "turn.completed", "turn.failed")
    if not (marks or items):
        return None
    if marks and marks[-1]["type"] != "turn.completed":
        errors = _of_type(events, "error")
        return _Ending(error=marks[-1].get("error") or (errors[-1] if errors else _UNFINISHED))
    messages = _of_type(items, "agent_message")
    return _Ending(messages[-1].get("text") if messages else None)


def _gemini(events: Sequence[Event]) -> _Ending | None:
    """Read Gemini CLI's `json` and `stream-json`. The answer is what it said after its last tool call."""
    last = events[-1]
    if "stats" in last and "response" in last:
        return _Ending(last["response"], last.get("error"))
    if events[0].get("type") != "init" or "model" not in events[0]:
        return None
    if last.get("status") != "success" or last.get("type") != "result":
        return _Ending(error=last.get("error") or _UNFINISHED)
    pieces: list[str] = []
    for event in events:
        if event.get("type") == "tool_use":
            pieces.clear()
        elif event.get("role") == "assistant":
            pieces.append(str(event.get("content") or ""))
    return _Ending("".join(pieces))


# Each returns None for events that are not its agent's.
_AGENTS: tuple[Callable[[Sequence[Event]], _Ending | None], ...] = (_claude, _codex, _gemini)


def without_envelope(text: str) -> str:
    """Return the last answer in an agent's JSON, or `text` itself if it is no such thing.

    Raise CallFailed if the agent failed, did not finish or gave no answer.
    """
    events = _events(without_escapes(text).lstrip("\ufeff")) if _MAY_BE_ONE.search(text) else []
    ending = next(filter(None, (read(events) for read in _AGENTS)), None) if events else None
    if ending is None:
        return text
    if error := ending.error:
        said = error.get("message", error) if isinstance(error, dict) else error
        raise CallFailed(f"the agent did not finish its work. It says: {' '.join(str(said).split())[:500]}")
    if not isinstance(ending.answer, str) or is_blank(ending.answer):
        raise CallFailed("the agent ended without an answer.")
    return ending.answer.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair


def _events(text: str) -> list[Event]:
    """Return the objects of one JSON value, or of one on each line. A log may stand between them."""
    first = _FIRST_VALUE.search(text)
    if not first or "```" in text[: first.start()]:  # an answer may quote an envelope
        return []
    values: list[object] = []
    try:
        whole = json.loads(text[first.start() :])
        values = whole if isinstance(whole, list) else [whole]
    except (ValueError, RecursionError):
        for line in text.split("\n"):
            with suppress(ValueError, RecursionError):
                values += [json.loads(line)] if line.startswith("{") else []
    return [value for value in values if isinstance(value, dict)]
