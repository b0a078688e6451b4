"""The Sandbox that every backend shares. Nothing runs in it before the network probe has passed."""

import binascii
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from evalkit import limits
from evalkit.isolation.probe import NoVerdict, Probe
from evalkit.isolation.processes import InFlight, Launcher, SandboxProcess, run_to_end
from evalkit.isolation.sandbox import CallResult, Server, ServerDown, Service
from evalkit.isolation.streams import Ending, stderr_tail
from evalkit.isolation.tunnel import await_listener, tunnel

OUT_OF_MEMORY = (
    "was killed, most likely for lack of memory. Use a smaller model or fewer --jobs; under Docker, "
    "raise --memory or the engine's own limit."
)
_ANSWER_BYTES = 8 * limits.OUTPUT_BYTES  # a model's output, as JSON, in base64

_StartArguments = tuple[tuple[str, ...], tuple[str, ...], Path | None]


class GatedSandbox:
    """A Sandbox over one backend's launcher, which probes each process before its program starts."""

    def __init__(self, launcher: Launcher, probe: Probe) -> None:
        self.backend = launcher.backend
        self.image_id = launcher.image_id
        self._launcher = launcher
        self._probe = probe
        self._in_flight = InFlight()
        # bwrap dies with the thread that started it, and these threads last until `close`.
        self._starters = ThreadPoolExecutor(8, "sandbox")
        self._lock = threading.Lock()
        self._spare: tuple[_StartArguments, Future[SandboxProcess]] | None = None

    def call(
        self,
        argv: Sequence[str],
        stdin: bytes,
        files: Mapping[str, bytes],
        timeout: float,
        limit: int = limits.OUTPUT_BYTES,
        *,
        tree: Path | None = None,
        service: Service | None = None,
    ) -> CallResult:
        if odd := [name for name in files if "/" in name or name.startswith(".")]:
            raise ValueError(f"not plain file names: {odd}")
        with self._in_flight.holding(lambda: self._take_fresh((tuple(argv), tuple(files), tree))) as process:
            process.release(files, self._probe)
            if not (service and process.listener):
                return run_to_end(process, stdin, timeout, limit)
            await_listener(process.listener)
            service.begin(process.kill)
            with tunnel(process.listener, service):
                return run_to_end(process, stdin, timeout, limit)

    def _take_fresh(self, arguments: _StartArguments) -> SandboxProcess:
        """Return a sandbox in which nothing has run, and start a spare one for the next call."""
        with self._lock:
            if self._spare and self._spare[0] == arguments:
                taken = self._spare[1]
            else:
                self._drop_spare()
                taken = self._starters.submit(self._launcher.start, *arguments)
            self._spare = arguments, self._starters.submit(self._launcher.start, *arguments)
        return taken.result()

    def _drop_spare(self) -> None:
        if self._spare:
            self._spare[1].add_done_callback(
                lambda spare: None if spare.exception() else spare.result().close()
            )
            self._spare = None

    @contextmanager
    def serve(self, argv: Sequence[str], port: int) -> Iterator[Server]:
        started = self._starters.submit(self._launcher.start, [*self._launcher.relay(), str(port), *argv], ())
        with self._in_flight.holding(started.result) as process:
            process.release({}, self._probe)
            server = _Relay(process, self._probe)
            try:
                yield server
            finally:
                server.stop()

    def close(self) -> None:
        try:
            self._in_flight.close()
        finally:
            with self._lock:
                self._drop_spare()
                self._starters.shutdown()


class _Relay:
    """The host's half of sandbox/relay.bash."""

    def __init__(self, process: SandboxProcess, probe: Probe) -> None:
        self._process = process
        self._probe = probe
        self._lock = threading.Lock()
        self._down: str | None = None

    def exchange(self, request: bytes, timeout: float) -> bytes | None:
        streams = self._process.streams
        with self._lock:
            if self._down:
                raise ServerDown(self._down)
            try:
                self._probe(streams)
            except NoVerdict:
                self._fail("closed", timeout)
            framed = b"%d\n%b" % (len(request), request)
            ending = streams.pump(framed, timeout, lambda: streams.out.endswith(b".\n"), _ANSWER_BYTES)
            if ending != "done":
                self._fail(ending, timeout)
            answer, streams.out[:] = bytes(streams.out[:-2]), b""
            # A server that dies while it works hangs up just before its sandbox ends.
            if not answer and streams.pump(b"", 1, until=lambda: False) == "closed":
                self._fail("closed", timeout)
            return None if answer == b"-\n" else binascii.a2b_base64(answer)

    def _fail(self, ending: Ending, timeout: float) -> NoReturn:
        if ending == "timeout":
            cause = f"gave no answer in {timeout:g} s and was ended. Raise --timeout."
        elif ending == "output limit":
            cause = "printed more than the limit and was ended."
        elif (code := self._process.wait(5)) is None:
            cause = "stopped answering and was ended."
        elif self._process.ran_out_of_memory():
            cause = OUT_OF_MEMORY
        else:
            cause = f"ended with exit code {code}."
        self._process.kill()
        self._down = self._down or f"the server {cause}\n{stderr_tail(self._process.streams.err)}".strip()
        raise ServerDown(self._down)

    def stop(self) -> None:
        """Wait for an exchange in flight to fail, so that none uses the streams once they are closed."""
        self._down = self._down or "the server was stopped."
        self._process.kill()
        with self._lock:
            pass
