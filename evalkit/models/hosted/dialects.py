"""How each provider spells a request and a reply: one user message, no tools, no system prompt."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from evalkit.models.model import CallFailed, Reply, Request

Body = dict[str, object]

_ANTHROPIC_MAX_TOKENS = 4096  # it has no default, and every model allows this many
# Providers invent endings, such as `abort`, so only those that are known to be good count.
_CUT_OFF = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_GOOD_ENDINGS = (
    *_CUT_OFF,
    "",
    "stop",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
    "complete",
    "completed",
)


@dataclass(frozen=True)
class Dialect:
    default_url: str
    path: str
    headers: Callable[[str], Mapping[str, str]]
    write: Callable[[Request, int], Body]  # None stands for a key that is left out
    read: Callable[[Any], Reply]


def _bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def _write_openai(request: Request, _context_tokens: int) -> Body:
    # Many compatible servers silently ignore max_completion_tokens. A server that wants it says so.
    schema = {"name": "answer", "strict": True, "schema": _plain(request.schema)}
    return {
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "response_format": {"type": "json_schema", "json_schema": schema} if request.schema else None,
    }


def _plain(schema: object) -> object:
    """Without the bounds, which providers refuse. A local model needs them, to come to an end."""
    if not isinstance(schema, Mapping):
        return schema
    return {key: _plain(value) for key, value in schema.items() if key not in ("maxLength", "maxItems")}


def read_openai(answer: Any) -> Reply:
    choice, usage = answer["choices"][0], answer.get("usage") or {}
    ending, content = choice.get("finish_reason"), choice["message"].get("content")
    if isinstance(content, list):
        content = _text_blocks(content)
    if not content or _word(ending) not in _GOOD_ENDINGS:
        raise _no_answer(choice["message"].get("refusal") or ending)
    return Reply(
        text=content,
        cut_off=_word(ending) in _CUT_OFF,
        tokens_in=usage.get("prompt_tokens"),
        tokens_out=usage.get("completion_tokens"),
    )


def _anthropic_headers(key: str) -> dict[str, str]:
    return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})


def _write_anthropic(request: Request, _context_tokens: int) -> Body:
    form = {"type": "json_schema", "schema": _plain(request.schema)}
    return {
        "max_tokens": request.max_tokens or _ANTHROPIC_MAX_TOKENS,
        "temperature": request.temperature,
        "output_config": {"format": form} if request.schema else None,
    }


def _read_anthropic(answer: Any) -> Reply:
    ending, usage = answer.get("stop_reason"), answer.get("usage") or {}
    if not (text := _text_blocks(answer["content"] or [])) or _word(ending) not in _GOOD_ENDINGS:
        raise _no_answer(ending)
    read = [count for name, count in usage.items() if name.endswith("input_tokens") and count is not None]
    return Reply(
        text=text,
        cut_off=_word(ending) in _CUT_OFF,
        tokens_in=sum(read) if read else None,
        tokens_out=usage.get("output_tokens"),
    )


def _write_ollama(request: Request, context_tokens: int) -> Body:
    options = {
        "num_ctx": context_tokens,
        "num_predict": request.max_tokens,
        "temperature": 0 if request.greedy and request.temperature is None else request.temperature,
        "seed": request.seed,
    }
    return {
        "stream": False,
        "truncate": False,
        "shift": False,
        "format": request.schema,
        "options": {name: value for name, value in options.items() if value is not None},
    }


def _read_ollama(answer: Any) -> Reply:
    ending, text = answer.get("done_reason"), answer["message"].get("content")
    if not (text and answer.get("done", True) and _word(ending) in _GOOD_ENDINGS):
        raise _no_answer(ending)
    return Reply(
        text=text,
        cut_off=_word(ending) in _CUT_OFF,
        tokens_in=answer.get("prompt_eval_count"),
        tokens_out=answer.get("eval_count"),
    )


def _text_blocks(blocks: list[Any]) -> str:
    return "".join(block["text"] for block in blocks if block.get("type") == "text")


def _word(ending: object) -> str:
    return str(ending or "").lower()


def _no_answer(ending: object) -> CallFailed:
    if _word(ending) in _CUT_OFF:
        return CallFailed("the model reached its token limit before it began to answer")
    return CallFailed(f"the model gave no answer (it ended with: {ending})")


DIALECTS = {
    "openai": Dialect(
        "https://api.openai.com/v1",
        "/chat/completions",
        _bearer,
        _write_openai,
        read_openai,
    ),
    "anthropic": Dialect(
        "https://api.anthropic.com",
        "/v1/messages",
        _anthropic_headers,
        _write_anthropic,
        _read_anthropic,
    ),
    "ollama": Dialect(
        "http://127.0.0.1:11434",
        "/api/chat",
        _bearer,
        _write_ollama,
        _read_ollama,
    ),
}
