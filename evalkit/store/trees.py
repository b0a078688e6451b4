"""Trees of files in one database. A file that several trees have is stored once."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from evalkit.errors import IntegrityError
from evalkit.store.database import explained
from evalkit.store.records import newer_format

VERSION = 1

Kind = Literal["file", "program", "link"]

_TABLES = f"""
    CREATE TABLE IF NOT EXISTS files (
        id INTEGER PRIMARY KEY, digest BLOB UNIQUE, path BLOB, kind TEXT, content BLOB
    );
    CREATE TABLE IF NOT EXISTS trees (id TEXT PRIMARY KEY, files BLOB);
    CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT);
    PRAGMA user_version = {VERSION};
"""


class File(NamedTuple):
    path: bytes
    kind: Kind
    content: bytes  # of a link: where it points

    @property
    def digest(self) -> bytes:
        found = hashlib.sha256(b"%b\0%b\0" % (self.kind.encode(), self.path))
        found.update(self.content)
        return found.digest()


class TreeStore:
    """A tree is named by the digest of all that it holds. For one thread."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._db = path, connection

    def add(self, files: Iterable[File]) -> str:
        """All of them or, after an error, none."""
        found = []
        with self._db:
            for file in files:
                digest = file.digest
                known = self._db.execute("SELECT id FROM files WHERE digest = ?", (digest,)).fetchone()
                row = known[0] if known else self._insert(digest, file)
                found.append((file.path, digest, row))
            found.sort()
            tree = _name(digest for _, digest, _ in found)
            rows = zlib.compress(json.dumps([row for *_, row in found]).encode())
            self._db.execute("INSERT OR REPLACE INTO trees VALUES (?, ?)", (tree, rows))
        return tree

    def _insert(self, digest: bytes, file: File) -> int | None:
        return self._db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?)", (digest, *file)).lastrowid

    def files(self, tree: str) -> Iterator[File]:
        """In the order of their paths. None is given that is not as it was stored."""
        try:
            (rows,) = self._db.execute("SELECT files FROM trees WHERE id = ?", (tree,)).fetchone()
            digests = {row: self._row("digest", row)[0] for row in json.loads(zlib.decompress(rows))}
            if _name(digests.values()) != tree:
                raise self._changed()
            for row, digest in digests.items():
                if (file := File(*self._row("path, kind, content", row))).digest != digest:
                    raise self._changed()
                yield file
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
        found = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return found[0] if found else None

    def note(self, key: str, value: str) -> None:
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (key, value))


def _name(digests: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(digests)).hexdigest()


@contextmanager
def open_trees(path: Path) -> Iterator[TreeStore]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        explained(f"the tree store {path}", "make the trees again"),
        closing(sqlite3.connect(path, timeout=600)) as connection,
    ):
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found > VERSION:
            raise newer_format(path, found)
        if not found:
            connection.executescript(_TABLES)
        yield TreeStore(path, connection)
