"""The two verdicts of the persona eval's judge."""

from contextlib import suppress
from dataclasses import dataclass

from evalkit.models.model import CallFailed, Reply
from evalkit.models.prompts import Fence
from evalkit.models.verdict import BOOLEANS, ParsedVerdict, schema
from evalkit.persona.records.lines import KINDS, ConcernKind

TRIAGE_SCHEMA = schema(substantive={"type": "boolean"}, catchable={"type": "boolean"})
SORTING_SCHEMA = schema(
    substantive={"type": "boolean"}, catchable={"type": "boolean"}, kind={"type": "string", "enum": [*KINDS]}
)
MATCH_SCHEMA = schema(match={"type": "boolean"})

_KIND_WORDS: dict[str, ConcernKind] = {kind: kind for kind in KINDS}
_KIND_WORDS |= {"documentation": "docs", "testing": "tests", "test": "tests", "bug": "correctness"}

fence = Fence("substantive", "catchable", "match")


@dataclass(frozen=True)
class Triage:
    substantive: bool
    catchable: bool
    reason: str
    kind: ConcernKind | None = None


@dataclass(frozen=True)
class Match:
    match: bool
    reason: str
    votes: dict[str, bool] | None = None  # by judge, of a panel


def read_triage(reply: Reply) -> Triage:
    said = ParsedVerdict.of(reply, "substantive")
    kind = None
    with suppress(CallFailed):  # no figure rests on it
        kind = said.one("kind", _KIND_WORDS)
    return Triage(said.one("substantive", BOOLEANS), said.one("catchable", BOOLEANS, True), said.reason, kind)


def read_match(reply: Reply) -> Match:
    said = ParsedVerdict.of(reply, "match")
    return Match(said.one("match", BOOLEANS), said.reason)
