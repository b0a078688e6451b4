"""Many ordinary runs on PRs that are prepared once. They share their finished calls, and one judge."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from os.path import relpath
from pathlib import Path
from typing import NamedTuple

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.logs import log
from evalkit.models.model import ModelSettings
from evalkit.models.usage import CallCounts, Spending
from evalkit.persona.pipeline import environment
from evalkit.persona.pipeline.evaluation import open_zone
from evalkit.persona.pipeline.plan import Evaluation
from evalkit.persona.pipeline.recording import drop_results, persona_version, record_of
from evalkit.persona.records.jobs import (
    Attempted,
    Checked,
    HandOverJob,
    JudgeJob,
    JudgeJobs,
    Prepared,
    PreparedPull,
    PrepJob,
    Ready,
    Reviewed,
    ReviewJob,
    ReviewJobs,
)
from evalkit.persona.records.layout import BatchFolder, PersonaFolder
from evalkit.persona.records.results import Judged, RunRecord
from evalkit.processes.parent import ChildProcess


@dataclass(frozen=True)
class Member:
    """One run, with its PRs."""

    name: str
    evaluation: Evaluation
    prepared: Prepared

    @property
    def review(self) -> ReviewJob:
        assert isinstance(self.evaluation.review, ReviewJob)
        return self.evaluation.review


class Finished(NamedTuple):
    record: RunRecord
    reviewed: Reviewed


@dataclass
class Batch:
    folder: BatchFolder
    prepared: Prepared
    judging: JudgeJob
    prep: ChildProcess
    judge: ChildProcess
    fresh: str | None
    cwd: Path | None  # where the models' commands start from
    paid: float = 0
    spent: list[Spending] = field(default_factory=list)
    checked: Checked | None = None

    def hand_over(
        self,
        persona: Path | None,
        copy: Path | None,
        system: str | None = None,
        pulls: Sequence[PreparedPull] = (),
    ) -> None:
        """A leak is an IntegrityError."""
        pulls = tuple(pulls) or self.prepared.pulls
        job = HandOverJob(outdir=self.folder.root, pulls=pulls, persona=persona, copy_to=copy, system=system)
        self.prep.ask("hand_over", job, Ready)

    def note(self, spent: Spending, paid: float) -> None:
        self.spent.append(spent)
        self.paid += paid

    def check_judge(self) -> None:
        job = self.judging.with_settings(lambda own: own.replace(fresh=self.fresh))
        self.judge.ask("ready", job, Ready)
        if job.checks_judge:
            checked = self.judge.ask("check", job, Checked)
            self.note(checked.spent, checked.paid)
            calls = CallCounts(reused=checked.spent.calls.made + checked.spent.calls.reused)
            self.checked = checked.replace(spent=Spending(calls=calls, cost=checked.spent.cost))

    def member(
        self, name: str, evaluation: Evaluation, persona: Path | None, pulls: Sequence[PreparedPull] = ()
    ) -> Member:
        """`persona` is the scrubbed copy. By default it is on all the PRs."""
        _link(evaluation.folder, self.folder)
        prepared = self.prepared.replace(persona=persona, pulls=tuple(pulls) or self.prepared.pulls)
        ready = evaluation.on(prepared, self.fresh, self.folder.private)
        review = ready.review.replace(cache=self.folder.review_cache)
        judge = ready.judge.replace(cache=self.folder.judge_cache)
        return Member(name, replace(ready, review=review, judge=judge), prepared)

    def reviewing(self, job: ReviewJob) -> AbstractContextManager[ChildProcess]:
        """A process has the keys of one model."""
        judges = (choice.model for choice in self.judging.choices)
        return open_zone("review", environment.for_review(job.model, *judges), self.cwd)

    def review_job(self, member: Member) -> ReviewJob:
        return member.review.replace(settings=self._after(member.review.settings))

    def judge_job(self, member: Member) -> JudgeJob:
        return member.evaluation.judge.with_settings(self._after).replace(checked=self.checked)

    def _after(self, settings: ModelSettings) -> ModelSettings:
        return settings.after(self.paid)

    def evaluate(self, members: Sequence[Member]) -> Iterator[tuple[Member, Finished | str]]:
        """Each with its result, or what stopped its model. No review is judged until all are frozen."""
        done = []
        for _, group in groupby(members, lambda one: one.review.opening):
            for member, reviewed in self._review(list(group)):
                if isinstance(reviewed, str):
                    yield member, reviewed
                else:
                    done.append((member, reviewed))
        jobs = JudgeJobs(jobs=tuple(self.judge_job(member) for member, _ in done))
        judged = None
        for (member, reviewed), judged in zip(done, self.judge.each("run_each", jobs, Judged), strict=True):
            evaluation = member.evaluation
            persona = persona_version(evaluation.spec.persona, member.prepared.persona)
            yield (
                member,
                Finished(record_of(evaluation, member.prepared, persona, reviewed, judged), reviewed),
            )
        if judged:
            self.note(judged.spent, judged.paid)

    def _review(self, members: Sequence[Member]) -> list[tuple[Member, Reviewed | str]]:
        found: list[Reviewed] = []
        before, stopped = self.paid, ""
        for member in members:
            member.evaluation.folder.begin()
        log.info(
            f"Reviewing {members[0].name}"
            + (f", and {len(members) - 1:,} more with its model." if members[1:] else ".")
        )
        with self.reviewing(members[0].review) as zone:
            try:
                for one in zone.each(
                    "run_each", ReviewJobs(jobs=tuple(map(self.review_job, members))), Attempted
                ):
                    self.paid, stopped = before + one.paid, one.stopped or ""
                    found += [one.reviewed] if one.reviewed else []
            except EvalkitError as cause:
                # After a crash nobody knows what it has paid.
                if isinstance(cause, IntegrityError) or members[0].review.settings.max_cost is not None:
                    raise
                stopped = str(cause)
        for member, reviewed in zip(members, found, strict=False):
            drop_results(member.evaluation.folder, {pull.stem for pull in member.prepared.pulls})
            self.spent.append(reviewed.spent)
        return [(member, found[at] if at < len(found) else stopped) for at, member in enumerate(members)]


def _link(run: PersonaFolder, batch: BatchFolder) -> None:
    """So that the run's folder serves every command that takes one."""
    run.root.mkdir(parents=True, exist_ok=True)
    for name in ("blind", "truth"):
        if not (run.root / name).is_symlink():
            (run.root / name).symlink_to(relpath((batch.root / name).resolve(), run.root.resolve()))


@contextmanager
def open_batch(
    folder: BatchFolder, preparing: PrepJob, judging: JudgeJob, fresh: str | None, cwd: Path | None = None
) -> Iterator[Batch]:
    """The caller holds the folder. With `cwd`, every path must be absolute."""
    with (
        open_zone("prep", environment.for_prep()) as prep,
        open_zone("judge", environment.for_judge(*(one.model for one in judging.choices)), cwd) as judge,
    ):
        yield Batch(folder, prep.ask("run", preparing, Prepared), judging, prep, judge, fresh, cwd)
