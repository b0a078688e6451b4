"""Finished calls, keyed by content, so that no interruption loses one."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.store.locks import waiting_lock
from evalkit.store.records import newer_format

VERSION = 1
SUFFIX = ".calls.db"  # the mount guard knows a cache by this name


class CallCache:
    """Safe across threads and processes."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._connection = connection
        self._lock = threading.Lock()

    def get(self, key: str) -> str | None:
        with self._lock, _explained(self._path):
            row = self._connection.execute("SELECT value FROM calls WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def keep(self, key: str, value: str) -> str:
        """Store `value` and return what is stored: of two racing calls, all readers get the first."""
        with self._lock, _explained(self._path):
            # RETURNING would need SQLite 3.35, which RHEL 9 and Debian 11 lack.
            self._connection.execute("INSERT OR IGNORE INTO calls VALUES (?, ?)", (key, value))
            [(kept,)] = self._connection.execute("SELECT value FROM calls WHERE key = ?", (key,)).fetchall()
        return str(kept)

    def close(self) -> None:
        with self._lock:
            self._connection.close()


@contextmanager
def open_cache(path: Path) -> Iterator[CallCache]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with _explained(path):
        connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    with closing(CallCache(path, connection)) as cache:
        # SQLite does not wait for another process while it changes the journal mode.
        with waiting_lock(path.with_name(f".{path.name}.lock")), _explained(path):
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > VERSION:
                raise newer_format(path, found)
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS calls (key TEXT PRIMARY KEY, value TEXT NOT NULL);"
                f"PRAGMA user_version = {VERSION};"
            )
        yield cache


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as cause:
        raise EvalkitError(
            f"cannot use the call cache {path}: {cause}. Check that the disk has room and is writable, "
            "then run the same command again; finished calls are kept."
        ) from cause
    except sqlite3.DatabaseError as cause:
        raise EvalkitError(f"the call cache {path} is damaged: {cause}. Delete it to call again.") from cause
