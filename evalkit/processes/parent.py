"""A module in a process of its own, whose functions are called over pipes: a job in, a result out, as JSON.

The parent keeps stdin open. When it closes, for Ctrl-C or because the parent was killed, the process stops.
"""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from pydantic_core import to_json

from evalkit.errors import BY_EXIT_CODE, INTERRUPTED, EvalkitError
from evalkit.logs import log
from evalkit.processes import child
from evalkit.store.records import R


@dataclass(frozen=True)
class ChildProcess:
    name: str
    _child: subprocess.Popen[bytes]
    _stderr: IO[bytes] | None  # where it goes while nothing may be printed

    def ask(self, function: str, job: object, result: type[R]) -> R:
        self.send(function, job)
        return self.receive(result)

    def send(self, function: str, job: object) -> None:
        assert self._child.stdin
        with suppress(BrokenPipeError):  # `receive` says how it ended
            self._child.stdin.write(b"%s %s\n" % (function.encode(), to_json(job)))
            self._child.stdin.flush()

    def receive(self, result: type[R]) -> R:
        return result.model_validate_json(self._answer())

    def each(self, function: str, job: object, result: type[R]) -> Iterator[R]:
        """Of a generator, which works on while the caller takes a result."""
        self.send(function, job)
        return map(result.model_validate_json, iter(self._answer, b"\n"))

    def _answer(self) -> bytes:
        assert self._child.stdout
        code, _, answer = self._child.stdout.readline().partition(b" ")
        if not answer.endswith(b"\n"):
            raise self._ending()
        if int(code):
            raise BY_EXIT_CODE[int(code)](json.loads(answer))
        return answer

    def stop(self) -> None:
        """The block that started it waits for its end."""
        for pipe in (self._child.stdin, self._child.stdout):
            assert pipe
            with suppress(BrokenPipeError):
                pipe.close()

    def _ending(self) -> BaseException:
        self.stop()
        if (code := self._child.wait()) == INTERRUPTED:
            return KeyboardInterrupt()
        how = f"was ended by signal {-code}, perhaps for memory" if code < 0 else f"crashed (exit {code})"
        said = ""
        if self._stderr:
            self._stderr.seek(0)
            said = "\n" + self._stderr.read()[-2000:].decode(errors="replace")
        return EvalkitError(
            f"the {self.name} process {how}. Finished calls are kept: the same command resumes.{said}".strip()
        )


@contextmanager
def started(
    name: str, module: str, env: Mapping[str, str], cwd: Path | None = None
) -> Iterator[ChildProcess]:
    """It imports the module at once, so that processes that are started together load side by side."""
    argv = [sys.executable, "-P", "-X", "utf8", "-m", child.__name__, module, log.level]
    with ExitStack() as stack:
        stderr = stack.enter_context(TemporaryFile()) if log.level == "quiet" else None
        # The child inherits the mask, and lifts it once it can stop without a traceback.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, child.ENDINGS)
        try:
            running = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, env=env, cwd=cwd
            )
            process = ChildProcess(name, running, stderr)
            stack.callback(running.wait)
            stack.callback(process.stop)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        log.debug("zone started", zone=name, pid=running.pid)
        yield process
