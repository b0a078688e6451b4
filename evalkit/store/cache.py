"""Caches of finished calls, keyed by content, so that no interruption loses a call."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol, TypeVar

from evalkit.errors import EvalkitError
from evalkit.store.database import explain_sqlite_errors
from evalkit.store.locks import waiting_lock
from evalkit.store.records import newer_format

VERSION = 1


T = TypeVar("T")


class Cache(Protocol):
    """Values by key, of which the first one stored stays."""

    def get(self, key: str) -> bytes | None:
        """Return the stored value, if any."""

    def keep(self, key: str, value: str) -> bytes:
        """Store `value` unless the key has one already, and return the one that is stored."""

    def drop(self, key: str, value: bytes) -> None:
        """Delete the key, if it still has `value`."""


class CallCache:
    """A cache in an SQLite file, safe across threads and processes."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._connection = connection
        self._lock = threading.Lock()

    def get(self, key: str) -> bytes | None:
        """Return the stored value as bytes, since a damaged one need not be text."""
        with self._lock, _explain_errors(self._path):
            return self._stored(key)

    def keep(self, key: str, value: str) -> bytes:
        """Store `value` and return what is stored: of two racing calls, all readers get the first."""
        with self._lock, _explain_errors(self._path):
            # RETURNING would need SQLite 3.35, which RHEL 9 and Debian 11 lack.
            self._connection.execute("INSERT OR IGNORE INTO calls VALUES (?, ?)", (key, value))
            return self._stored(key) or value.encode()

    def drop(self, key: str, value: bytes) -> None:
        """Delete the key, but only if it still has `value`: another call may have replaced it."""
        with self._lock, _explain_errors(self._path):
            self._connection.execute(
                "DELETE FROM calls WHERE key = ? AND CAST(value AS BLOB) = ?", (key, value)
            )

    def _stored(self, key: str) -> bytes | None:
        row = self._connection.execute(
            "SELECT CAST(value AS BLOB) FROM calls WHERE key = ?", (key,)
        ).fetchone()
        return row[0] if row else None

    def close(self) -> None:
        with self._lock:
            self._connection.close()


@contextmanager
def open_cache(path: Path) -> Iterator[CallCache]:
    """Open the cache at `path`, creating it if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _explain_errors(path):
        connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    with closing(CallCache(path, connection)) as cache:
        # SQLite does not wait for another process while it changes the journal mode.
        with waiting_lock(path.with_name(f".{path.name}.lock")), _explain_errors(path):
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > VERSION:
                raise newer_format(path, found)
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS calls (key TEXT PRIMARY KEY, value TEXT NOT NULL);"
                f"PRAGMA user_version = {VERSION};"
            )
        yield cache


def _explain_errors(path: Path) -> AbstractContextManager[None]:
    return explain_sqlite_errors(f"the call cache {path}", "call again")


class SharedCache:
    """A cache that many runs share, and that a run can do without.

    After its first error, which `fault` then describes, new values go to `fallback`.
    """

    def __init__(self, shared: Cache | None, fallback: Cache, fault: str | None) -> None:
        self._shared, self._fallback, self.fault = shared, fallback, fault

    def get(self, key: str) -> bytes | None:
        return self._try_shared(lambda cache: cache.get(key)) or self._fallback.get(key)

    def keep(self, key: str, value: str) -> bytes:
        return self._try_shared(lambda cache: cache.keep(key, value)) or self._fallback.keep(key, value)

    def drop(self, key: str, value: bytes) -> None:
        self._try_shared(lambda cache: cache.drop(key, value))
        self._fallback.drop(key, value)

    def _try_shared(self, use: Callable[[Cache], T]) -> T | None:
        try:
            return use(shared) if (shared := self._shared) else None
        except EvalkitError as cause:
            self._shared, self.fault = None, _cause_of(cause)
            return None


@contextmanager
def open_shared_cache(path: Path, fallback: Cache) -> Iterator[SharedCache]:
    """Open the shared cache at `path`. If it cannot be opened, only `fallback` is used."""
    with ExitStack() as stack:
        try:
            cache = SharedCache(stack.enter_context(open_cache(path)), fallback, None)
        except (EvalkitError, OSError) as cause:
            cache = SharedCache(None, fallback, _cause_of(cause))
        yield cache


def _cause_of(error: Exception) -> str:
    return str(error.__cause__ or error).rstrip(".")


def fresh_mark() -> str:
    """Return a new mark for a --fresh run, which reuses only the cached calls that bear its mark."""
    return os.urandom(8).hex()
