"""A judge's measured errors."""

from pydantic import ConfigDict, Field

from evalkit.stats.proportions import Interval
from evalkit.store.records import Record, Version1


class Calibration(Record):
    """What `calibrate` prints and stores. Intervals are 95%, with the real comment as the unit."""

    model_config = ConfigDict(allow_inf_nan=False)

    version: Version1 = 1
    judge: str
    fingerprint: str
    # The fingerprint of each question that was measured, by its name.
    questions: dict[str, str] = Field(default_factory=dict, exclude_if=lambda questions: not questions)
    pairs: int  # the pairs with a label and a verdict, on which every figure rests
    matching: int  # how many of those are labelled as a match
    unlabelled: int
    unscored: int
    first_error: str | None
    agreement: float | None
    agreement_ci: Interval | None
    kappa: float | None
    kappa_ci: Interval | None
    sensitivity: float | None = Field(ge=0, le=1)
    sensitivity_ci: Interval | None
    specificity: float | None = Field(ge=0, le=1)
    specificity_ci: Interval | None
