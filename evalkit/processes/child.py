"""The far side of `evalkit.processes.parent`."""

import gc
import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from importlib import import_module
from queue import SimpleQueue
from types import ModuleType
from typing import NoReturn, cast, get_type_hints

from evalkit.errors import INTERRUPTED, EvalkitError, from_os_error
from evalkit.logs import Level, log
from evalkit.terminal import inert, visible

ENDINGS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def _stop(*_: object) -> NoReturn:
    """Only once: Ctrl-C comes from the terminal and from the parent, and must not cut the clean-up short."""
    for ending in ENDINGS:
        signal.signal(ending, lambda *_: None)
    raise KeyboardInterrupt


def _listen(parent: int, requests: SimpleQueue[bytes]) -> None:
    with os.fdopen(parent, "rb") as stream:
        while (line := stream.readline()).endswith(b"\n"):
            requests.put(line)
    requests.put(b"")
    # Python does not wake for a signal that comes just as it starts to wait. The next one wakes it.
    while True:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        time.sleep(0.2)


def _answers(function: Callable[[object], object], job: bytes) -> Generator[bytes]:
    """A generator's results end with an empty one."""
    from pydantic import TypeAdapter
    from pydantic_core import to_json

    try:
        result = function(TypeAdapter(get_type_hints(function)["job"]).validate_json(job))
        if isinstance(result, Generator):
            with closing(result):
                yield from (b"0 %s\n" % to_json(one) for one in result)
        yield b"0 \n" if isinstance(result, Generator) else b"0 %s\n" % to_json(result)
    except (EvalkitError, OSError) as cause:
        error = from_os_error(cause) if isinstance(cause, OSError) else cause
        yield f"{error.exit_code} {json.dumps(str(error))}\n".encode()


def _serve(module_name: str) -> NoReturn:
    # The module's own children and libraries get neither pipe.
    parent, back = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(parent, requests), daemon=True).start()
    for ending in ENDINGS:
        if ending == signal.SIGTERM or signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, _stop)
    # httpx would load its own command line, with click, rich and pygments. It goes on without it.
    sys.modules["httpx._main"] = cast(ModuleType, None)
    # An interrupt inside an import may be swallowed, or come out as another error, so it waits for the end.
    gc.disable()  # imports make no garbage worth the search
    module = import_module(module_name)
    gc.freeze()
    gc.set_threshold(50_000)  # more imports follow, as each is first needed
    gc.enable()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
    while request := requests.get():
        function, _, job = request.partition(b" ")
        with closing(_answers(getattr(module, function.decode()), job)) as answers:
            for answer in answers:
                with suppress(BrokenPipeError), os.fdopen(back, "wb", closefd=False) as stream:
                    stream.write(answer)
    _stop()


if __name__ == "__main__":
    log.level = cast(Level, sys.argv[2])
    try:
        _serve(sys.argv[1])
    except KeyboardInterrupt:
        gc.freeze()  # the interpreter then ends without a last search for garbage
        sys.exit(INTERRUPTED)
    except Exception:
        sys.exit(inert(visible(traceback.format_exc().rstrip())))  # it may quote a model
