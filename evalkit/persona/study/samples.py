"""The little of each run that a study keeps in memory, lined up comment by comment."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evalkit.persona.pipeline.pipeline import Finished
from evalkit.persona.records.jobs import Reviewed
from evalkit.persona.records.real_names import RealNames
from evalkit.persona.records.restoring import real_names_of
from evalkit.persona.records.results import Score, Summary
from evalkit.persona.study.results import Cell, StudyBug

_LINE_CHARS = 160


class CellKey(NamedTuple):
    """Which cell a run belongs to. With no persona, it is the model alone."""

    persona: str | None
    model: str

    @classmethod
    def of(cls, cell: Cell) -> "CellKey":
        return cls(cell.persona, cell.model)


class AskedComment(NamedTuple):
    """The pull request of a comment, and who wrote it. A mined bug also has its row of the study's bugs."""

    pull: Hashable
    reviewer: str | None
    bug: StudyBug | None = None

    @classmethod
    def of(cls, score: Score, names: RealNames) -> "AskedComment":
        bug = None
        if score.bug:
            line = f":{score.place.lines[0]}" if score.path and score.place and score.place.lines else ""
            subject = summary_line(names.restored(score.body.strip().partition("\n")[0]))
            place = names.restored(score.path or "") + line
            bug = StudyBug(origin="mined", repo=score.repo, pr=score.pr, place=place, body=subject)
        return cls((score.repo, score.pr), score.reviewer, bug)


def summary_line(text: str) -> str:
    """Return the start of a text, on one line."""
    line = " ".join(text.split())
    return line if len(line) <= _LINE_CHARS else f"{line[: _LINE_CHARS - 1].rstrip()}…"


@dataclass(frozen=True)
class Sample:
    """One repeat of a cell."""

    turn: int  # how many of the study's runs finished before it
    run: str
    folder: str
    summary: Summary
    reviewed: Reviewed
    has_tree: bool
    matched: Mapping[int, bool | None]  # by the place of each substantive comment
    votes: Mapping[int, tuple[bool, ...]]


@dataclass
class Samples:
    """The samples of every cell. All runs have the same comments, in one order."""

    cells: dict[CellKey, list[Sample]]
    stopped: dict[CellKey, str] = field(default_factory=dict)
    comments: dict[int, AskedComment] = field(default_factory=dict)  # those that are substantive in every run
    real_names: RealNames = field(default_factory=RealNames)
    finished: int = 0  # the number of runs
    pool_failures: Mapping[int, Sequence[str]] = field(default_factory=dict)  # by the samples' turns

    def add(self, cell: CellKey, folder: str, finished: Finished) -> None:
        """Keep what the table needs of a finished run."""
        record = finished.record
        scores = {at: score for at, score in enumerate(record.scores) if score.substantive}
        self.real_names = RealNames.union([self.real_names, real_names_of(record)])
        if not self.finished:
            self.comments = {at: AskedComment.of(score, self.real_names) for at, score in scores.items()}
        self.comments = {at: asked for at, asked in self.comments.items() if at in scores}
        sample = Sample(
            self.finished,
            record.id,
            folder,
            record.summary.replace(per_pr=(), settings=None),
            finished.reviewed,
            bool((record.settings or {}).get("tree")),
            {at: score.match for at, score in scores.items()},
            {at: tuple(score.votes.values()) for at, score in scores.items() if score.votes},
        )
        self.cells[cell].append(sample)
        self.finished += 1

    @property
    def pulls(self) -> list[Hashable]:
        return [asked.pull for asked in self.comments.values()]

    def is_whole(self, cell: CellKey) -> bool:
        """Whether every call of the cell succeeded."""
        return cell not in self.stopped and not self.failed_calls(cell)

    def failed_calls(self, cell: CellKey) -> int:
        return sum(
            sample.summary.failed_calls + len(self.pool_failures.get(sample.turn, ()))
            for sample in self.cells[cell]
        )

    def first_error(self, cell: CellKey) -> str | None:
        own = self.cells[cell]
        errors = (
            self.stopped.get(cell),
            *(sample.summary.first_error for sample in own),
            *(f"judge: {reason}" for sample in own for reason in self.pool_failures.get(sample.turn, ())),
        )
        return next(filter(None, errors), None)

    def shares(
        self, cells: Iterable[CellKey], *, lucky: bool = False, among: Iterable[int] | None = None
    ) -> list[float]:
        """Return, for each comment, the share of these cells' runs that matched it.

        If `lucky`, an unscored comment counts as matched. `among` chooses comments by their places.
        """
        samples: Sequence[Sample] = [sample for cell in cells for sample in self.cells[cell]]
        hits = (True, None) if lucky else (True,)
        places = self.comments if among is None else among
        return [sum(sample.matched[at] in hits for sample in samples) / len(samples) for at in places]
