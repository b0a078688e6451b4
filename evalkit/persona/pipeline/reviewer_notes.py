"""Notes on the reviewers that were measured on this machine, so that `review-diff` can run them again.

A run's folder may come from anyone, and so may an entry of the history, since `evalkit judge` adds the run
that it rescores. A note is written only once a reviewer has run here, so it shows that the user chose it.
"""

from contextlib import suppress
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.persona.pipeline.job_builder import instructions_of
from evalkit.persona.records.jobs import Instructions, ReviewJob
from evalkit.persona.settings import JudgeSettings
from evalkit.store import home
from evalkit.store.digests import digest
from evalkit.store.records import Record, Version1, read_json, write_json
from evalkit.store.stored_settings import StoredSettings


class ReviewerNote(Record):
    """What it takes to run a reviewer again, besides its run's settings."""

    version: Version1 = 1
    folder: Path  # where its relative paths start
    instructions: Instructions


def note_reviewer(settings: StoredSettings, job: ReviewJob, folder: Path) -> None:
    """Note that the reviewer of these settings has run here, started from `folder`."""
    with suppress(EvalkitError, OSError):  # without the note, the user only has to name the reviewer again
        write_json(_path(settings), ReviewerNote(folder=folder.absolute(), instructions=instructions_of(job)))


def read_note(settings: StoredSettings) -> ReviewerNote | None:
    """Return the note on the reviewer of these settings, or None if it has never run here."""
    return read_json(path, ReviewerNote) if (path := _path(settings)).is_file() else None


def _path(settings: StoredSettings) -> Path:
    # Rescoring changes the judge's settings or the labels, and a later release may add settings that are off.
    of_judge = {*JudgeSettings.declarations(), "labels"}
    chosen = {name: value for name, value in settings.items() if value and name not in of_judge}
    return home.reviewers() / f"{digest(chosen)}.json"
