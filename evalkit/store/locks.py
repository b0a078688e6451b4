"""File locks, so that a folder or a file has one writer at a time. A lock ends with its process."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.store.files import require_file_name

FOLDER_LOCK = ".evalkit.lock"  # it stays, and so marks every folder that a run wrote


@contextmanager
def waiting_lock(path: Path) -> Iterator[None]:
    """Hold the lock file at `path` within the block, first waiting for whoever has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def folder_lock(folder: Path, *, whole_run: bool) -> Iterator[None]:
    """Hold the lock of an output folder, or refuse if another command has it.

    A whole run also locks the folder itself, which keeps single steps from writing into it.
    """
    _make_folder(folder)
    with ExitStack() as stack:
        _lock_or_refuse(stack.enter_context((folder / FOLDER_LOCK).open("a")).fileno(), fcntl.LOCK_EX, folder)
        if whole_run:
            _lock_if_present(stack, folder, fcntl.LOCK_EX, folder)
        yield


@contextmanager
def file_lock(output: Path) -> Iterator[None]:
    """Hold the lock of an output file.

    A file that another command is writing, or that lies among a live run's files, is refused.
    """
    require_file_name(output)
    with ExitStack() as stack:
        for folder in Path(os.path.realpath(output)).parents[:2]:
            _lock_if_present(stack, folder, fcntl.LOCK_SH, folder)
            with ExitStack() as briefly:
                _lock_if_present(briefly, folder / FOLDER_LOCK, fcntl.LOCK_SH, folder)
        _make_folder(output.parent)
        lock = stack.enter_context(output.with_name(f".{output.name}.lock").open("a"))
        _lock_or_refuse(lock.fileno(), fcntl.LOCK_EX, output)
        yield


def _make_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise EvalkitError(f"{folder} is a file, not a folder. Name another place for the output.")
    folder.mkdir(parents=True, exist_ok=True)


def _lock_if_present(stack: ExitStack, path: Path, mode: int, output: Path) -> None:
    with suppress(OSError):  # it is absent, or a folder on NFS, which takes no such lock
        descriptor = os.open(path, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        _lock_or_refuse(descriptor, mode, output)


def _lock_or_refuse(descriptor: int, mode: int, output: Path) -> None:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        raise EvalkitError(
            f"another evalkit run is using {output}. Wait for it to end, or write somewhere else."
        ) from None
