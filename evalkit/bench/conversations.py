"""A conversation between a user and a model. A single question with its answer is one of one turn."""

from collections.abc import Sequence
from typing import NamedTuple

MAX_FOLLOWUPS = 100


class Turn(NamedTuple):
    """What the user said, and what the model answered."""

    user: str
    answer: str


Conversation = tuple[Turn, ...]


def answer_text(turns: Sequence[Turn]) -> str:
    """Return all that the model said as one answer, in which length and text features are counted."""
    return "\n\n".join(turn.answer for turn in turns)


def as_messages(turns: Sequence[Turn]) -> list[dict[str, str]]:
    """Return a conversation in the form that chat logs have."""
    return [
        {"role": role, "content": text}
        for turn in turns
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
