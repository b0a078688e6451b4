"""An agent's exchanges with its model: as they are frozen, counted, and shown."""

from collections.abc import Collection, Sequence
from typing import Literal

from evalkit.models.exchange import Counts, Exchange
from evalkit.persona.records.targets import PullNumber
from evalkit.store.records import Record, Version1

Speaker = Literal["system", "agent", "thought", "model", "tool call", "tool result", "refused", "failed"]


class FrozenExchange(Record):
    """A line of the exchanges beside a PR's reviews."""

    version: Version1 = 1
    role: str  # reviews, decoys or no_persona
    id: int  # the hunk's, decoy's or revision's. A review in parts has a line for each part
    exchange: Exchange


class GatewayUse(Counts):
    """Counts of an agent's calls to its model. Failed reviews and controls count too."""

    reviews: int = 0
    idle_reviews: int = 0  # reviews in which the model answered no call
    calls: int = 0
    refused: int = 0
    first_refusal: str | None = None

    @classmethod
    def of(cls, exchanges: Sequence[Exchange]) -> "GatewayUse":
        refusals = [turn.refused for exchange in exchanges for turn in exchange.turns if turn.refused]
        return cls(
            reviews=len(exchanges),
            idle_reviews=sum(not exchange.usages for exchange in exchanges),
            calls=sum(exchange.calls for exchange in exchanges),
            refused=len(refusals),
            first_refusal=next(iter(refusals), None),
            **dict(Counts.total([exchange.total for exchange in exchanges])),
        )


class GatewayFacts(GatewayUse):
    """A whole run's use of the gateway, with the model behind it."""

    model: str
    max_calls: int  # the most calls that one review may make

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
    """One message of an exchange, as a page shows it."""

    who: Speaker
    text: str


class ShownExchange(Record):
    """As much of an exchange as a page has room for."""

    repo: str | None
    pr: PullNumber | None
    role: str
    id: int
    calls: int
    refused: int
    steps: tuple[Step, ...]
    left_out: int  # the number of characters that are not shown
    file: str  # the file in the run's reviews folder that holds all of it
