"""Reading one PR's blind files. Anything unexpected in them may be a leak, so it stops the run."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.persona.records.layout import blind_files, context_of, decoys_of, intent_of, trees_of, twins_of
from evalkit.persona.records.lines import (
    BlindDiff,
    BlindHunk,
    BlindIntent,
    BlindRevision,
    BlindTree,
    BlindTwin,
)
from evalkit.store.digests import file_digest
from evalkit.store.records import read_jsonl


@dataclass(frozen=True)
class Blind:
    """What the reviewer is shown of one PR in the hunk task."""

    hunks: list[BlindHunk]
    decoys: list[BlindHunk]
    revisions: list[BlindRevision]


def read_blind(hunks: Path) -> Blind:
    """Read a PR's hunks, with the decoys and the context that lie beside them."""
    decoys, context = decoys_of(hunks), context_of(hunks)
    with _refusing_extras():
        blind = Blind(
            read_jsonl(hunks, BlindHunk, IntegrityError),
            read_jsonl(decoys, BlindHunk, IntegrityError) if decoys.exists() else [],
            read_jsonl(context, BlindRevision, IntegrityError) if context.exists() else [],
        )
    require_distinct(hunks, (hunk.id for hunk in blind.hunks))
    require_distinct(decoys, (decoy.id for decoy in blind.decoys))
    require_distinct(context, (id_ for revision in blind.revisions for id_ in revision.ids))
    return blind


def read_diffs(path: Path) -> list[BlindDiff]:
    """Read a PR's diffs for the whole-PR task."""
    with _refusing_extras():
        diffs = read_jsonl(path, BlindDiff, IntegrityError)
    require_distinct(path, (diff.id for diff in diffs))
    return diffs


def read_twins(diffs: Path) -> list[BlindTwin]:
    """Read the repaired twins that lie beside a PR's diffs. Most PRs have none."""
    path = twins_of(diffs)
    with _refusing_extras():
        twins = read_jsonl(path, BlindTwin, IntegrityError) if path.exists() else []
    require_distinct(path, (twin.id for twin in twins))
    return twins


def read_intent(blind: Path) -> str | None:
    """Read the title and description that lie beside a blind file. It is None without --intent."""
    if not (path := intent_of(blind)).exists():
        return None
    with _refusing_extras():
        return "\n".join(line.intent for line in read_jsonl(path, BlindIntent, IntegrityError))


@dataclass(frozen=True)
class Trees:
    """The trees of one PR, the oldest first."""

    lines: tuple[BlindTree, ...] = ()

    def of(self, id_: int, *, decoy: bool = False) -> str | None:
        """Return the tree that goes with this hunk, diff or decoy, if there is one."""
        return next(
            (line.tree for line in self.lines if id_ in (line.decoy_ids if decoy else line.ids)), None
        )

    def of_twin(self, id_: int) -> str | None:
        """Return the tree of the twin with this id, if there is one."""
        return next((line.tree for line in self.lines if id_ in line.twin_ids), None)

    def turn(self, tree: str | None) -> int:
        """Return the tree's position from the oldest, or -1 if it is not among them."""
        return next((index for index, line in enumerate(self.lines) if line.tree == tree), -1)


def read_trees(blind: Path) -> Trees:
    """Read which trees go with the items of a blind file."""
    if not trees_of(blind).exists():
        raise EvalkitError(f"{blind} was prepared without trees. Prepare it again: evalkit prep --tree")
    with _refusing_extras():
        return Trees(tuple(read_jsonl(trees_of(blind), BlindTree, IntegrityError)))


@contextmanager
def _refusing_extras() -> Iterator[None]:
    try:
        yield
    except IntegrityError as cause:
        raise IntegrityError(
            f"{cause}\nBlind files may hold nothing else. Prepare them again, with --refresh."
        ) from cause


def blind_digests(hunks: Path) -> dict[str, str]:
    """Return the digest of a blind file and of each that goes with it, by their names in the receipt."""
    return {name: file_digest(path) for name, path in blind_files(hunks).items() if path.exists()}


def require_unchanged(hunks: Path, digests: dict[str, str]) -> None:
    """Raise an IntegrityError if the blind files no longer have these digests."""
    if blind_digests(hunks) != digests:
        raise IntegrityError(f"{hunks} changed during the review. Run the same command again.")


def require_distinct(path: Path, ids: Iterable[int]) -> None:
    """Raise an IntegrityError if an id is repeated."""
    for id_, count in Counter(ids).items():
        if count > 1:
            raise IntegrityError(f"{path} has id {id_} {count} times. One file holds one PR, each id once.")
