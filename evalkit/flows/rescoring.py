"""`evalkit judge`: scoring frozen reviews by themselves. No reviewer is needed."""

from collections.abc import Sequence
from pathlib import Path

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.notices import Notice
from evalkit.persona.compare.history import remember_run
from evalkit.persona.judge.verify import receipt_for
from evalkit.persona.pipeline.pipeline import open_pipeline
from evalkit.persona.pipeline.recording import rescored_record
from evalkit.persona.records.jobs import JudgeFiles, JudgeJob
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.receipt import ReviewReceipt
from evalkit.persona.records.results import Judged, RunRecord, Summary
from evalkit.persona.stored_settings import judge_settings
from evalkit.persona.upgrade import read_run
from evalkit.store.locks import file_lock, folder_lock

_HOW_MADE = {"isolation", "model", "blind_sha256", "reviews_sha256", "prompt_sha256", "persona_sha256"}


def judge_pull(files: JudgeFiles, job: JudgeJob, notices: Sequence[Notice] = ()) -> Summary:
    """Score one PR's reviews. That makes no run, so nothing goes into the history."""
    with file_lock(files.scores):
        judged = _judged(job.replace(pulls=(files,)))
    return judged.summary.replace(settings=judge_settings(job, judged)).adding(*notices)


def rescore(root: Path, job: JudgeJob, notices: Sequence[Notice] = ()) -> RunRecord:
    """Score a whole run again. The folder gets the new result, and the history keeps the one before."""
    from evalkit.report.pages import write_report  # jinja2 is slow to import

    folder = PersonaFolder(root)
    folder.require_ours()
    with folder_lock(root, whole_run=True):
        folder.require_finished()
        before = read_run(root)
        pulls = frozen_pulls(folder, before)
        remember_run(before)
        # The answers that meant no comment to this reviewer still do.
        clean = dict.fromkeys([*(before.settings or {}).get("clean", ()), *job.settings.clean])
        job = job.replace(pulls=pulls, settings=job.settings.replace(clean=tuple(clean)))
        record = rescored_record(folder, before, job, _judged(job), notices)
        write_report(root, record)
        if not record.summary.failed_calls:
            folder.mark.end()
    return record


def frozen_pulls(folder: PersonaFolder, record: RunRecord) -> tuple[JudgeFiles, ...]:
    """Return the files of each PR of a run, after checking that the reviews there are still its own."""
    pulls = tuple(JudgeFiles.of(folder, receipt.stem) for receipt in record.receipts)
    if not (pulls and all(files.reviews.exists() for files in pulls)):
        raise EvalkitError(
            f"{folder.root} no longer holds this run's reviews. Run its persona-eval command again."
        )
    for files, receipt in zip(pulls, record.receipts, strict=True):
        _require_same_reviews(files, receipt)
    return pulls


def _judged(job: JudgeJob) -> Judged:
    with open_pipeline(job) as pipeline:
        [judged] = pipeline.judge([job])
    return judged


def _require_same_reviews(files: JudgeFiles, stored: ReviewReceipt) -> None:
    """Reviews written since then, with a sound receipt, would pass under the run's model and isolation."""
    found = receipt_for(files)
    if not found or found.model_dump(include=_HOW_MADE) != stored.model_dump(include=_HOW_MADE):
        raise IntegrityError(
            f"{files.reviews} is not this run's own: its receipt was replaced or removed. "
            "Run the persona-eval command again; finished calls are kept."
        )
