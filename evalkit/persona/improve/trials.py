"""A candidate on some PRs: checked for leaks, reviewed in the sandbox within the budget, and judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalkit.errors import EvalkitError, IncompleteError
from evalkit.persona.improve.objective import Needless, PullOutcome
from evalkit.persona.pipeline.pipeline import Pipeline
from evalkit.persona.pipeline.plan import Run, RunPlan
from evalkit.persona.records.blind import read_diffs
from evalkit.persona.records.jobs import (
    InstructionsJob,
    JudgeFiles,
    Prepared,
    PreparedPull,
    ReviewJob,
)
from evalkit.persona.records.layout import BatchFolder, findings_of, review_files
from evalkit.persona.records.lines import Review
from evalkit.persona.records.persona_file import Persona, format_persona
from evalkit.persona.records.results import ReviewedRevision, Score
from evalkit.persona.records.sampling import BASIC_SAMPLE
from evalkit.persona.tasks import Task
from evalkit.store.digests import text_digest
from evalkit.store.files import write_text
from evalkit.store.records import read_jsonl


class BudgetSpent(Exception):
    """The search has no calls left."""


@dataclass
class CallBudget:
    """The calls that a search may make.

    Finished calls count as well, so a search that resumes stops where it would have.
    """

    most: int
    used: int = 0

    @property
    def left(self) -> int:
        return self.most - self.used

    def require(self, calls: int) -> None:
        if calls > self.left:
            raise BudgetSpent


@dataclass
class Trials:
    """It tries candidates on PRs through the pipeline, and remembers how each did."""

    pipeline: Pipeline
    plan: RunPlan  # its folder is scratch
    folder: BatchFolder  # of the search
    prepared: Prepared  # the PRs of all three splits
    fresh: str | None
    first: Persona
    budget: CallBudget
    _known: dict[tuple[str, str], PullOutcome] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return self.plan.settings.chosen_task

    def calls(self, pulls: Sequence[PreparedPull]) -> int:
        """Return how many calls it takes to review these PRs, unless a prompt has to be split."""
        new = set(pulls)
        if self.task.has_findings:
            return sum(len(read_diffs(self.folder.diffs(pull.stem))) for pull in new)
        return sum(pull.comments for pull in new) + min(BASIC_SAMPLE, sum(pull.decoys for pull in new))

    def admit(self, text: str) -> None:
        """Make a candidate ready for `outcomes`. Raise an IntegrityError if it quotes any comment."""
        plain, scrubbed = self._scrubbed(text).with_suffix(".given.md"), self._scrubbed(text)
        write_text(
            plain, format_persona(text, {"reviewer": self.first.reviewer} if self.first.reviewer else {})
        )
        self.pipeline.prepare_instructions(
            InstructionsJob(
                outdir=self.folder.root, pulls=self.prepared.pulls, persona=plain, copy_to=scrubbed
            )
        )

    def outcomes(self, text: str, pulls: Sequence[PreparedPull]) -> list[PullOutcome]:
        """Return how a candidate does on each PR. Only those that it has not met are reviewed."""
        if new := [pull for pull in dict.fromkeys(pulls) if (text, pull.stem) not in self._known]:
            self.budget.require(self.calls(new))
            prepared = self.prepared.replace(pulls=tuple(new), persona=self._scrubbed(text))
            run = self.plan.on(prepared, self.fresh, self.folder)
            self._review(run)
            self._judge(run)
            for pull, files in zip(new, run.judge.pulls, strict=True):
                self._known[text, pull.stem] = self._outcome(files)
        return [self._known[text, pull.stem] for pull in pulls]

    def _scrubbed(self, text: str) -> Path:
        return self.folder.personas / f"{text_digest(text)[:12]}.md"

    def _review(self, run: Run) -> None:
        job, left = run.review, self.budget.left
        assert isinstance(job, ReviewJob)
        [reviewed] = self.pipeline.review(
            [job.replace(model_settings=job.model_settings.replace(most_calls=left))]
        )
        if isinstance(reviewed, EvalkitError):
            raise reviewed
        self.budget.used += min(left, max(reviewed.calls, reviewed.calls_made + reviewed.calls_reused))
        if 0 < reviewed.failed <= reviewed.calls_denied:
            raise BudgetSpent
        self._require_none(reviewed.failed, f"reviewer: {reviewed.first_error}")

    def _judge(self, run: Run) -> None:
        """Judge without controls. They are measured once, in the test."""
        [judged] = self.pipeline.judge(
            [run.judge.replace(settings=run.judge.settings.replace(controls="none"))]
        )
        self._require_none(judged.summary.failed_calls, judged.summary.first_error)

    def _require_none(self, failed: int, first: str | None) -> None:
        """Stop at a failed call. Counted as a miss, it would steer the search."""
        if failed:
            raise IncompleteError.of(failed, first, fresh=self.plan.settings.fresh)

    def _outcome(self, files: JudgeFiles) -> PullOutcome:
        comments = tuple(score for score in read_jsonl(files.scores, Score, own=True) if score.substantive)
        chances = list(_findings(files) if self.task.has_findings else _decoys(files))
        return PullOutcome(comments, tuple(filter(None, chances)), len(chances))


def _decoys(files: JudgeFiles) -> Iterator[Needless | None]:
    path = review_files(files.reviews)["decoys"]
    for decoy in read_jsonl(path, Review, own=True) if path.exists() else ():
        yield None if decoy.clean else Needless(decoy.path, decoy.diff_hunk, decoy.review)


def _findings(files: JudgeFiles) -> Iterator[Needless | None]:
    for revision in read_jsonl(findings_of(files.scores), ReviewedRevision, own=True):
        for finding in revision.findings:
            yield None if finding.match else Needless(finding.path, None, finding.body)
