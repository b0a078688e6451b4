"""Reading text files as people save them, and writing files atomically and never over an input."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os.path import realpath
from pathlib import Path
from typing import TextIO

from evalkit import limits
from evalkit.errors import EvalkitError, UsageError

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)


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
    """Return a file's text. One that is too large or not UTF-8 raises `error`."""
    with open_text(path, limit=limit, error=error) as file:
        text = file.read(-1 if limit == limits.OWN_BYTES else limit + 1)  # a pipe has no size to check
    if len(text) > limit:
        raise error(too_large(path, limit))
    if "\0" in text:
        raise error(f"{path} is not UTF-8 text (it holds NUL bytes). Save it as UTF-8.")
    return text


def read_markdown(path: Path) -> tuple[str, str]:
    """Return a Markdown file's front matter and its body.

    The front matter keeps its opening line, so that YAML's line numbers are those of the file.
    """
    text = read_text(path, limit=limits.SMALL_FILE_BYTES)
    opening = _OPENING.match(text)
    if not opening:
        return "", text
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise EvalkitError(f"{path}: the front matter never ends. Close it with a line of ---.")
    return text[: closing.start()], text[closing.end() :]


def too_large(path: Path | str, limit: int) -> str:
    """Return the message for a file that is over `limit` bytes."""
    return f"{path} is over the limit of {limit // limits.MIB} MiB. Split or shorten it."


def is_irregular(path: Path) -> bool:
    """Return whether `path` exists and is not a regular file that may be replaced.

    /dev/stdout passes for a regular file while it is redirected to one, and root could replace it.
    """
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
    """Write `text` to `path` atomically."""
    with replacing(path) as file:
        file.write(text)


def refuse_overwrite(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Raise a UsageError if an output is also an input, even through a hard or symbolic link."""
    taken = {_identity(path): path for path in inputs if path}
    for output in outputs:
        if source := taken.get(_identity(output)):
            raise UsageError(
                f"{output} would overwrite the input {source}. Name another file for the output."
            )
        require_file_name(output)


def require_file_name(output: Path) -> None:
    """Refuse an output that is a folder or a device, since locks and caches go beside an output."""
    if is_irregular(output):
        what = "a folder" if output.is_dir() else "not a regular file"
        raise UsageError(f"{output} is {what}. Name a file for the output.")


def _identity(path: Path) -> object:
    if not path.exists():
        return realpath(path)  # Path.resolve raises on a loop of links
    status = path.stat()
    return status.st_dev, status.st_ino
