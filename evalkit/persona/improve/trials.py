"""A candidate on some PRs: checked for leaks, reviewed in the sandbox within the budget, and judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalkit.errors import IncompleteError
from evalkit.models.runner import NO_CALLS_LEFT
from evalkit.persona.improve.objective import Needless, PullOutcome
from evalkit.persona.pipeline.batch import Batch, Member
from evalkit.persona.pipeline.plan import Evaluation
from evalkit.persona.records.blind import read_diffs
from evalkit.persona.records.jobs import JudgeFiles, PreparedPull, Reviewed
from evalkit.persona.records.layout import findings_of, review_files
from evalkit.persona.records.lines import Review
from evalkit.persona.records.persona_file import Persona, format_persona
from evalkit.persona.records.results import Judged, ReviewedRevision, Score
from evalkit.persona.records.sampling import BASIC_SAMPLE
from evalkit.processes.parent import ChildProcess
from evalkit.store.digests import text_digest
from evalkit.store.files import write_text
from evalkit.store.records import read_jsonl


class BudgetSpent(Exception):
    pass


@dataclass
class CallBudget:
    """Finished calls count as well, so a search that resumes stops where it would have."""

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
    batch: Batch
    evaluation: Evaluation  # its folder is scratch
    first: Persona
    zone: ChildProcess  # of the reviewer
    budget: CallBudget
    _known: dict[tuple[str, str], PullOutcome] = field(default_factory=dict)

    def calls(self, pulls: Sequence[PreparedPull]) -> int:
        """That they take, unless a prompt has to be split."""
        new = set(pulls)
        if self.evaluation.spec.resolved_task == "pr":
            return sum(len(read_diffs(self.batch.folder.diffs(pull.stem))) for pull in new)
        return sum(pull.comments for pull in new) + min(BASIC_SAMPLE, sum(pull.decoys for pull in new))

    def admit(self, text: str) -> None:
        """Make it ready for `outcomes`. One that quotes a comment of any split is an IntegrityError."""
        plain = self._scrubbed(text).with_suffix(".given.md")
        write_text(
            plain, format_persona(text, {"reviewer": self.first.reviewer} if self.first.reviewer else {})
        )
        self.batch.hand_over(plain, self._scrubbed(text))

    def _scrubbed(self, text: str) -> Path:
        return self.batch.folder.personas / f"{text_digest(text)[:12]}.md"

    def outcomes(self, text: str, pulls: Sequence[PreparedPull]) -> list[PullOutcome]:
        if new := [pull for pull in dict.fromkeys(pulls) if (text, pull.stem) not in self._known]:
            self.budget.require(self.calls(new))
            member = self.batch.member("search", self.evaluation, self._scrubbed(text), new)
            self._review(member)
            self._judge(member)
            for pull, files in zip(new, member.evaluation.judge.pulls, strict=True):
                self._known[text, pull.stem] = self._outcome(files)
        return [self._known[text, pull.stem] for pull in pulls]

    def _review(self, member: Member) -> None:
        job, left = self.batch.review_job(member), self.budget.left
        capped = job.replace(settings=job.settings.replace(most_calls=left))
        reviewed = self.zone.ask("run", capped, Reviewed)
        self.batch.note(reviewed.spent, reviewed.paid)
        self.budget.used += min(left, max(reviewed.calls, reviewed.calls_made + reviewed.calls_reused))
        if reviewed.first_error == NO_CALLS_LEFT:
            raise BudgetSpent
        self._require_none(reviewed.failed, f"reviewer: {reviewed.first_error}")

    def _judge(self, member: Member) -> None:
        """The floor and chance are measured once, in the test."""
        job = self.batch.judge_job(member).replace(controls="none")
        judged = self.batch.judge.ask("run", job, Judged)
        self.batch.note(judged.spent, judged.paid)
        self._require_none(judged.summary.failed_calls, judged.summary.first_error)

    def _require_none(self, failed: int, first: str | None) -> None:
        """A failure that counted as a miss would steer the search."""
        if failed:
            raise IncompleteError.of(failed, first, fresh=self.evaluation.spec.fresh)

    def _outcome(self, files: JudgeFiles) -> PullOutcome:
        comments = tuple(score for score in read_jsonl(files.scores, Score, own=True) if score.substantive)
        whole = self.evaluation.spec.resolved_task == "pr"
        chances = list(_findings(files) if whole else _decoys(files))
        return PullOutcome(comments, tuple(filter(None, chances)), len(chances))


def _decoys(files: JudgeFiles) -> Iterator[Needless | None]:
    path = review_files(files.reviews)["decoys"]
    for one in read_jsonl(path, Review, own=True) if path.exists() else ():
        yield None if one.clean else Needless(one.path, one.diff_hunk, one.review)


def _findings(files: JudgeFiles) -> Iterator[Needless | None]:
    for revision in read_jsonl(findings_of(files.scores), ReviewedRevision, own=True):
        for one in revision.findings:
            yield None if one.match else Needless(one.path, None, one.body)
