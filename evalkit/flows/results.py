"""What the API returns: a command's JSON keys as attributes, and the code that it would exit with."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import ConfigDict, Field, PrivateAttr

from evalkit.bench.ratings.conclusion import Conclusion
from evalkit.bench.ratings.elo import Ratings
from evalkit.bench.ratings.indices import Rating
from evalkit.bench.run.results import BenchRun, JudgeRun, PersonaShifts, SubjectRun
from evalkit.errors import EvalkitError, IncompleteError
from evalkit.models.usage import CallCounts
from evalkit.persona.branch.results import DiffReview
from evalkit.persona.compare.comparison import Comparison
from evalkit.persona.records.restoring import with_real_names
from evalkit.persona.records.results import RunRecord, Score, Summary
from evalkit.persona.study.results import StudyRecord
from evalkit.report.bench.summary import run_json
from evalkit.store.run_folder import RunFolder
from evalkit.store.stored_settings import StoredSettings


class PersonaResult(Summary):
    """`exit_code` is 0, 3 for a missed gate, or 75 where calls failed and `recall` is only a lower bound."""

    exit_code: int = Field(exclude=True)
    report: Path = Field(exclude=True)  # a run in the history gets its page from `evalkit report`
    scores: tuple[Score, ...] = Field(exclude=True, repr=False)
    _record: RunRecord = PrivateAttr()

    @classmethod
    def of(cls, record: RunRecord, folder: Path, shortfall: EvalkitError | None) -> Self:
        code = shortfall.exit_code if shortfall else 0
        report = RunFolder(folder.absolute()).report
        result = cls(
            **dict(record.summary), exit_code=code, report=report, scores=with_real_names(record).scores
        )
        result._record = record
        return result


class StudyResult(StudyRecord):
    """`exit_code` is 0, or 75 where calls failed in some cell."""

    exit_code: int = Field(exclude=True)
    report: Path = Field(exclude=True)

    @classmethod
    def of(cls, record: StudyRecord, folder: Path) -> Self:
        code = IncompleteError.exit_code if any(cell.error for cell in record.cells) else 0
        return cls(**dict(record), exit_code=code, report=RunFolder(folder.absolute()).report)


class ComparisonResult(Comparison):
    """`exit_code` is 0, 3 where `fail_if_worse` applies, or 75 where comments are unscored."""

    exit_code: int = Field(exclude=True)

    @classmethod
    def of(cls, comparison: Comparison, shortfall: EvalkitError | None) -> Self:
        return cls(**dict(comparison), exit_code=shortfall.exit_code if shortfall else 0)


class DiffResult(DiffReview):
    """`exit_code` is 0, 3 where `fail_on_findings` applies, or 75 where a call failed and `error` is set."""

    exit_code: int = Field(exclude=True)

    @classmethod
    def of(cls, review: DiffReview, shortfall: EvalkitError | None) -> Self:
        return cls(**dict(review), exit_code=shortfall.exit_code if shortfall else 0)


class _Judge(JudgeRun):
    """With its habits, if it gave a verdict."""

    model_config = ConfigDict(extra="allow")

    if TYPE_CHECKING:

        def __getattr__(self, habit: str) -> Any: ...


class BenchResult(Ratings):
    """`exit_code` is 0, or 75 where calls failed."""

    models: dict[str, SubjectRun]
    judges: dict[str, _Judge]
    shifts: dict[str, PersonaShifts]
    features: dict[str, dict[str, float]]
    comparisons: int
    failed_answers: int
    failed_verdicts: int
    skipped_comparisons: int
    refused_answers: int
    question_set: int | None
    controlled: dict[str, dict[str, Rating]] | None
    style: dict[str, Any] | None
    settings: StoredSettings | None
    calls: CallCounts | None
    cost: float | None
    conclusion: Conclusion | None
    run: str | None
    report: Path
    exit_code: int = Field(exclude=True)
    _record: BenchRun = PrivateAttr()

    @classmethod
    def of(cls, record: BenchRun, folder: Path) -> Self:
        code = IncompleteError.exit_code if record.failed_answers or record.failed_verdicts else 0
        report = RunFolder(folder.absolute()).report
        result = cls.model_validate(run_json(record) | {"report": report, "exit_code": code})
        result._record = record
        return result
