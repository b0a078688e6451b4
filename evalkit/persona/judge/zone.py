"""The judge zone: it verifies the frozen reviews, judges them against the truth, and writes the scores."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.models.dry_run import ExpectedCalls
from evalkit.models.usage import Spending, Usage
from evalkit.notices import Notice, Stage
from evalkit.persona import upgrade
from evalkit.persona.judge.agents import shown_exchanges, verify_extras
from evalkit.persona.judge.check import (
    check_graders,
    check_judge,
    check_judges,
    check_question,
    checked_judges,
)
from evalkit.persona.judge.grade_question import GRADE
from evalkit.persona.judge.grading.pooling import pool_bugs
from evalkit.persona.judge.kinds import open_counting_judges, open_judges, preflight_judges
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.questions import BUG_QUESTIONS, GRADE_QUESTIONS, MATCH, RECALL_QUESTIONS
from evalkit.persona.judge.result_warnings import with_notices
from evalkit.persona.judge.scoring import TaskResult, summarise
from evalkit.persona.judge.tasks import JUDGE_TASKS
from evalkit.persona.judge.verify import CommentUnderTest, VerifiedPull, receipt_for, unchanged_blind
from evalkit.persona.records.blind import read_intent
from evalkit.persona.records.calibration import Calibration
from evalkit.persona.records.jobs import Checked, JudgeJob, JudgeJobs, Ready
from evalkit.persona.records.layout import findings_of, judge_cache_of
from evalkit.persona.records.leaks import check_instructions
from evalkit.persona.records.pool import Pool
from evalkit.persona.records.results import Corrected, Judged, JudgeFacts, ReviewedRevision
from evalkit.persona.tasks import HUNKS, TASKS, Task
from evalkit.store.digests import digest, text_digest
from evalkit.store.files import refuse_overwrite
from evalkit.store.records import read_json, write_jsonl

_CALIBRATE = "evalkit calibrate LABELS.jsonl --out FILE"


class _Reviews(NamedTuple):
    task: Task
    pulls: Sequence[VerifiedPull[CommentUnderTest]]


def ready(job: JudgeJob) -> Ready:
    """Raise now for a wrong path or a missing key, as judging may start hours later. It makes no call."""
    _calibration(job)
    preflight_judges(job)
    return Ready()


def check(job: JudgeJob) -> Checked:
    """Run every check that can refuse a judge, before a review is paid for. It reads no truth."""
    calibration = _calibration(job)
    with open_judges(job) as judge:
        why_calibration_is_unused(job, calibration, judge)
        passed = check_judges(job, judge)
        grader = check_graders(job, judge) if job.grades(job.task) else None
        return Checked(check=passed, grader=grader, usage=judge.usage, spent=judge.spent, paid=judge.paid)


def run_each(job: JudgeJobs) -> Iterator[Judged]:
    """Score each job's reviews. The judge is opened once the first job's reviews are verified."""
    with ExitStack() as stack:
        judge = None
        for run_job in job.jobs:
            reviews, calibration = _verified(run_job), _calibration(run_job)
            _require_sound(run_job, reviews.pulls)
            judge = judge or stack.enter_context(open_judges(run_job, _cache_of(run_job)))
            judged = _judged(run_job, reviews, judge.for_another_run(), calibration)
            yield judged.replace(spent=judge.spent, paid=judge.paid)


def pool(job: JudgeJobs) -> Pool:
    """Pool the bugs among the findings that `run_each` has graded for these jobs."""
    with open_judges(first := job.jobs[0], _cache_of(first)) as judge:
        found = pool_bugs(judge, (run_job.read_revisions(run_job.task) for run_job in job.jobs))
        return found.replace(spent=judge.spent, paid=judge.paid)


def estimate(job: JudgeJobs) -> ExpectedCalls:
    """Count the calls that these jobs have left. It makes none, and writes no score."""
    first = job.jobs[0]
    _calibration(first)
    with open_counting_judges(first, _cache_of(first)) as (judge, expected):
        for member in checked_judges(first, judge):
            with suppress(EvalkitError):  # a stand-in's answers fail it
                check_judge(member, first)
            if first.grades(first.task):
                check_question(member, GRADE, "findings")
        pool_bugs(judge, _rehearsed(judge, job))
        return expected()


def _rehearsed(judge: Judge, job: JudgeJobs) -> Iterator[list[ReviewedRevision]]:
    """Ask a counting judge all that each job would. Yield a run's graded findings if they will be pooled."""
    for run_job in () if judge.is_built_in else job.jobs:
        task, pulls = _verified(run_job)
        result = JUDGE_TASKS[task].judge(judge, pulls, run_job.settings)
        if run_job.grades(task.name):
            result = JUDGE_TASKS[task].grade(judge, pulls, result, run_job.settings.controls, None)
            if job.pooled and result.revisions:
                yield [revision for pull in pulls for revision in result.revisions(pull.stem)]


def _cache_of(job: JudgeJob) -> Path:
    return job.cache or judge_cache_of(job.pulls[0].scores)


def _verified(job: JudgeJob) -> _Reviews:
    """Verify every PR's reviews. Their receipts name the task; the shell scripts' reviews are of hunks."""
    receipts = {files: receipt_for(files) for files in job.pulls}
    task = next((TASKS[receipt.task] for receipt in receipts.values() if receipt), HUNKS)
    for files, receipt in receipts.items():
        if (TASKS[receipt.task] if receipt else HUNKS) is not task:
            raise IntegrityError(
                f"{files.reviews} has no receipt of the {task.name} task. Run the review again."
            )
    return _Reviews(task, JUDGE_TASKS[task].verify(receipts, job.settings))


def _require_sound(job: JudgeJob, pulls: Sequence[VerifiedPull[CommentUnderTest]]) -> None:
    """Refuse instructions that quote a comment, and scores that would be written over an input."""
    for pull in pulls:
        if pull.receipt:
            truths = [item.truth for item in pull.items]
            check_instructions(pull.stem, "system prompt", pull.receipt.system, truths)
            check_instructions(pull.stem, "review prompt", pull.receipt.own_prompt, truths)
            if "intent" in pull.receipt.blind_sha256:
                blind = unchanged_blind(pull.files, pull.receipt, TASKS[pull.receipt.task])
                assert blind
                check_instructions(pull.stem, "title or description", read_intent(blind), truths)
        verify_extras(pull)
    inputs = [path for pull in pulls for path in pull.sources]
    prompts = job.settings.judge_prompts.glob("*.md") if job.settings.judge_prompts else ()
    written = [path for files in job.pulls for path in (files.scores, findings_of(files.scores))]
    refuse_overwrite(written, [*inputs, *prompts, _cache_of(job), job.settings.calibration])


def _judged(job: JudgeJob, reviews: _Reviews, judge: Judge, calibration: Calibration | None) -> Judged:
    (task, pulls), checked = reviews, job.checked or Checked()
    uncorrected = why_calibration_is_unused(job, calibration, judge, task)
    passed = checked.check or check_judges(job, judge)
    grades = job.grades(task.name)
    grader_check = (checked.grader or check_graders(job, judge)) if grades else None
    result = JUDGE_TASKS[task].judge(judge, pulls, job.settings)
    if grades:
        result = JUDGE_TASKS[task].grade(judge, pulls, result, job.settings.controls, grader_check)
    _write_scores(pulls, result)
    has_bugs = any(score.bug for score in result.scores.values())
    asked = (*RECALL_QUESTIONS, *(BUG_QUESTIONS if has_bugs else ()), *result.more_questions)
    facts = JudgeFacts(
        name=judge.name,
        fingerprint=judge.recall_fingerprint,
        questions={question.name: judge.fingerprint(question) or "" for question in asked},
        baseline=judge.is_built_in,
        check=passed,
        grader=digest([judge.fingerprint(question) for question in GRADE_QUESTIONS]) if grades else None,
        grader_check=grader_check,
        usage=Usage.total([checked.usage, judge.usage]),
    )
    usable = None if uncorrected else calibration
    summary = summarise(task, pulls, result, facts, _corrected(usable, result) if usable else None)
    receipts = [pull.receipt for pull in pulls if pull.receipt]
    summary = with_notices(summary, receipts, result, calibrated=bool(usable))
    summary = summary.adding(*filter(None, [uncorrected]), *judge.notices)
    return Judged(
        summary=summary.replace(**dict(Spending.total([checked.spent, judge.spent]))),
        receipts=tuple(receipt.replace(persona=None, system=None, own_prompt=None) for receipt in receipts),
        decoys=result.decoys,
        exchanges=tuple(shown_exchanges(pulls, summary.gateway)),
        calibration_sha256=text_digest(calibration.model_dump_json()) if calibration else None,
    )


def _write_scores(pulls: Sequence[VerifiedPull[CommentUnderTest]], result: TaskResult) -> None:
    without_persona = result.measured.no_persona
    for pull in pulls:
        scores = (
            result.scores[item].replace(no_persona_match=without_persona.get(item)) for item in pull.items
        )
        write_jsonl(pull.files.scores, scores)
        if result.revisions:
            write_jsonl(findings_of(pull.files.scores), result.revisions(pull.stem))


def _calibration(job: JudgeJob) -> Calibration | None:
    return read_json(job.settings.calibration, Calibration) if job.settings.calibration else None


def _corrected(calibration: Calibration, result: TaskResult) -> Corrected | None:
    from evalkit.persona.judge.calibration import correct  # it brings numpy

    return correct(calibration, list(result.scores.values()))


def why_calibration_is_unused(
    job: JudgeJob, calibration: Calibration | None, judge: Judge, task: Task | None = None
) -> Notice | None:
    """Say why a calibration cannot be used, if it cannot. One that measured another judge is refused."""
    if not calibration:
        return None
    if measured := calibration.questions.get(MATCH.name):
        fits = measured == judge.fingerprint(MATCH)
    else:
        fits = calibration.fingerprint == judge.recall_fingerprint
    if not fits and upgrade.may_be_of_earlier_rules(calibration) and calibration.judge == judge.name:
        return Stage.JUDGE.warning(
            "calibrate_again",
            f"The calibration measured {judge.name} under other rules, so it corrects nothing. "
            f"Calibrate again: {_CALIBRATE}",
        )
    if not fits:
        raise EvalkitError(
            f"{job.settings.calibration} measures another judge ({calibration.judge}, or another version, "
            f"prompt or --review-chars). Calibrate {judge.name} with: {_CALIBRATE}"
        )
    if task and task.has_findings:
        return Stage.JUDGE.note(
            "calibration_not_for_findings",
            "There is no corrected recall: a calibration holds for one verdict on a comment, not several.",
        )
    return None
