"""File locks. The kernel lets go of them when their process ends, however it ends."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.store.paths import require_file_name


@contextmanager
def waiting_lock(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def sole_writer(output: Path, *, folder: bool) -> Iterator[None]:
    """Refuse a second run that would write the same folder or file."""
    if not folder:
        require_file_name(output)
    lock = output / ".evalkit.lock" if folder else output.with_name(f".{output.name}.lock")
    if lock.parent.exists() and not lock.parent.is_dir():
        raise EvalkitError(f"{lock.parent} is a file, not a folder. Name another place for the output.")
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise EvalkitError(
                f"another evalkit run is using {output}. Wait for it to end, or write somewhere else."
            ) from None
        yield
