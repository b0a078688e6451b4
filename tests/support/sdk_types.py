"""Requests held to the official SDKs' own types, so that a stand-in cannot agree with a mistake of ours."""

from collections.abc import Iterable, Mapping
from functools import cache

from pydantic import TypeAdapter, ValidationError


@cache
def _adapter(kind):
    if kind == "openai":
        from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming as Params
    else:
        from anthropic.types.message_create_params import MessageCreateParamsNonStreaming as Params
    return TypeAdapter(Params)


def _walk(value):
    """The SDKs' lists are Iterables, which pydantic checks only as they are read."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        for item in value.values() if isinstance(value, Mapping) else value:
            _walk(item)


def fault_in(kind, body):
    adapter = _adapter(kind)
    try:
        _walk(adapter.validate_python(body, extra="forbid"))
    except ValidationError as cause:
        return str(cause)
    return None
