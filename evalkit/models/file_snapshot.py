"""Noticing that a model's files changed during a run.

A model's identity is taken once, from its files. An answer is kept only if they are still the same.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from evalkit.errors import IntegrityError

IGNORED_NAMES = frozenset(("__pycache__", ".git"))  # changes to these, within a mounted folder, do not count

_States = dict[str, tuple[int, int, int]]


class FileSnapshot:
    """The size, time and inode of every file under some paths, to compare with later.

    Take it before the model's identity, so that no edit falls between the two.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        self._roots = [str(path.absolute()) for path in paths]
        self._first = self._states()

    def changed(self) -> list[Path]:
        """Return the files that were edited, added or removed since the snapshot."""
        return sorted({Path(path) for path, _ in self._states().items() ^ self._first.items()})

    def require_unchanged(self) -> None:
        """Stop the run with an IntegrityError if any file has changed."""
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
    """Yield each file under `root` with its status. This runs after every call, so it avoids slow pathlib."""
    with suppress(OSError, ValueError):  # a deleted file is noticed by its absence
        if not os.path.isdir(root):  # noqa: PTH112
            yield root, os.stat(root)  # noqa: PTH116
            return
        with os.scandir(root) as entries:
            for entry in entries:
                if entry.name in IGNORED_NAMES:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    yield from _files(entry.path)
                else:
                    yield entry.path, entry.stat(follow_symlinks=False)
