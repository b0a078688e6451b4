"""The lines of the files that keep what stands behind each verdict. The answers are in responses.jsonl."""

from typing import Literal

from evalkit.store.records import Record, Version1


class AskedLine(Record):
    """Of asked.jsonl."""

    version: Version1 = 1
    id: str
    question: str


class ReasonLine(Record):
    """Of reasons.jsonl."""

    version: Version1 = 1
    trait: str
    question: str  # its id
    model_a: str
    model_b: str
    winner: Literal["A", "B", "tie"]
    judge: str
    reason: str
