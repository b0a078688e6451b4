"""An agent's exchanges with its model: as they are frozen, counted, and shown."""

from collections.abc import Collection, Sequence
from typing import Literal

from evalkit.models.exchange import Counts, Exchange
from evalkit.store.records import Record, Version1

Speaker = Literal["system", "agent", "thought", "model", "tool call", "tool result", "refused", "failed"]


class FrozenExchange(Record):
    """A line of the exchanges beside a PR's reviews."""

    version: Version1 = 1
    role: str  # reviews, decoys or no_persona
    id: int  # of the hunk, the decoy or the revision; one that is reviewed in parts has a line for each
    exchange: Exchange


class GatewayUse(Counts):
    """Failed reviews and controls count too."""

    reviews: int = 0
    idle_reviews: int = 0  # in which the model answered no call
    calls: int = 0
    refused: int = 0
    first_refusal: str | None = None

    @classmethod
    def of(cls, exchanges: Sequence[Exchange]) -> "GatewayUse":
        refusals = [turn.refused for one in exchanges for turn in one.turns if turn.refused]
        return cls(
            reviews=len(exchanges),
            idle_reviews=sum(not one.usages for one in exchanges),
            calls=sum(one.calls for one in exchanges),
            refused=len(refusals),
            first_refusal=next(iter(refusals), None),
            **dict(Counts.total([one.total for one in exchanges])),
        )


class GatewayFacts(GatewayUse):
    """Of a whole run."""

    model: str
    max_calls: int  # in one review

    @classmethod
    def summed(cls, uses: Collection[GatewayUse], model: str, max_calls: int) -> "GatewayFacts":
        counts = ("reviews", "idle_reviews", "calls", "refused")
        return cls(
            model=model,
            max_calls=max_calls,
            first_refusal=next(filter(None, (use.first_refusal for use in uses)), None),
            **{name: sum(getattr(use, name) for use in uses) for name in counts},
            **dict(Counts.total(uses)),
        )


class Step(Record):
    who: Speaker
    text: str


class ShownExchange(Record):
    """As much of one as a page has room for."""

    repo: str | None
    pr: int | None
    role: str
    id: int
    calls: int
    refused: int
    steps: tuple[Step, ...]
    left_out: int  # characters
    file: str  # that has it whole, in the run's reviews folder
