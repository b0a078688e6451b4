"""A model's identity is taken once, from its files. An answer is kept only if they are still the same."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from evalkit.errors import IntegrityError

UNFOLLOWED = frozenset(("__pycache__", ".git"))  # in a mounted folder

_States = dict[str, tuple[int, int, int]]


class FileWatch:
    """Make it before the identity is taken, so that no edit falls between the two."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._roots = [str(path.absolute()) for path in paths]
        self._first = self._states()

    def changed(self) -> list[Path]:
        """The files that were edited, added or removed since."""
        return sorted({Path(path) for path, _ in self._states().items() ^ self._first.items()})

    def require_unchanged(self) -> None:
        if changed := self.changed():
            raise IntegrityError(
                f"{changed[0]} changed during the run, so the answers would be those of two models. "
                "No answer from after the change is kept. Finish editing, then run the same command again."
            )

    def _states(self) -> _States:
        return {
            path: (status.st_size, status.st_mtime_ns, status.st_ino)
            for root in self._roots
            for path, status in _files(root)
        }


def _files(root: str) -> Iterator[tuple[str, os.stat_result]]:
    """This runs after every call, where pathlib would take several times as long."""
    with suppress(OSError, ValueError):  # what has gone shows by its absence
        if not os.path.isdir(root):  # noqa: PTH112
            yield root, os.stat(root)  # noqa: PTH116
            return
        with os.scandir(root) as entries:
            for entry in entries:
                if entry.name in UNFOLLOWED:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield from _files(entry.path)
                else:
                    yield entry.path, entry.stat(follow_symlinks=False)
