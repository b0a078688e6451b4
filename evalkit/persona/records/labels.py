"""What a result says of the labels that were applied to it."""

from typing import Literal

from evalkit.stats.proportions import Interval
from evalkit.store.records import Record

JudgedPart = Literal["triage", "matches", "grades", "controls"]

# Only a run with labels stores this setting. Merged into another's, it shows that the two differ.
NO_LABELS = {"labels": None}


class CorrectedByLabels(Record):
    """The figures that labelling every item would be expected to give. One with too few labels is null."""

    recall: float | None = None
    recall_ci: Interval | None = None
    comments: int = 0  # in the random sample that corrects the recall
    useful_rate: float | None = None
    useful_rate_ci: Interval | None = None
    noise_per_pr: float | None = None
    noise_per_pr_ci: Interval | None = None
    findings: int = 0  # in the random sample that corrects those two


class LabelFigures(Record):
    """How many labels a result rests on, and what they show of its judge."""

    used: int
    unused: int  # labels whose ids are of no item of this run
    left: int  # items that still need a label
    agreement: float | None  # the share of the `compared` labels that are the judge's verdict too
    compared: int  # labels on which the judge had a verdict
    corrected: CorrectedByLabels | None
    rests_on_judge: tuple[JudgedPart, ...]  # the parts of the result that are still the judge's, in part
    judged_run: str  # the id of the same run with the judge's verdicts alone
