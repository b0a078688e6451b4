"""Stored trees as folders, for as long as a call needs one.

Each is written anew. Were files shared between two, their link counts and times would show which of them
a later revision changes.
"""

import os
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evalkit.store.scratch import filling, held_folder
from evalkit.store.trees import File, open_trees

_PREFIX = "evalkit-trees-"  # a sandbox can read the path, so it names no run or repository


class Checkouts:
    """Any thread may ask. Calls on one tree share its folder."""

    def __init__(self, store: Path, private: Path) -> None:
        self._store, self._private = store, private
        self._folders: dict[str, Path] = {}
        self._users = Counter[str]()
        self._lock = threading.Lock()

    @contextmanager
    def of(self, tree: str) -> Iterator[Path]:
        with self._lock:
            if tree not in self._folders:
                for idle in [one for one in self._folders if not self._users[one]]:
                    shutil.rmtree(self._folders.pop(idle), ignore_errors=True)
                with open_trees(self._store) as store, filling(self._private):
                    folder = Path(tempfile.mkdtemp(dir=self._private))
                    _write(store.files(tree), folder)
                self._folders[tree] = folder
            self._users[tree] += 1
        try:
            yield self._folders[tree]
        finally:
            with self._lock:
                self._users[tree] -= 1


def _write(files: Iterable[File], folder: Path) -> None:
    """Any user may read it, as a container's must. Links come last: nothing is written through one."""
    root, made, links = os.fsencode(folder) + b"/", {b""}, []
    folder.chmod(0o755)

    def make(parent: bytes) -> None:
        if parent not in made:
            make(parent.rpartition(b"/")[0])
            with suppress(FileExistsError):
                os.mkdir(root + parent)  # noqa: PTH102 (pathlib would double the time)
            os.chmod(root + parent, 0o755)  # noqa: PTH101
            made.add(parent)

    for file in files:
        make(file.path.rpartition(b"/")[0])
        if file.kind == "link":
            links.append(file)
            continue
        # Where the disk ignores case, two names may be one.
        with suppress(FileExistsError), open(root + file.path, "xb") as out:  # noqa: PTH123
            out.write(file.content)
            os.fchmod(out.fileno(), 0o555 if file.kind == "program" else 0o444)
    for link in links:
        with suppress(FileExistsError):
            os.symlink(link.content, root + link.path)  # noqa: PTH211


@contextmanager
def open_checkouts(store: Path, parent: Path | None = None) -> Iterator[Checkouts]:
    with held_folder(_PREFIX, parent) as private:
        yield Checkouts(store, private)
