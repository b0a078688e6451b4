"""Judging a stored run's frozen reviews again. No reviewer is needed."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from evalkit import __version__
from evalkit.errors import EvalkitError, IntegrityError
from evalkit.persona.compare.history import enter, read_run, remember_run
from evalkit.persona.judge import zone
from evalkit.persona.judge.verify import receipt_for
from evalkit.persona.pipeline import job_builder
from evalkit.persona.records.jobs import JudgeFiles
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.receipt import ReviewReceipt
from evalkit.persona.records.results import RunRecord
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.stored_settings import judge_settings, known_settings
from evalkit.report.pages import write_report
from evalkit.store.locks import folder_lock
from evalkit.store.records import write_json

_OF_THE_REVIEWS = ("sandbox", "gpu", "memory", "timeout", "context_tokens")
_HOW_MADE = {"isolation", "model", "blind_sha256", "reviews_sha256", "prompt_sha256", "persona_sha256"}


def rescore(root: Path, spec: PersonaSettings, warnings: Sequence[str] = ()) -> RunRecord:
    """The folder gets the new result, and the history keeps the one before."""
    folder = PersonaFolder(root)
    folder.require_ours()
    with folder_lock(root, whole_run=True):
        folder.require_finished()
        before = read_run(root)
        pulls = tuple(JudgeFiles.of(folder, receipt.stem) for receipt in before.receipts)
        if not (pulls and all(files.reviews.exists() for files in pulls)):
            raise EvalkitError(
                f"{root} no longer holds this run's reviews. Run its persona-eval command again."
            )
        for files, receipt in zip(pulls, before.receipts, strict=True):
            _require_same_reviews(files, receipt)
        job = job_builder.judge_job(spec).replace(pulls=pulls)
        remember_run(before)
        judged = zone.run(job)
        settings = {
            name: value
            for name, value in judge_settings(spec, job, judged).items()
            if name not in _OF_THE_REVIEWS
        }
        added = {
            "settings": known_settings(before) | settings,
            "replies_left_out": before.summary.replies_left_out,
            "warnings": (*judged.summary.warnings, *warnings),
            "notes": (
                *judged.summary.notes,
                f"The reviews are those of run {before.id}. Calls and cost are the judge's.",
            ),
        }
        changes = {
            "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "evalkit": __version__,
            "summary": judged.summary.replace(**added),
            "receipts": judged.receipts,
            "decoys": judged.decoys,
            "revisions": job.read_revisions(judged.summary.task),
            "scores": job.read_scores(),
        }
        record = enter(before.replace(**changes).with_repos())
        write_json(folder.record, record)
        write_report(root, record)
    return record


def _require_same_reviews(files: JudgeFiles, stored: ReviewReceipt) -> None:
    """Reviews written since then, with a sound receipt, would pass under the run's model and isolation."""
    found = receipt_for(files)
    if not found or found.model_dump(include=_HOW_MADE) != stored.model_dump(include=_HOW_MADE):
        raise IntegrityError(
            f"{files.reviews} is not this run's own: its receipt was replaced or removed. "
            "Run the persona-eval command again; finished calls are kept."
        )
