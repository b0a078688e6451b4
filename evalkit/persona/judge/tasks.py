"""What each task does in the judge zone."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar

from evalkit.persona.judge.grading.task import with_grades
from evalkit.persona.judge.hunks.task import judge_hunks
from evalkit.persona.judge.hunks.verify import VerifiedHunks, verify_hunks
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.scoring import TaskResult
from evalkit.persona.judge.verify import VerifiedPull
from evalkit.persona.judge.whole.task import judge_whole
from evalkit.persona.judge.whole.verify import VerifiedFindings, verify_findings
from evalkit.persona.records.jobs import JudgeFiles
from evalkit.persona.records.receipt import ReviewReceipt
from evalkit.persona.records.results import JudgeCheck
from evalkit.persona.settings import ControlLevel, ScoringSettings
from evalkit.persona.tasks import HUNKS, WHOLE_PULLS, Task

Receipts = Mapping[JudgeFiles, ReviewReceipt | None]
Verified = TypeVar("Verified", bound=VerifiedPull[Any])


class JudgeTask(Protocol[Verified]):
    """A task's part in the judge zone."""

    def verify(self, receipts: Receipts, settings: ScoringSettings) -> Sequence[Verified]:
        """Read each PR's reviews and truth. Raise an IntegrityError if they are unsound or mismatched."""

    def judge(self, judge: Judge, pulls: Sequence[Verified], settings: ScoringSettings) -> TaskResult:
        """Score the reviews, and measure the controls."""

    def grade(
        self,
        judge: Judge,
        pulls: Sequence[Verified],
        result: TaskResult,
        level: ControlLevel,
        check: JudgeCheck | None,
    ) -> TaskResult:
        """Add the grades of the findings to a result, if the task has findings."""


class _Hunks:
    def verify(self, receipts: Receipts, settings: ScoringSettings) -> list[VerifiedHunks]:
        return [verify_hunks(files, receipt, settings.clean) for files, receipt in receipts.items()]

    judge = staticmethod(judge_hunks)

    def grade(
        self,
        judge: Judge,
        pulls: Sequence[VerifiedHunks],
        result: TaskResult,
        level: ControlLevel,
        check: JudgeCheck | None,
    ) -> TaskResult:
        return result


class _WholePulls:
    def verify(self, receipts: Receipts, settings: ScoringSettings) -> list[VerifiedFindings]:
        # Every PR has a receipt here, since reviews without one are taken to be of hunks.
        return [
            verify_findings(files, receipt, len(receipts), settings.clean)
            for files, receipt in receipts.items()
            if receipt
        ]

    judge = staticmethod(judge_whole)
    grade = staticmethod(with_grades)


JUDGE_TASKS: dict[Task, JudgeTask[Any]] = {HUNKS: _Hunks(), WHOLE_PULLS: _WholePulls()}
