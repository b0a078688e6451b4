"""What a study finds. It holds no text of a comment, a review or the code."""

from typing import Literal

from pydantic import Field

from evalkit.models.model import Isolation
from evalkit.models.usage import CallCounts
from evalkit.persona.records.nouns import ONLY_COMMENTS, Origins
from evalkit.persona.tasks import TaskName
from evalkit.stats.proportions import Interval
from evalkit.store.records import Record, RecordWithNotices, Version1, is_none


class Repeat(Record):
    """One of the runs of a cell."""

    run: str  # its id in the history
    folder: str  # from the study's
    recall: float | None


class Cell(Record):
    """One persona on one model. Its figures are over all its repeats, and null where nothing was scored."""

    persona: str | None  # null is the model alone
    model: str
    recall: float | None = None  # a lower bound where some are unscored
    recall_upper: float | None = None
    recall_ci: Interval | None = None
    credible: bool | None = None  # in every repeat; null without controls
    tied_with_best: bool = False
    behind: float | None = None  # the best's recall less its own
    behind_ci: Interval | None = None  # corrected for the number of cells
    more_prs: int | None = None  # about how many would tell it from the best, were the gap real
    lift: float | None = None  # over the model alone
    lift_ci: Interval | None = None
    precision: float | None = None
    precision_ci: Interval | None = None
    false_alarm_rate: float | None = None
    # These three are for a study with bugs. The recalls are lower bounds where some are unscored.
    bug_recall: float | None = Field(None, exclude_if=is_none)
    comment_recall: float | None = Field(None, exclude_if=is_none)
    twin_recall: float | None = Field(None, exclude_if=is_none)
    cost: float | None = None  # the reviewer's calls in US dollars, without the judge's
    cost_per_review: float | None = None
    seconds_per_review: float | None = None
    run: str | None = None  # the first repeat's
    repeats: tuple[Repeat, ...] = ()
    spread: float | None = None  # from the lowest repeat's recall to the highest
    unsteady: float | None = None  # the share of comments that some repeats matched and others missed
    by_reviewer: dict[str, float | None] = {}  # noqa: RUF012 (recall on each one's comments)
    isolation: Isolation | None = None
    failed_calls: int = 0
    error: str | None = None  # the first
    warnings: tuple[str, ...] = ()


class Likeness(Record):
    """A persona's recall on each reviewer's comments, over the models that finished."""

    persona: str | None
    by_reviewer: dict[str, float]
    reviewer: str | None = None  # whom it is meant to be
    # Its gain over the model alone on that reviewer's comments, less its gain on the others'.
    advantage: float | None = None
    advantage_ci: Interval | None = None
    verdict: Literal["yes", "no", "cannot tell"] | None = None


class Voter(Record):
    """How one judge voted, beside the others of its panel."""

    judge: str
    yes_share: float | None = None
    agreement: float | None = None  # with each of the others, on average
    own_models: tuple[str, ...] = ()
    # How much more often than the others it sees a match in its own model's reviews, less the same elsewhere.
    favour: float | None = None
    favour_ci: Interval | None = None


class StudyRecord(RecordWithNotices):
    """A study's `run.json`, and what --json prints."""

    version: Version1 = 1
    kind: Literal["study"] = "study"
    created: str
    evalkit: str
    dataset: str
    repo: str
    task: TaskName
    origins: Origins = ONLY_COMMENTS
    repeats: int
    prs: int
    substantive: int
    verdict: Literal["winner", "tied", "none"]  # none: no cell that may lead has matched anything
    more_prs: int | None  # about how many would tell the best from all that it is ahead of
    cells: tuple[Cell, ...]  # best first
    reviewers: dict[str, int]  # each one's substantive comments
    likeness: tuple[Likeness, ...]  # empty for one reviewer
    judges: tuple[Voter, ...]
    votes: int  # pairs of a comment and a review that they all voted on
    agreement: float | None  # of two judges, on average
    kappa: float | None  # Fleiss's
    calls: CallCounts
    cost: float | None  # of all calls, each once
