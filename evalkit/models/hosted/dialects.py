"""How each provider writes a request and a reply. A request is one user message, with no tools."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalkit.models.exchange import Counts
from evalkit.models.model import CallFailed, Declined, Reply, Request
from evalkit.models.options import OFF, ModelOptions
from evalkit.models.output import without_thinking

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
_AGENT_ENDINGS = (*_GOOD_ENDINGS, "tool_calls", "function_call", "tool_use", "pause_turn")
_DECLINED = ("refusal", "content_filter", "safety", "prohibited_content", "blocklist", "guardrail_intervened")


# Anthropic has no default limit. Above this one, a connection that does not stream may be dropped.
_ANTHROPIC_TOKENS = 21_000

RequestBody = dict[str, object]


@dataclass(frozen=True)
class ChatResponse:
    """A provider's response to a chat request. It may hold no answer, and is paid for all the same."""

    reply: Reply
    ending: str
    thought: bool  # whether the model reasoned outside its text

    @classmethod
    def of(cls, text: str | None, ending: object, *, thought: object, **counts: int | None) -> "ChatResponse":
        word = str(ending or "").lower()
        reply = Reply.model_validate({"text": text or "", "cut_off": word in _CUT_OFF, **counts})
        return cls(reply, word, bool(thought or reply.tokens_thinking))

    @property
    def cut_off_by_thinking(self) -> bool:
        """Whether thinking used up tokens that the answer then lacked."""
        text = self.reply.text
        return self.reply.cut_off and (self.thought or not text.strip() or without_thinking(text) != text)

    def after(self, wasted: "ChatResponse") -> "ChatResponse":
        """Return this response with the tokens of an earlier try added, all of whose output was thinking."""
        earlier = wasted.reply.replace(tokens_thinking=wasted.reply.tokens_out)
        sums = {
            name: (getattr(self.reply, name) or 0) + (getattr(earlier, name) or 0) or None
            for name in Counts.model_fields
        }
        return ChatResponse(self.reply.replace(**sums), self.ending, self.thought)

    def answer(self, request: Request, more_room: str = "max_tokens") -> Reply:
        """Return the reply, or raise CallFailed if it holds no answer.

        `more_room` names the settings to raise where the model only thought.
        """
        if self._only_thought:
            limit = f" of {request.max_tokens:,}" if request.firm and request.max_tokens else ""
            failure = CallFailed(
                f"the model reached its token limit{limit} before it began to answer. "
                f"Raise its {more_room}{' (--max-tokens)' if limit else ''}, or lower its effort"
            )
        elif not self.reply.text or self.ending not in _GOOD_ENDINGS:
            failure = self._no_answer()
        else:
            return self.reply
        failure.paid_for = self.reply
        raise failure

    def fault_in_turn(self) -> CallFailed | None:
        """Return what is wrong with this as a turn of an agent, which may also call a tool or be empty."""
        if self._only_thought:
            return CallFailed("the model reached its token limit before it began to answer")
        return None if self.ending in _AGENT_ENDINGS else self._no_answer()

    @property
    def _only_thought(self) -> bool:
        return self.reply.cut_off and not without_thinking(self.reply.text).strip()

    def _no_answer(self) -> CallFailed:
        kind = Declined if self.ending.startswith(_DECLINED) else CallFailed
        return kind(f"the model gave no answer (it ended with: {self.ending[:200] or None})")


@dataclass(frozen=True)
class ChatRequest:
    """All that a dialect needs to write a request's body."""

    request: Request
    options: ModelOptions
    context_tokens: int
    thinking: int  # tokens on top of the answer's
    refused: Collection[str]  # optional parts that this server does not take

    @property
    def schema(self) -> object:
        return None if "schema" in self.refused else self.request.schema

    def messages(self) -> list[RequestBody]:
        return chat(
            self.request.prompt, self.options.system and self.options.system.text, self.request.history
        )


@dataclass(frozen=True)
class Dialect:
    """One provider's API: its address, and how its requests are written and its responses read."""

    default_url: str
    path: str
    headers: Callable[[str], Mapping[str, str]]
    write: Callable[[ChatRequest], RequestBody]  # None stands for a key that is left out
    read: Callable[[Any], ChatResponse]
    thinking_steps: tuple[int, ...]  # tokens added for thinking, tried in turn while the answer is cut off
    more_room: str = "max_tokens"
    limit_field: str = "max_tokens"
    counts: Callable[[Any], Mapping[str, int | None]] = lambda _: {}  # reads a `usage`


def chat(
    prompt: object, system: object = None, history: Iterable[Sequence[str]] | None = None
) -> list[RequestBody]:
    """Return the messages of a chat: any system prompt, the turns of any `history`, and the prompt."""
    earlier = [turn for pair in history or () for turn in zip(("user", "assistant"), pair, strict=True)]
    turns = [*([("system", system)] if system else []), *earlier, ("user", prompt)]
    return [{"role": role, "content": content} for role, content in turns]


def read_openai(answer: Any) -> ChatResponse:
    """Read a response of OpenAI's Chat Completions API."""
    choice = answer["choices"][0]
    message = choice["message"]
    content = message.get("content")
    blocks = content if isinstance(content, list) else []
    return ChatResponse.of(
        _text(blocks) if isinstance(content, list) else content,
        f"refusal: {message['refusal']}"
        if not content and message.get("refusal")
        else choice.get("finish_reason"),
        thought=message.get("reasoning_content") or message.get("reasoning") or _has_thought(blocks),
        **openai_counts(answer.get("usage") or {}),
    )


def openai_counts(usage: Any) -> dict[str, int | None]:
    """Return the token counts in OpenAI's `usage`, under the names of Counts."""
    read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
    details = usage.get("prompt_tokens_details") or {}
    thinking = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    # Gemini and Grok leave thinking out of completion_tokens, and bill it.
    if (
        read is not None
        and written is not None
        and (hidden := (usage.get("total_tokens") or 0) - read - written) > 0
    ):
        written, thinking = written + hidden, thinking or hidden
    return {
        "tokens_in": read,
        "tokens_out": written,
        "tokens_cached": details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or None,
        "tokens_stored": details.get("cache_write_tokens") or details.get("cache_creation_tokens") or None,
        "tokens_stored_hour": _hour_part(details.get("cache_creation_token_details")),  # LiteLLM's proxy
        "tokens_thinking": thinking or None,
    }


def read_anthropic(answer: Any) -> ChatResponse:
    """Read a response of Anthropic's Messages API."""
    blocks, counts = answer["content"] or [], anthropic_counts(answer.get("usage") or {})
    return ChatResponse.of(_text(blocks), answer.get("stop_reason"), thought=_has_thought(blocks), **counts)


def anthropic_counts(usage: Any) -> dict[str, int | None]:
    """Return the token counts in Anthropic's `usage`, under the names of Counts."""
    read = [count for name, count in usage.items() if name.endswith("input_tokens") and count is not None]
    return {
        "tokens_in": sum(read) if read else None,
        "tokens_out": usage.get("output_tokens"),
        "tokens_cached": usage.get("cache_read_input_tokens") or None,
        "tokens_stored": usage.get("cache_creation_input_tokens") or None,
        "tokens_stored_hour": _hour_part(usage.get("cache_creation")),
        "tokens_thinking": (usage.get("output_tokens_details") or {}).get("thinking_tokens") or None,
    }


def _hour_part(cache_writes: Any) -> int | None:
    return (cache_writes or {}).get("ephemeral_1h_input_tokens") or None


def read_ollama(answer: Any) -> ChatResponse:
    """Read a response of Ollama's chat API."""
    return ChatResponse.of(
        answer["message"].get("content"),
        answer.get("done_reason") if answer.get("done", True) else "not done",
        thought=answer["message"].get("thinking"),
        tokens_in=answer.get("prompt_eval_count"),
        tokens_out=answer.get("eval_count"),
    )


def _text(blocks: list[Any]) -> str:
    return "".join(block["text"] for block in blocks if block.get("type") == "text")


def _has_thought(blocks: list[Any]) -> bool:
    return any(block.get("type") in ("thinking", "redacted_thinking") for block in blocks)


def _bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def _without_none(**fields: object) -> RequestBody:
    return {name: value for name, value in fields.items() if value is not None}


def _without_bounds(schema: object) -> object:
    """Return `schema` without its length bounds, which providers refuse. Only a local model needs them."""
    if not isinstance(schema, Mapping):
        return schema
    return {
        key: _without_bounds(value) for key, value in schema.items() if key not in ("maxLength", "maxItems")
    }


def _write_openai(asked: ChatRequest) -> RequestBody:
    request, effort = asked.request, asked.options.effort
    schema = {"name": "answer", "strict": True, "schema": _without_bounds(asked.schema)}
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


def _write_anthropic(asked: ChatRequest) -> RequestBody:
    request, effort, system = asked.request, asked.options.effort, asked.options.system
    limit = request.max_tokens or _ANTHROPIC_TOKENS
    start, rest = request.prompt[: request.shared], request.prompt[request.shared :]
    blocks = [
        {"type": "text", "text": start, "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": rest},
    ]
    cached = start.strip() and rest.strip() and "cache_control" not in asked.refused
    form = {"type": "json_schema", "schema": _without_bounds(asked.schema)} if asked.schema else None
    return {
        "system": system and system.text,
        "messages": chat(blocks if cached else request.prompt, history=request.history),
        "max_tokens": max(limit, min(limit + asked.thinking, _ANTHROPIC_TOKENS)),
        "temperature": request.temperature,
        "thinking": {"type": "disabled"} if effort == OFF else None,
        "output_config": _without_none(effort=None if effort == OFF else effort, format=form) or None,
    }


def _write_ollama(asked: ChatRequest) -> RequestBody:
    request, effort = asked.request, asked.options.effort
    return {
        "messages": asked.messages(),
        "stream": False,
        "truncate": False,
        "shift": False,
        "think": {OFF: False, "false": False, "on": True, "true": True}.get(effort or "", effort),
        "format": asked.schema,
        "options": _without_none(
            num_ctx=asked.context_tokens + asked.thinking,
            num_predict=request.max_tokens and request.max_tokens + asked.thinking,
            temperature=0 if request.greedy and request.temperature is None else request.temperature,
            seed=request.seed,
        ),
    }


DIALECTS = {
    "openai": Dialect(
        "https://api.openai.com/v1",
        "/chat/completions",
        _bearer,
        _write_openai,
        read_openai,
        (32_000,),
        counts=openai_counts,
    ),
    "anthropic": Dialect(
        "https://api.anthropic.com",
        "/v1/messages",
        _anthropic_headers,
        _write_anthropic,
        read_anthropic,
        (_ANTHROPIC_TOKENS,),
        counts=anthropic_counts,
    ),
    "ollama": Dialect(
        "http://127.0.0.1:11434",
        "/api/chat",
        _bearer,
        _write_ollama,
        read_ollama,
        (8192, 24_576),
        "max_tokens or context_tokens",
        "num_predict",
    ),
}
