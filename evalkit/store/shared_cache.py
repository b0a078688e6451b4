"""A cache in EVALKIT_CACHE. That folder may be full or read-only, which must not cost a run its result."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from evalkit.errors import EvalkitError
from evalkit.store.cache import Cache, open_cache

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
