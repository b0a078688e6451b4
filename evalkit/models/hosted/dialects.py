"""How each provider spells a request: one user message, and no tools."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from evalkit.models.hosted.replies import Received, read_anthropic, read_ollama, read_openai
from evalkit.models.model import Request
from evalkit.models.options import OFF, ModelOptions

Body = dict[str, object]

# Anthropic has no default limit. Above this one, a connection that does not stream may be dropped.
_ANTHROPIC_TOKENS = 21_000


@dataclass(frozen=True)
class Asked:
    request: Request
    options: ModelOptions
    context_tokens: int
    thinking: int  # tokens on top of the answer's
    refused: Collection[str]  # optional parts that this server does not take

    @property
    def schema(self) -> object:
        return None if "schema" in self.refused else self.request.schema

    def messages(self) -> list[Body]:
        return chat(self.request.prompt, self.options.system and self.options.system.text)


def chat(prompt: object, system: object = None) -> list[Body]:
    turns = {"system": system, "user": prompt} if system else {"user": prompt}
    return [{"role": role, "content": content} for role, content in turns.items()]


@dataclass(frozen=True)
class Dialect:
    default_url: str
    path: str
    headers: Callable[[str], Mapping[str, str]]
    write: Callable[[Asked], Body]  # None stands for a key that is left out
    read: Callable[[Any], Received]
    thinking_steps: tuple[int, ...]  # the room that thinking gets, each time that it starves an answer
    more_room: str = "max_tokens"


def _bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def _given(**fields: object) -> Body:
    return {name: value for name, value in fields.items() if value is not None}


def _plain(schema: object) -> object:
    """Without the bounds, which providers refuse. A local model needs them, to come to an end."""
    if not isinstance(schema, Mapping):
        return schema
    return {key: _plain(value) for key, value in schema.items() if key not in ("maxLength", "maxItems")}


def _write_openai(asked: Asked) -> Body:
    request, effort = asked.request, asked.options.effort
    schema = {"name": "answer", "strict": True, "schema": _plain(asked.schema)}
    # Many compatible servers silently ignore max_completion_tokens. A server that wants it says so.
    limit_name = "max_completion_tokens" if "max_tokens" in asked.refused else "max_tokens"
    # A server with a small context refuses a large limit. So ours is lifted, and only its own is raised.
    limit = (None if request.max_tokens else asked.thinking) if asked.thinking else request.max_tokens
    return {
        "messages": asked.messages(),
        limit_name: limit,
        "temperature": request.temperature,
        "reasoning_effort": "none" if effort == OFF else effort,
        "response_format": {"type": "json_schema", "json_schema": schema} if asked.schema else None,
        "store": None if "store" in asked.refused else False,
    }


def _anthropic_headers(key: str) -> dict[str, str]:
    return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})


def _write_anthropic(asked: Asked) -> Body:
    request, effort, system = asked.request, asked.options.effort, asked.options.system
    limit = request.max_tokens or _ANTHROPIC_TOKENS
    start, rest = request.prompt[: request.shared], request.prompt[request.shared :]
    blocks = [
        {"type": "text", "text": start, "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": rest},
    ]
    cached = start.strip() and rest.strip() and "cache_control" not in asked.refused
    form = {"type": "json_schema", "schema": _plain(asked.schema)} if asked.schema else None
    return {
        "system": system and system.text,
        "messages": chat(blocks if cached else request.prompt),
        "max_tokens": max(limit, min(limit + asked.thinking, _ANTHROPIC_TOKENS)),
        "temperature": request.temperature,
        "thinking": {"type": "disabled"} if effort == OFF else None,
        "output_config": _given(effort=None if effort == OFF else effort, format=form) or None,
    }


def _write_ollama(asked: Asked) -> Body:
    request, effort = asked.request, asked.options.effort
    return {
        "messages": asked.messages(),
        "stream": False,
        "truncate": False,
        "shift": False,
        "think": {OFF: False, "false": False, "on": True, "true": True}.get(effort or "", effort),
        "format": asked.schema,
        "options": _given(
            num_ctx=asked.context_tokens + asked.thinking,
            num_predict=request.max_tokens and request.max_tokens + asked.thinking,
            temperature=0 if request.greedy and request.temperature is None else request.temperature,
            seed=request.seed,
        ),
    }


DIALECTS = {
    "openai": Dialect(
        "https://api.openai.com/v1", "/chat/completions", _bearer, _write_openai, read_openai, (32_000,)
    ),
    "anthropic": Dialect(
        "https://api.anthropic.com",
        "/v1/messages",
        _anthropic_headers,
        _write_anthropic,
        read_anthropic,
        (_ANTHROPIC_TOKENS,),
    ),
    "ollama": Dialect(
        "http://127.0.0.1:11434",
        "/api/chat",
        _bearer,
        _write_ollama,
        read_ollama,
        (8192, 24_576),
        "max_tokens or context_tokens",
    ),
}
