"""What a backend supplies: processes that wait in a fresh sandbox until they are released."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.isolation.sandbox import Backend, CallResult
from evalkit.isolation.streams import Streams


class SandboxProcess(Protocol):
    """A started sandbox, whose program waits for `release`."""

    @property
    def streams(self) -> Streams: ...

    @property
    def listener(self) -> Streams | None:
        """The streams of sandbox/listener.py, where the contents ask for it."""

    def release(self, files: Mapping[str, bytes], probe: Callable[[Streams], None]) -> None:
        """Put `files` in the working folder, and let the program start once `probe` has passed."""

    def wait(self, timeout: float) -> int | None:
        """Return the exit code, once the output has ended. None means that it still runs after `timeout`."""

    def ran_out_of_memory(self) -> bool: ...

    def kill(self) -> None:
        """End it and all that it started. Any thread may call, and more than once."""

    def close(self) -> None:
        """Kill it, and free what it holds."""


class Launcher(Protocol):
    """A backend's way to start sandboxes."""

    @property
    def backend(self) -> Backend: ...

    @property
    def image_id(self) -> str | None: ...

    def relay(self) -> list[str]:
        """Return the argv of sandbox/relay.bash inside a sandbox."""

    def start(self, argv: Sequence[str], names: Sequence[str], tree: Path | None = None) -> SandboxProcess:
        """Start a sandbox for `argv`.

        `names` are those of the files that `release` will bring. The calling thread must outlive the process.
        """


def run_to_end(
    process: SandboxProcess, stdin: bytes, timeout: float, limit: int = limits.OUTPUT_BYTES
) -> CallResult:
    """Give `stdin` to a process, and read until it ends, runs out of time or prints too much."""
    deadline = time.monotonic() + timeout
    process.streams.keeps_all_stderr = True
    ending = process.streams.pump(stdin, timeout, limit=limit)
    stdout, stderr = bytes(process.streams.out), bytes(process.streams.err)
    if ending == "output limit":
        return CallResult(stdout, stderr, -1, "output limit")
    if ending == "timeout" or (code := process.wait(max(deadline - time.monotonic(), 0))) is None:
        return CallResult(stdout, stderr, -1, "timeout")
    return CallResult(stdout, stderr, code, "memory" if code and process.ran_out_of_memory() else None)


class InFlight:
    """The processes that other threads are waiting on, so that one thread can end them all."""

    def __init__(self) -> None:
        self._processes: set[SandboxProcess] = set()
        self._changed = threading.Condition()
        self._closed = False

    @contextmanager
    def holding(self, start: Callable[[], SandboxProcess]) -> Iterator[SandboxProcess]:
        """Yield the process that `start` gives, and close it when the block ends."""
        self._refuse_if_closed()
        process = start()
        try:
            with self._changed:
                self._refuse_if_closed()
                self._processes.add(process)
            yield process
        finally:
            try:
                process.close()
            finally:
                with self._changed:
                    self._processes.discard(process)
                    self._changed.notify_all()

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise EvalkitError("the model was called after it had been closed.")

    def close(self) -> None:
        """Kill every process in flight, and refuse new ones."""
        with self._changed:
            self._closed = True
            for process in self._processes:
                process.kill()
            self._changed.wait_for(lambda: not self._processes, timeout=10)
