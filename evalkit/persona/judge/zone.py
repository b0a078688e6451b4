"""Check the frozen reviews, judge them against the truth, and write the scores."""

from collections.abc import Callable, Sequence

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.persona.formats.calibration import Calibration
from evalkit.persona.formats.jobs import Checked, JudgeJob, Ready
from evalkit.persona.formats.layout import findings_of, judge_cache_of
from evalkit.persona.formats.leaks import check_instructions
from evalkit.persona.formats.results import Judged, JudgeFacts
from evalkit.persona.judge.admission import Admitted, Target, receipt_for
from evalkit.persona.judge.agents import admit_extras, shown_exchanges
from evalkit.persona.judge.caveats import with_caveats
from evalkit.persona.judge.check import check_judge
from evalkit.persona.judge.hunks.evidence import admit
from evalkit.persona.judge.hunks.task import judge_hunks
from evalkit.persona.judge.kinds import open_persona_judge, preflight_judge
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.summary import Found, Terms, summarise
from evalkit.persona.judge.whole.evidence import admit_whole
from evalkit.persona.judge.whole.task import judge_whole
from evalkit.runs.usage import Spent, Usage
from evalkit.store.digests import text_digest
from evalkit.store.paths import refuse_overwrite
from evalkit.store.records import read_json, write_jsonl


def ready(job: JudgeJob) -> Ready:
    """The judge's turn may be hours away, and a misspelt path should not wait for it. It makes no call."""
    _calibration(job)
    preflight_judge(job.judge)
    return Ready()


def check(job: JudgeJob) -> Checked:
    """All that can refuse a judge, before a review is paid for. It reads no truth."""
    calibration = _calibration(job)
    with open_persona_judge(job.judge, None, calibration) as judge:
        if calibration:
            _calibration_caveats(job, calibration, judge)
        passed = check_judge(judge) if job.checks_judge else None
        return Checked(check=passed, usage=judge.usage, spent=judge.spent, paid=judge.paid)


def admitted(job: JudgeJob) -> tuple[Sequence[Admitted[Target]], Callable[[Judge, Terms], Found]]:
    """The PRs, and how to judge them. Their receipts tell the task."""
    receipts = {files: receipt_for(files) for files in job.pulls}
    if whole := {files: receipt for files, receipt in receipts.items() if receipt and receipt.budget}:
        if odd := next((files for files in job.pulls if files not in whole), None):
            raise IntegrityError(f"{odd.reviews} has no receipt of the whole-PR task. Run the review again.")
        diffs = [admit_whole(files, receipt, len(whole)) for files, receipt in whole.items()]
        return diffs, lambda judge, terms: judge_whole(judge, diffs, terms)
    hunks = [admit(files, receipt, job.clean) for files, receipt in receipts.items()]
    return hunks, lambda judge, terms: judge_hunks(judge, hunks, terms)


def run(job: JudgeJob) -> Judged:
    pulls, judge_task = admitted(job)
    for pull in pulls:
        system, truths = pull.receipt.system if pull.receipt else None, [item.truth for item in pull.items]
        check_instructions(pull.items[0].stem, "system prompt", system, truths)
        admit_extras(pull)
    inputs = [path for pull in pulls for path in pull.sources]
    cache = judge_cache_of(job.pulls[0].scores)
    prompts = job.judge.prompts.glob("*.md") if job.judge.prompts else ()
    written = [path for files in job.pulls for path in (files.scores, findings_of(files.scores))]
    refuse_overwrite(written, [*inputs, *prompts, cache, job.calibration])
    calibration, baseline = _calibration(job), job.judge.model.kind == "overlap"
    checked = job.checked or Checked(check=None, usage=Usage(), spent=Spent())

    with open_persona_judge(job.judge, cache, calibration) as judge:
        warnings, notes = _calibration_caveats(job, calibration, judge) if calibration else ([], [])
        passed = checked.check or (check_judge(judge) if job.checks_judge else None)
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
        scores[item] = scores[item].model_copy(update={"no_persona_match": outcome})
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
        **dict(Spent.total([checked.spent, judge.spent])),
        "warnings": (*summary.warnings, *warnings, *judge.warnings),
        "notes": (*summary.notes, *notes),
    }
    return Judged(
        summary=summary.model_copy(update=added),
        receipts=tuple(receipt.model_copy(update={"persona": None, "system": None}) for receipt in receipts),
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
