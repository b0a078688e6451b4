"""Runs a zone in a process of its own. The job goes in on stdin and the result comes back on stdout.

The parent keeps stdin open. When it closes, for Ctrl-C or because the parent was killed, the zone stops.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from typing import Literal, NoReturn, get_type_hints

from pydantic import BaseModel

from evalkit import logs
from evalkit.errors import BY_EXIT_CODE, INTERRUPTED, EvalkitError, from_os_error
from evalkit.store.records import R

Zone = Literal["prep", "review", "judge"]

_ENDINGS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def run_zone(zone: Zone, job: BaseModel, result: type[R], env: Mapping[str, str]) -> R:
    argv = [sys.executable, "-P", "-m", __name__, zone, *(["-v"] if logs.verbose() else [])]
    # The child inherits the mask, and lifts it once it can stop without a traceback.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)
    try:
        child = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    assert child.stdin
    assert child.stdout
    logs.log.debug("zone started", zone=zone, pid=child.pid)
    try:
        child.stdin.write(job.model_dump_json().encode() + b"\n")
        child.stdin.flush()
        answer = child.stdout.read().decode()
    finally:
        with suppress(BrokenPipeError):
            child.stdin.close()
        child.stdout.close()
        code = child.wait()
    if code == 0:
        return result.model_validate_json(answer)
    if code == INTERRUPTED:
        raise KeyboardInterrupt
    if answer and code in BY_EXIT_CODE:
        raise BY_EXIT_CODE[code](answer)
    how = f"was ended by signal {-code}, perhaps for memory" if code < 0 else f"crashed (exit {code})"
    raise EvalkitError(f"the {zone} process {how}. Finished calls are kept: the same command resumes.")


def _stop(*_: object) -> NoReturn:
    """Only once: Ctrl-C comes from the terminal and from the parent, and must not cut the clean-up short."""
    _ignore_endings()
    raise KeyboardInterrupt


def _ignore_endings() -> None:
    for ending in _ENDINGS:
        signal.signal(ending, lambda *_: None)


def _watch(parent: int) -> None:
    os.read(parent, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _serve(zone: str) -> int:
    # The zone's own children and libraries get neither pipe.
    parent, back = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        for ending in _ENDINGS:
            if ending == signal.SIGTERM or signal.getsignal(ending) is not signal.SIG_IGN:
                signal.signal(ending, _stop)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
        with os.fdopen(parent, "rb", closefd=False) as stream:
            job = stream.readline()
        if not job.endswith(b"\n"):
            return INTERRUPTED
        threading.Thread(target=_watch, args=(parent,), daemon=True).start()
        run = import_module(f"evalkit.persona.{zone}.zone").run
        try:
            answer, code = run(get_type_hints(run)["job"].model_validate_json(job)).model_dump_json(), 0
        except (EvalkitError, OSError) as cause:
            error = from_os_error(cause) if isinstance(cause, OSError) else cause
            answer, code = str(error), error.exit_code
        _ignore_endings()
    except KeyboardInterrupt:
        return INTERRUPTED
    with suppress(BrokenPipeError), os.fdopen(back, "w", encoding="utf-8", errors="replace") as stream:
        stream.write(answer)
    return code


if __name__ == "__main__":
    logs.configure(verbose="-v" in sys.argv)
    sys.exit(_serve(sys.argv[1]))
