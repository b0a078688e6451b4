"""Real sandboxes for tests, and a model that cheats."""

import json
import shlex
import socket
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest

from evalkit.errors import EvalkitError
from evalkit.isolation.bwrap.launcher import working_bwrap
from evalkit.isolation.docker.engine import open_engine
from evalkit.isolation.docker.images import shipped_image
from evalkit.isolation.sandbox import SandboxSettings
from tests.support.machine import marked, missing

DOCKER = pytest.param("docker", marks=pytest.mark.docker)
BACKENDS = ("bwrap", "unshare", DOCKER)
CHEAT = Path(__file__).with_name("cheating_model.py")


@cache
def _obstacle(backend):
    try:
        if backend == "docker":
            with open_engine() as client:
                shipped_image(client, "reviewer")
        else:
            working_bwrap(backend)
    except EvalkitError as cause:
        return str(cause)
    return None


def needs(backend, **settings):
    """Settings for a backend that works here."""
    if backend == "docker":
        marked("docker")
    if obstacle := _obstacle(backend):
        missing(obstacle)
    return SandboxSettings(backend=backend, **settings)


def cheat_command(folders=(), processes=(), port=None, script=CHEAT):
    """A reviewer that reports all it can reach. It is told where the test keeps its secrets."""
    plan = {"folders": list(map(str, folders)), "processes": list(processes), "port": port}
    return shlex.join(["python3", str(script), json.dumps(plan).encode().hex()])


@contextmanager
def telling_server(secret):
    """The loopback port of a server that tells `secret` to whoever connects."""

    def tell():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection, suppress(OSError):
                    connection.sendall(secret.encode())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=tell, daemon=True).start()
        yield listener.getsockname()[1]


def sleepers(mark):
    """Return the ids of the processes that run `sleep MARK`. A test makes its mark with `sleep_mark`."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            program, *arguments = path.read_bytes().split(b"\0")
            if program.endswith(b"sleep") and arguments == [mark.encode(), b""]:
                found.append(int(path.parent.name))
    return found


def is_sleeping(mark):
    return bool(sleepers(mark))


def sleep_mark():
    return f"100.{time.time_ns()}"


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.03)
    return found
