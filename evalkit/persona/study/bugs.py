"""Who found which bug: the mined bugs, the graded ones, and the two reviewers that find most together."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean

from evalkit.persona.records.pool import Pool
from evalkit.persona.records.results import Summary
from evalkit.persona.study.results import BestPair, Cell, StudyBug
from evalkit.persona.study.samples import CellKey, Samples, summary_line
from evalkit.stats.proportions import share_interval, widest

PAIRED = 50  # the best pair is sought among this many reviewers, those with most bugs

Shares = Mapping[CellKey, Sequence[float]]  # for each bug, the share of a cell's runs that found it


@dataclass(frozen=True)
class BugTable:
    """Bugs of one origin against the cells. A cell of which nothing is known is left out."""

    bugs: Sequence[StudyBug]  # without their finders
    low: Shares
    high: Shares  # had every failed call found the bug

    @classmethod
    def mined(cls, samples: Samples) -> "BugTable | None":
        """Return the table of the dataset's own bugs, if it has any that count."""
        bugs = {at: asked.bug for at, asked in samples.comments.items() if asked.bug}
        if not bugs:
            return None
        cells = [
            key
            for key, own in samples.cells.items()
            if any(sample.matched[at] is not None for sample in own for at in bugs)
        ]
        low, high = (
            {key: samples.shares([key], lucky=lucky, among=bugs) for key in cells} for lucky in (False, True)
        )
        return cls([*bugs.values()], low, high)

    @classmethod
    def graded(cls, samples: Samples, pool: Pool) -> "BugTable":
        """Return the table of the bugs among all the cells' findings."""
        low, high, real = {}, {}, samples.real_names.restored
        for key, own in samples.cells.items():
            if any(_has_grades(sample.summary) for sample in own):
                runs = {sample.turn for sample in own}
                low[key] = [len(runs & bug.found_by) / len(runs) for bug in pool.bugs]
                high[key] = [
                    (len(runs & bug.found_by) + len(runs & bug.unknown_for)) / len(runs) for bug in pool.bugs
                ]
        bugs = [
            StudyBug(
                origin="graded",
                repo=bug.repo,
                pr=bug.pr,
                place=real(bug.finding.place),
                body=summary_line(real(bug.finding.body)),
            )
            for bug in pool.bugs
        ]
        return cls(bugs, low, high)

    @cached_property
    def pulls(self) -> list[Hashable]:
        return [(bug.repo, bug.pr) for bug in self.bugs]

    @cached_property
    def _possible_finders(self) -> list[int]:
        return [sum(map(bool, shares)) for shares in zip(*self.high.values(), strict=True)]

    def found(self, key: CellKey) -> float | None:
        """Return how many bugs the cell found in one run, on average."""
        return _count(sum(self.low[key])) if key in self.low else None

    def only_found(self, key: CellKey) -> float | None:
        """Return how many of those no other cell found, or may have found but for a failed call."""
        if key not in self.low:
            return None
        paired = zip(self.low[key], self._possible_finders, strict=True)
        return _count(sum(share for share, finders in paired if finders == 1))

    def figures(self, key: CellKey) -> dict[str, object]:
        """Return the cell's figures on these bugs, by their names in a `Cell`."""
        figures: dict[str, object] = {"bugs_found": self.found(key), "only_found": self.only_found(key)}
        if self.bugs and key in self.low:
            intervals = (share_interval(shares[key], self.pulls) for shares in (self.low, self.high))
            figures |= {"bug_recall": fmean(self.low[key]), "bug_recall_ci": widest(intervals)}
        return figures

    def rows(self, cells: Sequence[Cell]) -> Iterator[StudyBug]:
        """Yield each bug with its finders, who are known by their places among these cells."""
        keys = {at: key for at, cell in enumerate(cells) if (key := CellKey.of(cell)) in self.low}
        for row, bug in enumerate(self.bugs):
            found_by = {at: share for at, key in keys.items() if (share := self.low[key][row])}
            unknown = (
                at
                for at in range(len(cells))
                if at not in found_by and (at not in keys or self.high[keys[at]][row])
            )
            yield bug.replace(found_by=found_by, unknown_for=tuple(unknown))

    def best_pair(self, cells: Sequence[Cell]) -> BestPair | None:
        """Return the two cells that find most bugs together. Of equal pairs, the less noisy is taken.

        Only cells that could lead are paired, and the one with more bugs comes first.
        """
        fit = [at for at, cell in enumerate(cells) if cell.may_lead_on_bugs]
        fit = sorted(fit, key=lambda at: -(cells[at].bugs_found or 0))[:PAIRED]

        def paired(first: int, second: int) -> BestPair:
            both = zip(*(self.low[CellKey.of(cells[at])] for at in (first, second)), strict=True)
            noises = [cells[at].noise_per_pr for at in (first, second)]
            return BestPair(
                cells=(first, second),
                bugs_found=_count(sum(1 - (1 - a) * (1 - b) for a, b in both)),
                noise_per_pr=None if None in noises else sum(filter(None, noises)),
            )

        pairs = (paired(*places) for places in combinations(fit, 2))
        return max(pairs, key=lambda pair: (pair.bugs_found, -(pair.noise_per_pr or 0)), default=None)


def _has_grades(summary: Summary) -> bool:
    """Whether a finding was graded or, where there is none, a review succeeded."""
    grades = summary.grades
    return grades.ungraded < grades.total if grades and grades.total else summary.noise_per_pr is not None


def _count(mean: float) -> float:
    """Return a mean number of bugs. One that is whole is written as a whole number."""
    return round(mean) if (mean := round(mean, 9)) == round(mean) else mean
