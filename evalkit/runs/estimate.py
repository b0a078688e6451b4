"""Calls, tokens and dollars to expect, for --dry-run."""

from collections import Counter
from collections.abc import Collection, Iterable
from statistics import fmean

from evalkit.models.model import Identity
from evalkit.models.prices import Tokens, dollars, is_free
from evalkit.models.rehearsal import Understudy
from evalkit.models.runner import Meter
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

    @classmethod
    def of_agent(cls, agent: Identity, reviews: int, meter: Meter) -> "Expected":
        """Only its finished reviews can tell what it will ask of its model."""
        if not (reviews and meter.reused):
            return cls(calls=reviews, cost=0.0 if is_free(agent) or not reviews else None)
        used = {tokens: count for tokens, count in meter.tokens.items() if tokens.read is not None}
        scale, cost = reviews / meter.reused, dollars(agent, used) if used or is_free(agent) else None
        return cls(
            calls=reviews,
            tokens_in=round(scale * sum((tokens.read or 0) * count for tokens, count in used.items())),
            tokens_out=round(scale * sum((tokens.written or 0) * count for tokens, count in used.items())),
            cost=cost and cost * scale,
        )

    @classmethod
    def total(cls, parts: Collection["Expected"]) -> "Expected":
        sums = {
            name: sum(getattr(one, name) for one in parts) for name in ("calls", "tokens_in", "tokens_out")
        }
        return cls(**sums, cost=total_cost(parts))


def total_cost(parts: Iterable[Expected]) -> float | None:
    costs = [part.cost for part in parts]
    return None if None in costs else round(sum(cost or 0 for cost in costs), 10)
