"""The verdict of the bench's judges."""

from dataclasses import dataclass
from typing import Literal

from evalkit.models.fence import Fence
from evalkit.models.model import Reply
from evalkit.models.verdict import Said, schema

Side = Literal["A", "B", "tie"]

WINNER_SCHEMA = schema(winner={"enum": ["A", "B", "tie"]})
_SIDES: dict[str, Side] = {"a": "A", "b": "B", "tie": "tie"}

fence = Fence("winner")


@dataclass(frozen=True)
class Winner:
    winner: Side
    reason: str


def winner_or_refusal(reply: Reply) -> Winner | None:
    return None if reply.refused else read_winner(reply)


def read_winner(reply: Reply) -> Winner:
    said = Said.of(reply, "winner")
    return Winner(said.one("winner", _SIDES), said.reason)
