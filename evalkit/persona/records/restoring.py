"""Putting real names into a run's record, just before a user reads it.

The stored record keeps the texts that the judge saw, since `pairs`, baselines and the history go by those.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from evalkit.persona.records.real_names import RealNames
from evalkit.persona.records.results import RunRecord
from evalkit.store.records import Record, read_json

R = TypeVar("R", bound=Record)

# The fields that may hold scrubbed text, and those that hold records with such fields.
_TEXTS = (
    "path",
    "diff_hunk",
    "patch",
    "body",
    "review",
    "reason",
    "triage_reason",
    "grade_reason",
    "error",
    "text",
    "fix_patch",
    "review_place",
)
_LISTS = ("scores", "decoys", "revisions", "files", "findings", "exchanges", "steps")
_PARTS = ("bug", "twin")


class _Manifest(Record):
    """The part of prep's manifest that says what was scrubbed."""

    names: dict[str, tuple[str | int, ...]] = Field(default_factory=dict)
    real_names: RealNames = RealNames()


def real_names_for(record: RunRecord, manifests: Iterable[Path]) -> RealNames:
    """Return as much of these manifests' tables as the record's texts need."""
    return real_names_in(manifests).needed_for(_texts(record))


def real_names_in(manifests: Iterable[Path]) -> RealNames:
    """Return the whole table of these manifests."""
    found = [read_json(path, _Manifest) for path in manifests if path.exists()]
    # A tree may spell a name as no diff does, and an earlier release kept only the names.
    kinds = ("words", "people", "owners", "repos", "packages")
    names = (str(name) for kind in kinds for manifest in found for name in manifest.names.get(kind, ()))
    return RealNames.union([RealNames.guessed(names), *(manifest.real_names for manifest in found)])


def with_real_names(record: RunRecord) -> RunRecord:
    """Return the record as a user should read it. Nothing that this returns may reach a model."""
    return restored(record, real_names_of(record))


def real_names_of(record: RunRecord) -> RealNames:
    """Return a record's table. One from an earlier release has none, but names repositories and reviewers."""
    known = {(score.repo or "", score.reviewer or "") for score in record.scores}
    names = sorted({name for repo, reviewer in known for name in (*repo.split("/"), reviewer)})
    return RealNames.union([RealNames.guessed(names), record.real_names])


def restored(item: R, table: RealNames) -> R:
    """Return a record, or a part of one, with real names in all its texts."""
    fields = vars(item)
    texts = {name: table.restored(fields[name]) for name in _TEXTS if fields.get(name)}
    lists = {name: tuple(restored(part, table) for part in fields[name]) for name in _LISTS if name in fields}
    parts = {name: restored(fields[name], table) for name in _PARTS if fields.get(name)}
    # What stays the same is shared with the original, as a second copy of a large run may not fit in memory.
    changes = {name: value for name, value in (texts | lists | parts).items() if value != fields[name]}
    return item.replace(**changes) if changes else item


def _texts(item: Record) -> Iterator[str]:
    fields = vars(item)
    yield from (fields[name] for name in _TEXTS if fields.get(name))
    for part in (part for name in _LISTS for part in fields.get(name, ())):
        yield from _texts(part)
    for part in filter(None, map(fields.get, _PARTS)):
        yield from _texts(part)
