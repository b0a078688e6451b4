"""How each provider spells a reply."""

from dataclasses import dataclass
from typing import Any

from evalkit.models.exchange import Counts
from evalkit.models.model import CallFailed, Declined, Reply, Request
from evalkit.models.thinking import without_thinking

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


@dataclass(frozen=True)
class Received:
    """It may hold no answer, and has been paid for all the same."""

    reply: Reply
    ending: str
    thought: bool  # apart from the text

    @classmethod
    def of(cls, text: str | None, ending: object, *, thought: object, **counts: int | None) -> "Received":
        word = str(ending or "").lower()
        reply = Reply.model_validate({"text": text or "", "cut_off": word in _CUT_OFF, **counts})
        return cls(reply, word, bool(thought or reply.tokens_thinking))

    @property
    def is_starved(self) -> bool:
        """Whether thinking took tokens that the answer then lacked."""
        text = self.reply.text
        return self.reply.cut_off and (self.thought or not text.strip() or without_thinking(text) != text)

    def after(self, wasted: "Received") -> "Received":
        """With the tokens of an earlier try, all of whose output went into thinking."""
        earlier = wasted.reply.model_copy(update={"tokens_thinking": wasted.reply.tokens_out})
        sums = {
            name: (getattr(self.reply, name) or 0) + (getattr(earlier, name) or 0) or None
            for name in Counts.model_fields
        }
        return Received(self.reply.model_copy(update=sums), self.ending, self.thought)

    def answer(self, request: Request, more_room: str = "max_tokens") -> Reply:
        """`more_room` names the settings that would help where it only thought."""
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
        """An agent's model may also call a tool, or have nothing to add."""
        if self._only_thought:
            return CallFailed("the model reached its token limit before it began to answer")
        return None if self.ending in _AGENT_ENDINGS else self._no_answer()

    @property
    def _only_thought(self) -> bool:
        return self.reply.cut_off and not without_thinking(self.reply.text).strip()

    def _no_answer(self) -> CallFailed:
        kind = Declined if self.ending.startswith(_DECLINED) else CallFailed
        return kind(f"the model gave no answer (it ended with: {self.ending[:200] or None})")


def read_openai(answer: Any) -> Received:
    choice = answer["choices"][0]
    message = choice["message"]
    content = message.get("content")
    blocks = content if isinstance(content, list) else []
    return Received.of(
        _text(blocks) if isinstance(content, list) else content,
        f"refusal: {message['refusal']}"
        if not content and message.get("refusal")
        else choice.get("finish_reason"),
        thought=message.get("reasoning_content") or message.get("reasoning") or _has_thought(blocks),
        **openai_counts(answer.get("usage") or {}),
    )


def openai_counts(usage: Any) -> dict[str, int | None]:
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
        "tokens_stored": details.get("cache_write_tokens") or None,
        "tokens_thinking": thinking or None,
    }


def read_anthropic(answer: Any) -> Received:
    blocks, counts = answer["content"] or [], anthropic_counts(answer.get("usage") or {})
    return Received.of(_text(blocks), answer.get("stop_reason"), thought=_has_thought(blocks), **counts)


def anthropic_counts(usage: Any) -> dict[str, int | None]:
    read = [count for name, count in usage.items() if name.endswith("input_tokens") and count is not None]
    return {
        "tokens_in": sum(read) if read else None,
        "tokens_out": usage.get("output_tokens"),
        "tokens_cached": usage.get("cache_read_input_tokens") or None,
        "tokens_stored": usage.get("cache_creation_input_tokens") or None,
        "tokens_thinking": (usage.get("output_tokens_details") or {}).get("thinking_tokens") or None,
    }


def read_ollama(answer: Any) -> Received:
    return Received.of(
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
