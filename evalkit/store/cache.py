"""Caches of finished calls, keyed by content, so that no interruption loses a call."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol, TypeVar

from evalkit.errors import EvalkitError
from evalkit.store.database import explained
from evalkit.store.locks import waiting_lock
from evalkit.store.records import newer_format

VERSION = 1


class Cache(Protocol):
    def get(self, key: str) -> bytes | None: ...

    def keep(self, key: str, value: str) -> bytes: ...

    def drop(self, key: str, value: bytes) -> None: ...


class CallCache:
    """Safe across threads and processes."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path = path
        self._connection = connection
        self._lock = threading.Lock()

    def get(self, key: str) -> bytes | None:
        """As bytes, since a damaged value need not be text."""
        with self._lock, _explained(self._path):
            return self._stored(key)

    def keep(self, key: str, value: str) -> bytes:
        """Store `value` and return what is stored: of two racing calls, all readers get the first."""
        with self._lock, _explained(self._path):
            # RETURNING would need SQLite 3.35, which RHEL 9 and Debian 11 lack.
            self._connection.execute("INSERT OR IGNORE INTO calls VALUES (?, ?)", (key, value))
            return self._stored(key) or value.encode()

    def drop(self, key: str, value: bytes) -> None:
        """Only if it still has this value: another call may have replaced it."""
        with self._lock, _explained(self._path):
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


def _explained(path: Path) -> AbstractContextManager[None]:
    return explained(f"the call cache {path}", "call again")


T = TypeVar("T")


class SharedCache:
    """From its first fault on, what it cannot keep goes to `spare`."""

    def __init__(self, shared: Cache | None, spare: Cache, fault: str | None) -> None:
        self._shared, self._spare, self.fault = shared, spare, fault

    def get(self, key: str) -> bytes | None:
        return self._tried(lambda cache: cache.get(key)) or self._spare.get(key)

    def keep(self, key: str, value: str) -> bytes:
        return self._tried(lambda cache: cache.keep(key, value)) or self._spare.keep(key, value)

    def drop(self, key: str, value: bytes) -> None:
        self._tried(lambda cache: cache.drop(key, value))
        self._spare.drop(key, value)

    def _tried(self, use: Callable[[Cache], T]) -> T | None:
        try:
            return use(shared) if (shared := self._shared) else None
        except EvalkitError as cause:
            self._shared, self.fault = None, _cause_of(cause)
            return None


@contextmanager
def open_shared_cache(path: Path, spare: Cache) -> Iterator[SharedCache]:
    with ExitStack() as stack:
        try:
            cache = SharedCache(stack.enter_context(open_cache(path)), spare, None)
        except (EvalkitError, OSError) as cause:
            cache = SharedCache(None, spare, _cause_of(cause))
        yield cache


def _cause_of(error: Exception) -> str:
    return str(error.__cause__ or error).rstrip(".")


def fresh_mark() -> str:
    """Return a new mark for a --fresh run, which reuses only the cached calls that bear its mark."""
    return os.urandom(8).hex()
