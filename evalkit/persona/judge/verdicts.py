"""The two verdicts of the persona eval's judge."""

from dataclasses import dataclass

from evalkit.models.fence import Fence
from evalkit.models.model import Reply
from evalkit.models.verdict import BOOLEANS, Said, schema

TRIAGE_SCHEMA = schema(substantive={"type": "boolean"}, catchable={"type": "boolean"})
MATCH_SCHEMA = schema(match={"type": "boolean"})

fence = Fence("substantive", "catchable", "match")


@dataclass(frozen=True)
class Triage:
    substantive: bool
    catchable: bool
    reason: str


@dataclass(frozen=True)
class Match:
    match: bool
    reason: str


def read_triage(reply: Reply) -> Triage:
    said = Said.of(reply, "substantive")
    return Triage(said.one("substantive", BOOLEANS), said.one("catchable", BOOLEANS, True), said.reason)


def read_match(reply: Reply) -> Match:
    said = Said.of(reply, "match")
    return Match(said.one("match", BOOLEANS), said.reason)
