"""Reading text as people save it, and writing it so that no reader sees half a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from evalkit import limits
from evalkit.errors import EvalkitError


@contextmanager
def open_text(
    path: Path, *, limit: int = limits.FILE_BYTES, error: type[EvalkitError] = EvalkitError
) -> Iterator[TextIO]:
    """Open UTF-8 text, with or without a BOM and with any line ends. Bad content raises `error`."""
    try:
        if path.stat().st_size > limit:
            raise error(too_large(path, limit))
        file = path.open(encoding="utf-8-sig")
    except OSError as cause:
        raise EvalkitError(f"cannot read {path}: {cause.strerror}. Check the path.") from cause
    with file:
        try:
            yield file
        except UnicodeDecodeError as cause:
            raise error(f"{path} is not UTF-8 text ({cause.reason}). Save it as UTF-8.") from cause


def read_text(path: Path, *, limit: int = limits.FILE_BYTES, error: type[EvalkitError] = EvalkitError) -> str:
    with open_text(path, limit=limit, error=error) as file:
        text = file.read(-1 if limit == limits.OWN_BYTES else limit + 1)  # a pipe has no size to check
    if len(text) > limit:
        raise error(too_large(path, limit))
    if "\0" in text:
        raise error(f"{path} is not UTF-8 text (it holds NUL bytes). Save it as UTF-8.")
    return text


def too_large(path: Path | str, limit: int) -> str:
    return f"{path} is over the limit of {limit // limits.MIB} MiB. Split or shorten it."


def is_irregular(path: Path) -> bool:
    """/dev/stdout passes for a regular file while it is redirected to one, and root could replace it."""
    return path.exists() and (not path.is_file() or path.parent == Path("/dev"))


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write a file that takes the place of `path` only once it is whole."""
    if is_irregular(path):
        raise EvalkitError(f"cannot write {path}: it is not a regular file. Name another path.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as cause:
        raise OSError(cause.errno, cause.strerror, str(path)) from cause
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)
