"""The one loop that calls models: cached, concurrent, and never silent about a failure."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import TypeVar

from pydantic import ValidationError

from evalkit.logs import log
from evalkit.models.model import CallFailed, Model, PromptTooLong, Reply, Request
from evalkit.models.output import is_blank, is_error_message
from evalkit.progress import progress
from evalkit.store.cache import Cache
from evalkit.store.digests import digest


@dataclass(frozen=True)
class Failure:
    reason: str
    too_long: bool = False


Check = Callable[[Reply], object]
T = TypeVar("T")


@dataclass
class Meter:
    """What a runner has done. An answer that serves two requests counts once."""

    made: int = 0  # tries that failed too
    reused: int = 0
    tokens: Counter[tuple[int | None, int | None]] = field(default_factory=Counter)  # of answers, in and out
    _seen: set[str] = field(default_factory=set)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def count_try(self) -> None:
        with self._lock:
            self.made += 1

    def count_answer(self, key: str, reply: Reply, *, reused: bool) -> None:
        with self._lock:
            if key[:16] not in self._seen:
                self._seen.add(key[:16])
                self.reused += reused
                self.tokens[reply.tokens_in, reply.tokens_out] += 1


@dataclass(frozen=True)
class Runner:
    model: Model
    cache: Cache
    jobs: int = 1
    fresh: str | None = None  # as in ModelSettings
    meter: Meter = field(default_factory=Meter)

    def run(
        self,
        requests: Iterable[Request],
        total: int,
        label: str,
        *,
        check: Check | None = None,
        attempts: int = 1,
    ) -> list[Reply | Failure]:
        """One result for each request, in order. `check` raises CallFailed for a reply of no use.

        Requests are drawn only as they are needed, so a long run holds few prompts in memory.
        """

        def read(reply: Reply) -> Reply:
            if check:
                check(reply)
            return reply

        return self.each(((request, read) for request in requests), total, label, attempts=attempts)

    def each(
        self,
        calls: Iterable[tuple[Request, Callable[[Reply], T]]],
        total: int,
        label: str,
        *,
        attempts: int = 1,
    ) -> list[T | Failure]:
        """The same, but each request has its own reader, which checks the reply and says what to keep."""
        pending = enumerate(calls)
        results: dict[int, T | Failure] = {}
        turn = threading.Lock()
        stop = threading.Event()
        ended: SimpleQueue[BaseException | None] = SimpleQueue()

        def work(advance: Callable[[], None]) -> None:
            try:
                while not stop.is_set():
                    with turn:
                        drawn = next(pending, None)
                    if drawn is None:
                        break
                    index, (request, read) = drawn
                    results[index] = self._answer(request, read, attempts, stop)
                    advance()
                ended.put(None)
            except BaseException as error:
                ended.put(error)

        workers = max(1, min(self.jobs, total))
        with progress(label, total) as advance:
            try:
                # Daemon threads, unlike an executor's, do not hold up Ctrl-C while a provider thinks.
                for _ in range(workers):
                    threading.Thread(target=work, args=(advance,), daemon=True).start()
                for _ in range(workers):
                    if error := ended.get():
                        raise error
            finally:
                stop.set()
        return [results[index] for index in range(len(results))]

    def _answer(
        self, request: Request, read: Callable[[Reply], T], attempts: int, stop: threading.Event
    ) -> T | Failure:
        def checked(reply: Reply) -> T:
            if not request.as_linter and is_blank(reply.text):
                raise CallFailed("the model printed nothing")
            if is_error_message(reply.text):
                raise CallFailed(f"the model printed an error: {' '.join(reply.text.split())[:300]}")
            return read(reply)

        identity = self.model.identity
        asked = {name: value for name, value in vars(request).items() if value is not None}
        key = digest(identity.fingerprint, asked, *identity.call_rules)
        if (stored := self.cache.get(key)) is not None:
            if kept := self._usable(stored, checked):
                self.meter.count_answer(key, kept[0], reused=True)
                return kept[1]
            self.cache.drop(key, stored)
        failure = Failure("interrupted")
        for attempt in range(1, attempts + 1):
            if stop.is_set():
                break
            self.meter.count_try()
            try:
                reply = self.model(request).model_copy(update={"fresh": self.fresh})
                result = checked(reply)
            except PromptTooLong as cause:
                return Failure(str(cause), too_long=True)
            except CallFailed as cause:
                log.debug("call failed", attempt=attempt, reason=cause)
                failure = Failure(str(cause))
            else:
                log.debug("call finished", key=key[:12], characters=len(reply.text))
                self.meter.count_answer(key, reply, reused=False)
                if not reply.reusable:
                    return result
                first = self.cache.keep(key, value := reply.model_dump_json())
                kept = None if first == value.encode() else self._usable(first, checked)
                return kept[1] if kept else result
        return failure

    def _usable(self, stored: bytes, read: Callable[[Reply], T]) -> tuple[Reply, T] | None:
        """None for a value that is damaged, would fail as a new answer, or is older than --fresh allows."""
        try:
            reply = Reply.model_validate_json(stored)
            return (reply, read(reply)) if self.fresh in (None, reply.fresh) else None
        except (ValidationError, CallFailed):
            return None
