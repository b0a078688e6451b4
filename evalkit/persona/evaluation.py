"""The persona eval from end to end: prep, review and judge, each in a process of its own."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from evalkit import __version__
from evalkit.logs import log
from evalkit.models.opening import open_judge
from evalkit.models.preflight import preflight
from evalkit.models.spec import same_model
from evalkit.persona import environment, history
from evalkit.persona.jobs import (
    JudgeFiles,
    JudgeJob,
    Prepared,
    PrepJob,
    Reviewed,
    ReviewFiles,
    ReviewJob,
)
from evalkit.persona.judge.prompts import read_prompts
from evalkit.persona.layout import RunFolder
from evalkit.persona.persona_file import read_persona
from evalkit.persona.results import SELF_JUDGED, Judged, PersonaVersion, RunRecord, Score
from evalkit.persona.zone_process import run_zone
from evalkit.store.digests import digest, text_digest
from evalkit.store.records import iter_jsonl, read_json, write_json


@dataclass(frozen=True)
class Evaluation:
    """The review's and the judge's jobs name no PRs yet: prep finds them."""

    prep: PrepJob
    review: ReviewJob
    judge: JudgeJob
    notes: tuple[str, ...] = ()

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.prep.outdir)

    @property
    def self_judged(self) -> bool:
        return same_model(self.review.model, self.judge.judge.model)


def prepare(evaluation: Evaluation) -> tuple[Prepared, ReviewJob, JudgeJob]:
    if evaluation.self_judged:
        log.warning(SELF_JUDGED)
    prepared = run_zone("prep", evaluation.prep, Prepared, environment.for_prep())
    folder, stems = evaluation.folder, [pull.stem for pull in prepared.pulls]
    settings = evaluation.review.settings
    sandbox = settings.sandbox.model_copy(update={"protected": folder.private})
    review = {
        "pulls": tuple(ReviewFiles(hunks=folder.hunks(stem), reviews=folder.reviews(stem)) for stem in stems),
        "persona": prepared.persona,
        "settings": settings.model_copy(update={"sandbox": sandbox}),
    }
    judge = {
        "pulls": tuple(
            JudgeFiles(reviews=folder.reviews(stem), truth=folder.truth(stem), scores=folder.scores(stem))
            for stem in stems
        )
    }
    return prepared, evaluation.review.model_copy(update=review), evaluation.judge.model_copy(update=judge)


def evaluate(evaluation: Evaluation) -> RunRecord:
    """The caller holds the lock on the run's folder."""
    _check_judge_setup(evaluation.judge)
    prepared, review, judge = prepare(evaluation)
    persona = _persona_version(evaluation.prep.persona, prepared.persona)
    run_zone("review", review, Reviewed, environment.for_review(review.model, judge.judge.model))

    # These speak of the reviews just replaced. Should the judge fail, they must not pass for its result.
    for stale in (
        evaluation.folder.record,
        evaluation.folder.report,
        *(files.scores for files in judge.pulls),
    ):
        stale.unlink(missing_ok=True)
    judged = run_zone("judge", judge, Judged, environment.for_judge(judge.judge.model))

    scores = tuple(score for files in judge.pulls for score in iter_jsonl(files.scores, Score))
    return _record(evaluation, prepared, persona, judged, scores)


def _check_judge_setup(job: JudgeJob) -> None:
    """The judge's turn may be hours away, and a misspelt path should not wait for it."""
    if job.calibration:
        from evalkit.persona.judge.calibration import Calibration  # brings scipy, which is slow to import

        read_json(job.calibration, Calibration)
    if job.judge.model.kind != "overlap":
        read_prompts(job.judge)
        preflight(job.judge.model, open_judge, job.judge.settings)


def _persona_version(original: Path | None, scrubbed: Path | None) -> PersonaVersion | None:
    if not (original and scrubbed):
        return None
    sha256 = text_digest(read_persona(original).text)
    return PersonaVersion(name=original.name, sha256=sha256, text=read_persona(scrubbed).text)


def _record(
    evaluation: Evaluation,
    prepared: Prepared,
    persona: PersonaVersion | None,
    judged: Judged,
    scores: tuple[Score, ...],
) -> RunRecord:
    summary = judged.summary
    # The same run again keeps its id, and a finished run takes the place of its unfinished tries.
    setup = digest(
        [
            (receipt.blind_sha256, receipt.model.fingerprint, receipt.prompt_sha256)
            for receipt in judged.receipts
        ],
        [prepared.repo, prepared.reviewer.lower(), persona and persona.sha256, summary.judge.fingerprint],
        summary.controls.level,
    )
    outcome = [receipt.reviews_sha256 for receipt in judged.receipts], [score.status for score in scores]
    unfinished, finished = setup[:8], digest(setup, outcome)[:8]
    run_id = unfinished if summary.failed_calls else finished

    earlier = history.on_pulls(
        history.entries(), prepared.repo, prepared.reviewer, (pull.pr for pull in prepared.pulls)
    )
    versions = len(history.persona_versions(earlier) | ({persona.sha256} if persona else set()))
    notes = [*evaluation.notes, *summary.notes]
    notes += [f"{reason} It is left out." for reason in prepared.skipped.values()]
    if versions > 1:
        notes.append(f"{versions} persona versions have been scored on these PRs. Tuning on them overfits.")
    warnings = [*summary.warnings, *([SELF_JUDGED] if evaluation.self_judged else [])]
    added = {
        "run": run_id,
        "replies_left_out": sum(pull.replies for pull in prepared.pulls),
        "persona_versions": versions,
        "notes": tuple(notes),
        "warnings": tuple(dict.fromkeys(warnings)),
    }
    record = RunRecord(
        id=run_id,
        created=next((entry.created for entry in earlier if entry.run == run_id), _now()),
        evalkit=__version__,
        repo=prepared.repo,
        reviewer=prepared.reviewer,
        persona=persona,
        summary=summary.model_copy(update=added),
        receipts=judged.receipts,
        scores=scores,
    )
    write_json(evaluation.folder.record, record)
    history.remember(record, supersedes=None if summary.failed_calls else unfinished)
    return record


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
