"""An output must never take the place of an input."""

from collections.abc import Iterable
from os.path import realpath
from pathlib import Path

from evalkit.errors import UsageError
from evalkit.store.files import is_irregular


def refuse_overwrite(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Links of both kinds count as the same file."""
    taken = {_identity(path): path for path in inputs if path}
    for output in outputs:
        if source := taken.get(_identity(output)):
            raise UsageError(
                f"{output} would overwrite the input {source}. Name another file for the output."
            )
        require_file_name(output)


def require_file_name(output: Path) -> None:
    """Locks and caches go beside an output, so a folder or a device is refused before any work."""
    if is_irregular(output):
        what = "a folder" if output.is_dir() else "not a regular file"
        raise UsageError(f"{output} is {what}. Name a file for the output.")


def _identity(path: Path) -> object:
    if not path.exists():
        return realpath(path)  # Path.resolve raises on a loop of links
    status = path.stat()
    return status.st_dev, status.st_ino
