"""Requests held to the official SDKs' own types, so that a stand-in cannot agree with a mistake of ours."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module

from pydantic import TypeAdapter, ValidationError

_PARAMS = {
    "openai": ("openai.types.chat.completion_create_params", "Completion"),
    "responses": ("openai.types.responses.response_create_params", "Response"),
    "anthropic": ("anthropic.types.message_create_params", "Message"),
    "anthropic beta": ("anthropic.types.beta.message_create_params", "Message"),
}


@cache
def _adapter(kind, stream):
    module, name = _PARAMS[kind]
    return TypeAdapter(
        getattr(import_module(module), f"{name}CreateParams{'' if stream else 'Non'}Streaming")
    )


def _walk(value):
    """The SDKs' lists are Iterables, which pydantic checks only as they are read."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        for item in value.values() if isinstance(value, Mapping) else value:
            _walk(item)


def _as_typed(item):
    """The API also takes a function without `strict`, and the `status` that it gave a custom tool's call."""
    if item.get("type") == "custom_tool_call":
        return {key: value for key, value in item.items() if key != "status"}
    return {"strict": None} | item if item.get("type") == "function" else item


def fault_in(kind, body):
    if kind == "responses":
        lists = (key for key in ("input", "tools") if isinstance(body.get(key), list))
        body = body | {key: list(map(_as_typed, body[key])) for key in lists}
    adapter = _adapter(kind, bool(body.get("stream")))
    try:
        _walk(adapter.validate_python(body, extra="forbid"))
    except ValidationError as cause:
        return str(cause)
    return None
