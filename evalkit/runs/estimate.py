"""Calls and tokens to expect, for --dry-run."""

from evalkit.store.records import Record

MEAN_TOKEN_CHARS = 3.5  # between code and prose


class Expected(Record):
    calls: int
    tokens_in: int
    tokens_out: int

    @classmethod
    def of(cls, calls: int, prompt_chars: float, answer_chars: float) -> "Expected":
        """From the characters of all the prompts, and of one answer."""
        return cls(
            calls=calls,
            tokens_in=round(prompt_chars / MEAN_TOKEN_CHARS),
            tokens_out=round(calls * answer_chars / MEAN_TOKEN_CHARS),
        )
