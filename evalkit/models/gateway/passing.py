"""Passing a model's answer on to the agent, and reading it on the way."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from evalkit.models.gateway.minutes import Minutes
from evalkit.models.gateway.routes import Route, broken_answer
from evalkit.models.gateway.upstream import Answer
from evalkit.models.gateway.wire import Wire
from evalkit.models.model import CallFailed


def passed_on(
    wire: Wire, route: Route, answer: Answer, minutes: Minutes, wants_usage: bool
) -> tuple[Any, CallFailed | None]:
    """The answer as JSON, and what is wrong with it. A stream goes to the agent as it comes."""
    if answer.events is None:
        minutes.note_ids(answer.content)
        whole = _parsed(answer.content)
        if answer.failure or isinstance(whole, dict):
            return whole or answer.content[:4000].decode(errors="replace"), answer.failure
        why = "it is not JSON"
    else:
        events = list(_relayed(wire, answer.events, minutes, wants_usage))
        try:
            return route.joined(events), None
        except (ValueError, LookupError, TypeError, AttributeError) as cause:
            why = str(cause)[:300]
    return None, broken_answer(why)


def _relayed(wire: Wire, events: Iterable[bytes], minutes: Minutes, wants_usage: bool) -> Iterator[Any]:
    for event in events:
        minutes.note_ids(event)
        value = _parsed(b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:")))
        # The gateway asks for the usage. A client that did not expects a choice in every piece.
        if wants_usage or not (isinstance(value, dict) and value.get("usage") and not value.get("choices")):
            wire.send_piece(event)
        if value is not None:
            yield value


def _parsed(text: bytes) -> Any:
    with suppress(ValueError):
        return from_json(text, allow_inf_nan=False)
    return None
