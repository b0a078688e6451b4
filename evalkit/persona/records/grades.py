"""The grades of findings, and the figures that are made from them."""

from typing import Any, Literal, get_args

from evalkit.stats.proportions import Interval
from evalkit.store.records import Record

Grade = Literal["bug", "improvement", "nit", "old", "wrong", "unsure"]
GradeOrNone = Literal[Grade, "ungraded"]  # ungraded: the judge gave no grade

GRADES: tuple[Grade, ...] = get_args(Grade)
USEFUL: tuple[Grade, ...] = ("bug", "improvement")
NOISY: tuple[Grade, ...] = ("nit", "old", "wrong")

# What a finding is worth to its reader. It is "unsure" where the judge could not tell, and "unknown" where a
# call failed.
Worth = Literal["useful", "noise", "unsure", "unknown"]


class GradeCounts(Record):
    """How many of the findings within the budget got each grade."""

    bug: int = 0
    improvement: int = 0
    nit: int = 0
    old: int = 0
    wrong: int = 0
    unsure: int = 0
    ungraded: int = 0

    @property
    def total(self) -> int:
        return sum(count for _, count in self)


class GradeFigures(Record):
    """The figures of a run whose findings were graded. In any other run they are all null."""

    grades: GradeCounts | None = None
    useful: int | None = None  # findings that are matched, or graded bug or improvement and no repeat
    useful_rate: float | None = None  # a lower bound where some are ungraded
    useful_rate_ci: Interval | None = None
    useful_credible: bool | None = None  # whether it clears the floor's; null without controls
    repeats: int | None = None
    noise_per_pr: float | None = None  # a lower bound where some are unsure or ungraded
    noise_per_pr_ci: Interval | None = None
    noise_upper: float | None = None  # with those counted as noise
    quiet_prs: int | None = None  # reviewed PRs that have no comment and no bug

    @property
    def is_graded(self) -> bool:
        """Whether its findings were graded, by a judge that did not fail the grader's check."""
        return self.useful is not None

    def grade_figures(self) -> dict[str, Any]:
        """Return these figures alone, by name, for another record that holds them."""
        return {name: getattr(self, name) for name in GradeFigures.model_fields}
