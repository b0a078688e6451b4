"""Folders for files that do not outlive a run."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evalkit.errors import NO_ROOM, EvalkitError
from evalkit.store import home


@contextmanager
def explain_full_disk(folder: Path | str | None = None) -> Iterator[None]:
    """Turn a full disk into a message, for writes within a temporary folder.

    The system's own error for a failed write names no file.
    """
    try:
        yield
    except OSError as cause:
        if cause.errno not in NO_ROOM:
            raise
        staged = folder and Path(folder).is_relative_to(home.staging())
        full, variable = (home.staging(), "EVALKIT_CACHE") if staged else (tempfile.gettempdir(), "TMPDIR")
        raise EvalkitError(
            f"the temporary folder {full} is full ({cause.strerror}). Make room there, or set {variable} to "
            "another folder, and run the same command again."
        ) from cause


@contextmanager
def locked_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """Yield a private temporary folder, which stays locked while this process lives.

    Folders that this user's killed runs left are removed first.
    """
    parent = parent or Path(tempfile.gettempdir())
    for old in parent.glob(f"{prefix}*/lock"):
        with suppress(OSError):
            if old.parent.lstat().st_uid == os.getuid() and not is_locked(old.parent):
                shutil.rmtree(old.parent)
    with ExitStack() as stack:
        with explain_full_disk(parent):
            made = tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(made))
            # Named only once it is locked, or another run could take the folder for a dead one's.
            fcntl.flock(stack.enter_context((folder / "new").open("w")), fcntl.LOCK_EX)
            (folder / "new").rename(folder / "lock")
        yield folder


def is_locked(folder: Path) -> bool:
    """Return whether a live process holds the lock of a `locked_folder`."""
    try:
        with (folder / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False
