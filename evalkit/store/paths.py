"""An output must never take the place of an input."""

from collections.abc import Iterable
from pathlib import Path

from evalkit.errors import UsageError


def refuse_overwrite(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Links of both kinds count as the same file."""
    taken = {_identity(path): path for path in inputs if path}
    for output in outputs:
        if source := taken.get(_identity(output)):
            raise UsageError(
                f"{output} would overwrite the input {source}. Name another file for the output."
            )
        if output.is_dir():
            raise UsageError(f"{output} is a folder. Name a file for the output.")


def _identity(path: Path) -> object:
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino
