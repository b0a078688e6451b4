"""The little of each run that a study keeps in memory, lined up comment by comment."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evalkit.persona.pipeline.pipeline import Finished
from evalkit.persona.records.jobs import Reviewed
from evalkit.persona.records.results import Summary


class CellKey(NamedTuple):
    """Which cell a run belongs to. With no persona, it is the model alone."""

    persona: str | None
    model: str


class AskedComment(NamedTuple):
    """The pull request of a comment, and who wrote it."""

    pull: Hashable
    reviewer: str | None


@dataclass(frozen=True)
class Sample:
    """One repeat of a cell."""

    run: str
    folder: str
    summary: Summary
    reviewed: Reviewed
    matched: Mapping[int, bool | None]  # by the place of each substantive comment
    votes: Mapping[int, tuple[bool, ...]]


@dataclass
class Samples:
    """The samples of every cell. All runs have the same comments, in one order."""

    cells: dict[CellKey, list[Sample]]
    stopped: dict[CellKey, str] = field(default_factory=dict)
    comments: dict[int, AskedComment] = field(default_factory=dict)  # those that are substantive in every run

    def add(self, cell: CellKey, folder: str, finished: Finished) -> None:
        """Keep what the table needs of a finished run."""
        record = finished.record
        scores = {at: score for at, score in enumerate(record.scores) if score.substantive}
        if not any(self.cells.values()):
            self.comments = {
                at: AskedComment((score.repo, score.pr), score.reviewer) for at, score in scores.items()
            }
        self.comments = {at: asked for at, asked in self.comments.items() if at in scores}
        sample = Sample(
            record.id,
            folder,
            record.summary.replace(per_pr=(), settings=None),
            finished.reviewed,
            {at: score.match for at, score in scores.items()},
            {at: tuple(score.votes.values()) for at, score in scores.items() if score.votes},
        )
        self.cells[cell].append(sample)

    @property
    def pulls(self) -> list[Hashable]:
        return [asked.pull for asked in self.comments.values()]

    def is_whole(self, cell: CellKey) -> bool:
        """Whether every call of the cell succeeded."""
        return cell not in self.stopped and not any(
            sample.summary.failed_calls for sample in self.cells[cell]
        )

    def shares(self, cells: Iterable[CellKey], *, lucky: bool = False) -> list[float]:
        """Return, for each comment, the share of these cells' runs that matched it.

        If `lucky`, an unscored comment counts as matched.
        """
        samples: Sequence[Sample] = [sample for cell in cells for sample in self.cells[cell]]
        hits = (True, None) if lucky else (True,)
        return [sum(sample.matched[at] in hits for sample in samples) / len(samples) for at in self.comments]
