"""Calls, tokens and dollars to expect, for --dry-run."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean

from evalkit.models.prices import Tokens, dollars
from evalkit.models.rehearsal import Understudy
from evalkit.store.records import Record

MEAN_TOKEN_CHARS = 3.5  # between code and prose


class Expected(Record):
    """Of the calls that remain."""

    calls: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    cost: float | None = 0.0  # US dollars; null where the price is unknown

    @classmethod
    def of(cls, model: Understudy, answer_chars: float, finished: Iterable[int | None] = ()) -> "Expected":
        """An answer is taken to be as long as the `finished` ones, whose tokens include any thinking."""
        known = [tokens for tokens in finished if tokens is not None]
        written = round(fmean(known) if known else answer_chars / MEAN_TOKEN_CHARS)
        calls = Counter[Tokens]()
        for characters, count in model.prompts.items():
            calls[Tokens(round(characters / MEAN_TOKEN_CHARS), written)] += count
        return cls(
            calls=calls.total(),
            tokens_in=sum((tokens.read or 0) * count for tokens, count in calls.items()),
            tokens_out=written * calls.total(),
            cost=dollars(model.identity, calls),
        )


def total_cost(parts: Iterable[Expected]) -> float | None:
    costs = [part.cost for part in parts]
    return None if None in costs else round(sum(cost or 0 for cost in costs), 10)
