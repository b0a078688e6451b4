"""Trees of files in one database, and their checkout as folders for as long as a call needs them.

Each checkout is written anew. If two shared their files, link counts and times would show which files a
later revision changes.
"""

import hashlib
import json
import os
import shutil
import sqlite3
import tempfile
import threading
import zlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from evalkit.errors import IntegrityError
from evalkit.store.database import explain_sqlite_errors
from evalkit.store.fresh_git import add_history
from evalkit.store.records import newer_format
from evalkit.store.scratch import explain_full_disk, locked_folder

VERSION = 1

FileKind = Literal["file", "program", "link"]
_Checkout = tuple[str, str | None]  # a tree, and the diff from which its git history is made

_TABLES = f"""
    CREATE TABLE IF NOT EXISTS files (
        id INTEGER PRIMARY KEY, digest BLOB UNIQUE, path BLOB, kind TEXT, content BLOB
    );
    CREATE TABLE IF NOT EXISTS trees (id TEXT PRIMARY KEY, files BLOB);
    CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT);
    PRAGMA user_version = {VERSION};
"""


_PREFIX = "evalkit-trees-"  # a sandbox can read the path, so it names no run or repository


class File(NamedTuple):
    """One file or symbolic link of a tree."""

    path: bytes
    kind: FileKind
    content: bytes  # for a link, the path that it points to

    @property
    def digest(self) -> bytes:
        found = hashlib.sha256(b"%b\0%b\0" % (self.kind.encode(), self.path))
        found.update(self.content)
        return found.digest()


class TreeStore:
    """A database of trees, each named by the digest of all that it holds. Only one thread may use it."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._db = path, connection

    def add(self, files: Iterable[File]) -> str:
        """Store `files` as a tree and return its id. After an error, none of them is stored."""
        found = []
        with self._db:
            for file in files:
                digest = file.digest
                known = self._db.execute("SELECT id FROM files WHERE digest = ?", (digest,)).fetchone()
                row = known[0] if known else self._insert(digest, file)
                found.append((file.path, digest, row))
            found.sort()
            tree = _tree_id(digest for _, digest, _ in found)
            rows = zlib.compress(json.dumps([row for *_, row in found]).encode())
            self._db.execute("INSERT OR REPLACE INTO trees VALUES (?, ?)", (tree, rows))
        return tree

    def _insert(self, digest: bytes, file: File) -> int | None:
        return self._db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?)", (digest, *file)).lastrowid

    def files(self, tree: str, only: Container[bytes] | None = None) -> Iterator[File]:
        """Yield a tree's files, or `only` those with these paths, in the order of their paths.

        One that has changed is an IntegrityError.
        """
        try:
            (rows,) = self._db.execute("SELECT files FROM trees WHERE id = ?", (tree,)).fetchone()
            digests = {row: self._row("digest", row)[0] for row in json.loads(zlib.decompress(rows))}
            if _tree_id(digests.values()) != tree:
                raise self._changed()
            for row, digest in digests.items():
                if only is not None and self._row("path", row)[0] not in only:
                    continue
                if (file := File(*self._row("path, kind, content", row))).digest != digest:
                    raise self._changed()
                yield file
        except (TypeError, ValueError, AttributeError, zlib.error):
            raise self._changed() from None

    def paths(self, tree: str) -> list[str]:
        """Return the paths of a tree's files, without reading the files."""
        try:
            (rows,) = self._db.execute("SELECT files FROM trees WHERE id = ?", (tree,)).fetchone()
            paths = [self._row("path", row)[0] for row in json.loads(zlib.decompress(rows))]
            return [path.decode(errors="replace") for path in paths]
        except (TypeError, ValueError, AttributeError, zlib.error):
            raise self._changed() from None

    def _row(self, columns: str, row: int) -> tuple[Any, ...]:
        return tuple(self._db.execute(f"SELECT {columns} FROM files WHERE id = ?", (row,)).fetchone())

    def _changed(self) -> IntegrityError:
        return IntegrityError(
            f"a tree in {self._path} is not as prep stored it, so leaks cannot be ruled out. "
            "Delete that file, and prepare again."
        )

    def noted(self, key: str) -> str | None:
        """Return the text that `note` stored under `key`, if any."""
        found = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return found[0] if found else None

    def note(self, key: str, value: str) -> None:
        """Store a text beside the trees, under `key`."""
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (key, value))


def _tree_id(digests: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(digests)).hexdigest()


@contextmanager
def open_trees(path: Path) -> Iterator[TreeStore]:
    """Open the tree store at `path`, creating it if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        explain_sqlite_errors(f"the tree store {path}", "make the trees again"),
        closing(sqlite3.connect(path, timeout=600)) as connection,
    ):
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > VERSION:
            raise newer_format(path, found)
        if not found:
            connection.executescript(_TABLES)
        yield TreeStore(path, connection)


class Checkouts:
    """Trees written out as folders. Any thread may use it, and calls on one tree share its folder."""

    def __init__(self, store: Path, private: Path) -> None:
        self._store, self._private = store, private
        self._folders: dict[_Checkout, Path] = {}
        self._users = Counter[_Checkout]()
        self._lock = threading.Lock()

    @contextmanager
    def of(self, tree: str, change: str | None = None) -> Iterator[Path]:
        """Yield the folder that holds `tree`. Writing a new one first removes those that nobody uses.

        With the diff of a `change`, the folder is also a git repository whose last commit makes that change.
        """
        key = tree, change
        with self._lock:
            if key not in self._folders:
                for idle in [name for name in self._folders if not self._users[name]]:
                    shutil.rmtree(self._folders.pop(idle), ignore_errors=True)
                with open_trees(self._store) as store, explain_full_disk(self._private):
                    folder = Path(tempfile.mkdtemp(dir=self._private))
                    _write(store.files(tree), folder)
                    if change is not None:
                        add_history(folder, store.files(tree), change.encode(errors="replace"))
                self._folders[key] = folder
            self._users[key] += 1
        try:
            yield self._folders[key]
        finally:
            with self._lock:
                self._users[key] -= 1


def _write(files: Iterable[File], folder: Path) -> None:
    """Write `files` into `folder`, readable by any user, since a container's user may be another.

    Links are made last, so that nothing is written through one.
    """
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
    """Yield checkouts of the trees in `store`, in a private folder that is removed afterwards."""
    with locked_folder(_PREFIX, parent) as private:
        yield Checkouts(store, private)
