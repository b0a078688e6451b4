"""What an agent and its model said to each other in one review."""

from collections.abc import Collection

from pydantic import Field, JsonValue

from evalkit.store.records import Record, is_none


class Counts(Record):
    """The token counts of a call, named as in a Reply. They are null where the provider did not say."""

    tokens_in: int | None = None
    tokens_out: int | None = None
    tokens_cached: int | None = Field(None, exclude_if=is_none)
    tokens_stored: int | None = Field(None, exclude_if=is_none)
    tokens_stored_hour: int | None = Field(None, exclude_if=is_none)
    tokens_thinking: int | None = Field(None, exclude_if=is_none)

    @staticmethod
    def total(parts: "Collection[Counts]") -> "Counts":
        """Add up counts. A sum of 0 becomes null."""
        sums = {name: sum(getattr(part, name) or 0 for part in parts) for name in Counts.model_fields}
        return Counts(**{name: count or None for name, count in sums.items()})


class Turn(Record):
    """One request as the model got it, and the answer.

    An agent sends its whole history each time, so `settings` and `messages` are indices into the exchange's
    shared `parts`.
    """

    route: str
    settings: int  # the part with every field but the messages, or with the start of a refused request
    messages: tuple[int, ...] = ()
    status: int | None = None  # null where the review ended first
    answer: JsonValue = None  # a streamed answer is stored whole
    refused: str | None = Field(None, exclude_if=is_none)  # why the gateway did not pass it on
    error: str | None = Field(None, exclude_if=is_none)
    usage: Counts | None = Field(None, exclude_if=is_none)


class Exchange(Record):
    """All of an agent's requests in one review, with their answers."""

    parts: tuple[JsonValue, ...] = ()
    turns: tuple[Turn, ...] = ()

    @property
    def calls(self) -> int:
        """The number of requests that reached the model."""
        return sum(turn.refused is None for turn in self.turns)

    @property
    def usages(self) -> list[Counts]:
        return [turn.usage for turn in self.turns if turn.usage]

    @property
    def total(self) -> Counts:
        return Counts.total(self.usages)
