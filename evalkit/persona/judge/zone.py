"""Check the frozen reviews, judge them against the truth, and write the scores."""

from evalkit.models.roles import open_judge, preflight
from evalkit.persona.formats.calibration import Calibration
from evalkit.persona.formats.jobs import JudgeJob, Ready
from evalkit.persona.formats.results import Judged, JudgeFacts
from evalkit.persona.judge.caveats import with_caveats
from evalkit.persona.judge.check import check_judge
from evalkit.persona.judge.controls import measure
from evalkit.persona.judge.evidence import admit
from evalkit.persona.judge.kinds import open_persona_judge
from evalkit.persona.judge.prompts import read_prompts
from evalkit.persona.judge.scoring import score
from evalkit.persona.judge.summary import summarise
from evalkit.store.answer_files import CACHE_SUFFIX
from evalkit.store.digests import text_digest
from evalkit.store.paths import refuse_overwrite
from evalkit.store.records import read_json, write_jsonl


def ready(job: JudgeJob) -> Ready:
    """The judge's turn may be hours away, and a misspelt path should not wait for it. It reads no truth."""
    if job.calibration:
        read_json(job.calibration, Calibration)
    if job.judge.model.kind != "overlap":
        read_prompts(job.judge)
        preflight(job.judge.model, open_judge, job.judge.settings)
    return Ready()


def run(job: JudgeJob) -> Judged:
    pulls = [admit(files) for files in job.pulls]
    inputs = [path for pull in pulls for path in pull.sources]
    cache = job.pulls[0].scores.parent / f"judge{CACHE_SUFFIX}"
    prompts = job.judge.prompts.glob("*.md") if job.judge.prompts else ()
    refuse_overwrite([files.scores for files in job.pulls], [*inputs, *prompts, cache, job.calibration])
    calibration = read_json(job.calibration, Calibration) if job.calibration else None

    with open_persona_judge(job.judge, cache) as judge:
        if job.calibration and calibration:
            from evalkit.persona.judge.calibration import correct, require_same_judge  # these bring numpy

            require_same_judge(calibration, job.calibration, judge)
        check = check_judge(judge) if job.checks_judge else None
        scores = score(judge, [item for pull in pulls for item in pull.items])
        measured = measure(judge, scores, [decoy for pull in pulls for decoy in pull.decoys], job.controls)
        facts = JudgeFacts(
            name=judge.name,
            fingerprint=judge.fingerprint,
            baseline=job.judge.model.kind == "overlap",
            check=check,
            usage=judge.usage,
        )

    for item, outcome in measured.no_persona.items():
        scores[item] = scores[item].model_copy(update={"no_persona_match": outcome})
    for pull in pulls:
        write_jsonl(pull.files.scores, (scores[item] for item in pull.items))

    corrected = correct(calibration, list(scores.values())) if calibration else None
    summary = summarise(pulls, scores, measured, facts, corrected, job.judge.review_chars)
    receipts = [pull.receipt for pull in pulls if pull.receipt]
    summary = with_caveats(summary, receipts, calibrated=calibration is not None)
    return Judged(
        summary=summary.model_copy(
            update={**dict(judge.spent), "warnings": (*summary.warnings, *judge.warnings)}
        ),
        receipts=tuple(receipt.model_copy(update={"persona": None}) for receipt in receipts),
        calibration_sha256=text_digest(calibration.model_dump_json()) if calibration else None,
    )
