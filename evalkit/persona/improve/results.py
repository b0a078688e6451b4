"""What `persona improve --json` prints."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from evalkit.models.usage import CallCounts
from evalkit.persona.compare.comparison import PrecisionChange
from evalkit.persona.compare.grades import ChangeVerdict
from evalkit.persona.records.nouns import ONLY_COMMENTS, Origins
from evalkit.persona.records.targets import PullNumber
from evalkit.persona.tasks import TaskName
from evalkit.stats.proportions import Interval
from evalkit.store.records import Record, RecordWithNotices, is_none


class Named(Record):
    """A pull request of a split."""

    repo: str
    pr: PullNumber


class Tested(Record):
    """How one of the two personas did in the test."""

    run: str
    folder: Path
    credible: bool | None
    false_alarm_rate: float | None
    precision: float | None
    # These three are for a search with bugs.
    bug_recall: float | None = Field(None, exclude_if=is_none)
    comment_recall: float | None = Field(None, exclude_if=is_none)
    twin_recall: float | None = Field(None, exclude_if=is_none)
    dev_recall: float | None
    characters: int


class Improved(RecordWithNotices):
    """The result of a search."""

    out: Path
    task: TaskName
    origins: Origins = ONLY_COMMENTS
    splits: dict[str, tuple[Named, ...]]  # train, dev and test
    changed: bool
    diff: str
    # From here to `precision` they are of the test split, as `compare` gives them.
    before: float | None
    after: float | None
    difference: float | None
    difference_ci: Interval | None
    verdict: ChangeVerdict
    more_prs: int | None
    precision: PrecisionChange | None
    old: Tested
    new: Tested
    budget: int
    budget_used: int
    ended_by: Literal["budget", "patience"]
    proposed: dict[str, int]  # by what became of them
    on_dev: int  # those that gained on train, and so were tried there
    failed_calls: int  # in the test
    first_error: str | None
    calls: CallCounts
    cost: float | None
