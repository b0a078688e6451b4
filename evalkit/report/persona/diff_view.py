"""A revision's diff, cut where a comment or a finding stands in its margin."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from evalkit.persona.records.diffs import hunk_header, rows, split_hunks
from evalkit.persona.records.lines import TruthOrigin
from evalkit.persona.records.noise import PullWorth
from evalkit.persona.records.results import JudgedFinding, ReviewedRevision, RunRecord, Score
from evalkit.report.persona.hunk_view import kind_of, shortened

_AROUND = 4  # lines that stay in view above a note's lines; twice as many stay below
_SHORTEST_FOLD = 6
_MOST_MARKED = 40

FILTERS = "matched", "missed", "unmatched", "unscored"


class Line(NamedTuple):
    """One line of a diff. It is `marked` if a note is about it."""

    kind: str
    number: int | None  # on the new side
    text: str
    marked: bool = False


@dataclass(frozen=True)
class Note:
    """A person's comment, with the findings credited to it, or a finding that has no such comment."""

    comment: Score | None
    findings: Sequence[JudgedFinding]
    path: str | None
    lines: tuple[int, int] | None
    distant: Sequence[Score] = ()  # the comments elsewhere that its findings earned

    @property
    def status(self) -> str:
        return self.comment.status if self.comment else self.findings[0].status


@dataclass(frozen=True)
class Block:
    """A stretch of a diff, with the notes on its first line. One without notes may be folded."""

    lines: Sequence[Line]
    notes: Sequence[Note] = ()
    folded: bool = False


@dataclass(frozen=True)
class FileView:
    """One file of a diff, cut into blocks."""

    path: str | None
    in_diff: bool
    loose: Sequence[Note]  # the notes that are on no line that is shown
    blocks: Sequence[Block]

    @property
    def has_notes(self) -> bool:
        return bool(self.loose) or any(block.notes for block in self.blocks)


@dataclass(frozen=True)
class RevisionView:
    """One revision with all its notes."""

    revision: ReviewedRevision
    notes: Sequence[Note]

    @property
    def holds(self) -> list[str]:
        """The page's filters under which this revision is shown."""
        statuses = {"missed" if note.status == "uncatchable" else note.status for note in self.notes}
        return [status for status in FILTERS if status in statuses]

    def count(self, *statuses: str) -> int:
        """Return how many notes have any of these statuses."""
        # A distant match has a note at each end, and counts at the comment's.
        return sum(note.status in statuses for note in self.notes if note.comment or not note.distant)

    @property
    def worth(self) -> PullWorth:
        """What its findings are worth, in a graded run."""
        return PullWorth.of([self.revision])

    def files(self) -> list[FileView]:
        """Return a view of each file. The notes that name no file come first."""
        by_path: dict[str | None, list[Note]] = defaultdict(list)
        for note in self.notes:
            by_path[note.path].append(note)
        patches = {file.path: file.patch for file in self.revision.files}
        paths = dict.fromkeys([*([None] if None in by_path else []), *patches, *by_path])
        return [
            _file(path, patches.get(path or ""), by_path.get(path, []), has_diff=bool(patches))
            for path in paths
        ]


def revision_views(run: RunRecord, origin: TruthOrigin = "comment") -> list[RevisionView]:
    """Return a run's revisions that have this kind of truth, with that and the findings as notes.

    A revision with no truth at all goes with the comments. A finding that earned a distant comment stands
    beside that comment, and on its own line too.
    """
    comments: dict[object, list[Score]] = defaultdict(list)
    credited: dict[object, list[JudgedFinding]] = defaultdict(list)
    for score in run.scores:
        comments[score.repo, score.pr, score.place and score.place.revision].append(score)
    for revision in run.revisions:
        for finding in revision.findings:
            for id_ in finding.comments:
                credited[revision.repo, revision.pr, id_].append(finding)

    far = {(score.repo, score.pr, score.id): score for score in run.scores if score.review_place}

    def notes(revision: ReviewedRevision) -> Iterator[Note]:
        def distant(finding: JudgedFinding) -> list[Score]:
            return [far[key] for id_ in finding.comments if (key := (revision.repo, revision.pr, id_)) in far]

        own = [score for score in comments[_key(revision)] if score.origin == origin]
        near = {score.id for score in own if not score.review_place}
        for score in own:
            found = credited.get((revision.repo, revision.pr, score.id), [])
            others = [other for finding in found for other in distant(finding)] if score.id in near else []
            yield Note(score, found, score.path or None, score.place.lines if score.place else None, others)
        yield from (
            Note(None, [finding], finding.path, finding.lines, distant(finding))
            for finding in revision.findings
            if near.isdisjoint(finding.comments)
        )

    return [
        RevisionView(revision, list(notes(revision)))
        for revision in run.revisions
        if origin in ({score.origin for score in comments[_key(revision)]} or {"comment"})
    ]


def _key(revision: ReviewedRevision) -> object:
    return revision.repo, revision.pr, revision.revision


def filter_counts(views: Sequence[RevisionView]) -> list[tuple[str, int]]:
    """Return each filter that would show any revision, with how many it shows."""
    counts = ((status, sum(status in view.holds for view in views)) for status in FILTERS)
    return [(status, count) for status, count in counts if count]


def _file(path: str | None, patch: str | None, notes: Sequence[Note], *, has_diff: bool) -> FileView:
    """Return the view of one file. If it has no patch, the hunks of its comments are shown instead."""
    own = (note.comment.diff_hunk for note in notes if note.comment and note.comment.diff_hunk)
    lines = patch_lines(patch) if patch else [line for hunk in _longest(own) for line in _lines(hunk)]
    index_of = index_by_number(lines)
    anchored: dict[int, list[Note]] = defaultdict(list)
    loose = []
    for note in notes:
        if note.lines and (index := _anchor(note, index_of, lines)) is not None:
            anchored[index].append(note)
            first = index_of.get(note.lines[0], index) if note.comment else index
            for marked in range(max(min(first, index), index - _MOST_MARKED), index + 1):
                lines[marked] = lines[marked]._replace(marked=True)
        else:
            loose.append(note)
    return FileView(path, patch is not None or not has_diff, loose, list(_blocks(lines, anchored)))


def patch_lines(patch: str) -> list[Line]:
    """Return the lines of a file's diff, with its hunks' headers."""
    return [line for hunk in split_hunks(patch) for line in _lines(hunk)]


def index_by_number(lines: Sequence[Line]) -> dict[int, int]:
    """Return the index of the first line that has each number."""
    return {line.number: index for index, line in reversed(list(enumerate(lines))) if line.number}


def _longest(hunks: Iterator[str]) -> list[str]:
    """Return the longest of the hunks with each header, in the order of their lines."""
    by_start = {hunk.partition("\n")[0]: hunk.removesuffix("\n") for hunk in sorted(hunks, key=len)}
    return sorted(
        by_start.values(), key=lambda hunk: header.new_start if (header := hunk_header(hunk)) else 0
    )


def _anchor(note: Note, index_of: dict[int, int], lines: Sequence[Line]) -> int | None:
    """Return the index of the line where a note stands: a comment's last line, or a finding's first."""
    assert note.lines
    number = note.lines[1] if note.comment else note.lines[0]
    last = ((note.comment and note.comment.diff_hunk) or "").removesuffix("\n").rpartition("\n")[2]
    if last.startswith("-"):  # a removed line has the next line's number, which may lie past the hunk
        near = index_of.get(number, index_of.get(number - 1, 0))
        window = range(max(0, near - 500), min(len(lines), near + 500))
        text = shortened(last.removesuffix("\r"))
        same = (index for index in window if lines[index].text == text)
        return min(same, key=lambda index: abs(index - near), default=index_of.get(number))
    return index_of.get(number)


def _lines(hunk: str) -> Iterator[Line]:
    if hunk_header(hunk):
        yield Line("range", None, shortened(hunk.partition("\n")[0]))
    for row in rows(hunk):
        yield Line(kind_of(row.text), row.new if row.is_new else None, shortened(row.text.removesuffix("\r")))


def _blocks(lines: Sequence[Line], anchored: dict[int, list[Note]]) -> Iterator[Block]:
    if not anchored:
        yield from [Block(lines)] if lines else []
        return
    marked = (index for index, line in enumerate(lines) if line.marked)
    # More lines stay in view below a note, beside its text.
    in_view = {index + step for index in marked for step in range(-_AROUND, 2 * _AROUND + 1)}
    folds = (list(run) for seen, run in groupby(range(len(lines)), in_view.__contains__) if not seen)
    folded = {run[0]: run[-1] + 1 for run in folds if len(run) >= _SHORTEST_FOLD}
    for start, end in pairwise(sorted({0, len(lines), *anchored, *folded, *folded.values()})):
        yield Block(lines[start:end], anchored.get(start, ()), start in folded)
