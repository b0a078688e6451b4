"""Check the frozen reviews, judge them against the truth, and write the scores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.models.usage import Spending, Usage
from evalkit.persona.judge.agents import shown_exchanges, verify_extras
from evalkit.persona.judge.check import check_judge
from evalkit.persona.judge.hunks.task import judge_hunks
from evalkit.persona.judge.hunks.verify import verify_hunks
from evalkit.persona.judge.kinds import open_judges, preflight_judge
from evalkit.persona.judge.panel import Panel
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.result_warnings import with_caveats
from evalkit.persona.judge.scoring import Found, Terms, summarise
from evalkit.persona.judge.verify import FilesToJudge, VerifiedPull, receipt_for
from evalkit.persona.judge.whole.task import judge_whole
from evalkit.persona.judge.whole.verify import verify_findings
from evalkit.persona.records.calibration import Calibration
from evalkit.persona.records.jobs import Checked, JudgeJob, JudgeJobs, Ready
from evalkit.persona.records.layout import findings_of, judge_cache_of
from evalkit.persona.records.leaks import check_instructions
from evalkit.persona.records.results import JudgeCheck, Judged, JudgeFacts
from evalkit.store.digests import text_digest
from evalkit.store.files import refuse_overwrite
from evalkit.store.records import read_json, write_jsonl


def ready(job: JudgeJob) -> Ready:
    """The judge's turn may be hours away, and a misspelt path should not wait for it. It makes no call."""
    _calibration(job)
    for choice in job.choices:
        preflight_judge(choice)
    return Ready()


def check(job: JudgeJob) -> Checked:
    """All that can refuse a judge, before a review is paid for. It reads no truth."""
    calibration = _calibration(job)
    with open_judges(job, None, calibration) as judge:
        if calibration:
            _calibration_caveats(job, calibration, judge)
        return Checked(check=_passed(job, judge), usage=judge.usage, spent=judge.spent, paid=judge.paid)


def _passed(job: JudgeJob, judge: Judge) -> JudgeCheck | None:
    """Each of a panel must pass by itself. The result is the weakest's."""
    members = judge.members.values() if isinstance(judge, Panel) else [judge]
    checks = [
        check_judge(one) for one, choice in zip(members, job.choices, strict=True) if job.checks(choice)
    ]
    return min(checks, key=lambda check: check.right, default=None)


def admitted(job: JudgeJob) -> tuple[Sequence[VerifiedPull[FilesToJudge]], Callable[[Judge, Terms], Found]]:
    """The PRs, and how to judge them. Their receipts tell the task."""
    receipts = {files: receipt_for(files) for files in job.pulls}
    if whole := {files: receipt for files, receipt in receipts.items() if receipt and receipt.budget}:
        if odd := next((files for files in job.pulls if files not in whole), None):
            raise IntegrityError(f"{odd.reviews} has no receipt of the whole-PR task. Run the review again.")
        diffs = [verify_findings(files, receipt, len(whole)) for files, receipt in whole.items()]
        return diffs, lambda judge, terms: judge_whole(judge, diffs, terms)
    hunks = [verify_hunks(files, receipt, job.clean) for files, receipt in receipts.items()]
    return hunks, lambda judge, terms: judge_hunks(judge, hunks, terms)


def run(job: JudgeJob) -> Judged:
    (judged,) = run_each(JudgeJobs(jobs=(job,)))
    return judged


def run_each(job: JudgeJobs) -> Iterator[Judged]:
    """The judge is opened once the first run is admitted."""
    with ExitStack() as stack:
        judge = None
        for one in job.jobs:
            pulls, judge_task = admitted(one)
            cache, calibration = one.cache or judge_cache_of(one.pulls[0].scores), _calibration(one)
            _require_sound(one, pulls, cache)
            judge = judge or stack.enter_context(open_judges(one, cache, calibration))
            judged = _judged(one, pulls, judge_task, judge.anew(), calibration)
            yield judged.replace(spent=judge.spent, paid=judge.paid)


def _require_sound(job: JudgeJob, pulls: Sequence[VerifiedPull[FilesToJudge]], cache: Path) -> None:
    for pull in pulls:
        if pull.receipt:
            stem, truths = pull.items[0].stem, [item.truth for item in pull.items]
            check_instructions(stem, "system prompt", pull.receipt.system, truths)
            check_instructions(stem, "review prompt", pull.receipt.own_prompt, truths)
        verify_extras(pull)
    inputs = [path for pull in pulls for path in pull.sources]
    prompts = job.judge.prompts.glob("*.md") if job.judge.prompts else ()
    written = [path for files in job.pulls for path in (files.scores, findings_of(files.scores))]
    refuse_overwrite(written, [*inputs, *prompts, cache, job.calibration])


def _judged(
    job: JudgeJob,
    pulls: Sequence[VerifiedPull[FilesToJudge]],
    judge_task: Callable[[Judge, Terms], Found],
    judge: Judge,
    calibration: Calibration | None,
) -> Judged:
    baseline = all(choice.model.kind == "overlap" for choice in job.choices)
    checked = job.checked or Checked(check=None, usage=Usage(), spent=Spending())
    warnings, notes = _calibration_caveats(job, calibration, judge) if calibration else ([], [])
    passed = checked.check or _passed(job, judge)
    found = judge_task(judge, Terms(job.controls, baseline, job.judge.review_chars))
    facts = JudgeFacts(
        name=judge.name,
        fingerprint=judge.fingerprint,
        first_fingerprint=judge.first_fingerprint,
        baseline=baseline,
        check=passed,
        usage=Usage.total([checked.usage, judge.usage]),
    )
    scores = dict(found.scores)
    for item, outcome in found.measured.no_persona.items():
        scores[item] = scores[item].replace(no_persona_match=outcome)
    for pull in pulls:
        write_jsonl(pull.files.scores, (scores[item] for item in pull.items))
        if found.revisions:
            write_jsonl(findings_of(pull.files.scores), found.revisions(pull.items[0].stem))

    corrected, fits = None, bool(calibration and calibration.fingerprint == judge.fingerprint)
    if calibration and any(score.place for score in scores.values()):
        fits = False
        notes.append(
            "There is no corrected recall: a calibration holds for one verdict on a comment, not several."
        )
    elif calibration and fits:
        from evalkit.persona.judge.calibration import correct  # it brings numpy

        corrected = correct(calibration, list(scores.values()))
    receipts = [pull.receipt for pull in pulls if pull.receipt]
    summary = with_caveats(summarise(pulls, found, facts, corrected), receipts, found, calibrated=fits)
    added = {
        **dict(Spending.total([checked.spent, judge.spent])),
        "warnings": (*summary.warnings, *warnings, *judge.warnings),
        "notes": (*summary.notes, *notes),
    }
    no_instructions = dict.fromkeys(("persona", "system", "own_prompt"))
    return Judged(
        summary=summary.replace(**added),
        receipts=tuple(receipt.replace(**no_instructions) for receipt in receipts),
        decoys=found.decoys,
        exchanges=tuple(shown_exchanges(pulls, summary.gateway)),
        calibration_sha256=text_digest(calibration.model_dump_json()) if calibration else None,
    )


def _calibration(job: JudgeJob) -> Calibration | None:
    return read_json(job.calibration, Calibration) if job.calibration else None


def _calibration_caveats(
    job: JudgeJob, calibration: Calibration, judge: Judge
) -> tuple[list[str], list[str]]:
    """Warnings and notes. One that measured another judge is refused."""
    remedy = "evalkit calibrate LABELS.jsonl --out FILE"
    if calibration.fingerprint not in (judge.fingerprint, judge.first_fingerprint):
        raise EvalkitError(
            f"{job.calibration} measures another judge ({calibration.judge}, or another version, prompt or "
            f"--review-chars). Calibrate {judge.name} with: {remedy}"
        )
    if calibration.fingerprint != judge.fingerprint:
        return [
            f"The calibration measured an earlier overlap, so it corrects nothing. Make it again: {remedy}"
        ], []
    if judge.fingerprint == judge.first_fingerprint and not job.judge.prompts:
        return [], [f"The judge has the earlier prompts that the calibration measured. For today's: {remedy}"]
    return [], []
