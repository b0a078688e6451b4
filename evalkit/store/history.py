"""Every run's record, kept in the cache, so that it outlives the next run in its folder."""

import shutil
from pathlib import Path

from pydantic import BaseModel

from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.store import home
from evalkit.store.records import R, read_json, write_json
from evalkit.store.run_folder import RunFolder

_ENTRY = "entry.json"
_SHORTEST_ID = 4


def remember(run: str, record: BaseModel, entry: BaseModel | None, supersedes: str | None) -> str | None:
    """Add a run to the history, and remove the one that it `supersedes`.

    `entry` is the summary that a listing shows. If the history cannot be written, a warning is returned.
    """
    folder = home.history() / run
    try:
        write_json(RunFolder(folder).record, record)
        if entry:
            write_json(folder / _ENTRY, entry)
    except (EvalkitError, OSError) as cause:
        return (
            f"This run is not in the history: {home.history()} cannot be written "
            f"({cause.strerror if isinstance(cause, OSError) else cause}). "
            "Make room there, or set EVALKIT_CACHE to another folder."
        )
    if supersedes:
        shutil.rmtree(home.history() / supersedes, ignore_errors=True)
    return None


def read_entries(kind: type[R]) -> list[R]:
    """Return the summary of every run in the history. One that cannot be read is left out, with a warning."""
    found = []
    for folder in _folders():
        try:
            found += [read_json(path, kind, own=True) for path in folder.glob(_ENTRY)]
        except (EvalkitError, OSError) as cause:
            log.warning(f"a run is left out of the history: {cause}")
    return found


def _folders() -> list[Path]:
    try:
        return sorted(home.history().iterdir())
    except OSError:
        return []


def find_run(name: str) -> Path:
    """Return the folder of a finished run, named by its path, its run.json, or the start of its id."""
    path = Path(name)
    if path == RunFolder(path.parent).record and path.parent.is_dir():
        path = path.parent
    # A run that failed in the folder `b` must not pass for an older one whose id starts with b.
    if path.is_dir():
        RunFolder(path).require_finished()
        if RunFolder(path).record.is_file():
            return path
        raise EvalkitError(
            f"{path} holds no finished run (no run.json). Run the evaluation with --outdir {path}."
        )
    known = [
        folder.name
        for folder in _folders()
        if len(name) >= _SHORTEST_ID and folder.name.startswith(name) and RunFolder(folder).record.is_file()
    ]
    if len(known) == 1:
        return home.history() / known[0]
    if known:
        raise EvalkitError(
            f"{name} starts several runs in the history: {', '.join(known)}. Give more of the id."
        )
    raise EvalkitError(f"{name} is neither a run folder nor a run in the history. See: evalkit history")
