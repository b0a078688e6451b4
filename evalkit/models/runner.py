"""The one loop that calls models: cached, concurrent, and never silent about a failure."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from queue import SimpleQueue

from evalkit.logs import log
from evalkit.models.model import CallFailed, Model, PromptTooLong, Reply, Request
from evalkit.progress import progress
from evalkit.store.cache import CallCache
from evalkit.store.digests import digest


@dataclass(frozen=True)
class Failure:
    reason: str
    too_long: bool = False


@dataclass(frozen=True)
class Runner:
    model: Model
    cache: CallCache
    jobs: int = 1

    def run(
        self,
        requests: Iterable[Request],
        total: int,
        label: str,
        *,
        check: Callable[[Reply], object] | None = None,
        attempts: int = 1,
    ) -> list[Reply | Failure]:
        """One result for each request, in order. `check` raises CallFailed for a reply of no use.

        Requests are drawn only as they are needed, so a long run holds few prompts in memory.
        """
        pending = enumerate(requests)
        results: dict[int, Reply | Failure] = {}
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
                    results[drawn[0]] = self._answer(drawn[1], check, attempts, stop)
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
        self, request: Request, check: Callable[[Reply], object] | None, attempts: int, stop: threading.Event
    ) -> Reply | Failure:
        key = digest(
            self.model.identity.fingerprint, {k: v for k, v in vars(request).items() if v is not None}
        )
        if (kept := self.cache.get(key)) is not None:
            return Reply.model_validate_json(kept)
        failure = Failure("interrupted")
        for attempt in range(1, attempts + 1):
            if stop.is_set():
                break
            try:
                reply = self.model(request)
                if not reply.text.strip():
                    raise CallFailed("the model printed nothing")
                if check:
                    check(reply)
            except PromptTooLong as cause:
                return Failure(str(cause), too_long=True)
            except CallFailed as cause:
                log.debug("call failed", attempt=attempt, reason=cause)
                failure = Failure(str(cause))
            else:
                log.debug("call finished", key=key[:12], characters=len(reply.text))
                return Reply.model_validate_json(self.cache.keep(key, reply.model_dump_json()))
        return failure
