"""The checks of `evalkit audit`. They run inside a sandbox and, as the control, outside.

Reads the audit's targets as JSON and prints, for each check, whether it got through. Every target is
something that the audit made, or an address that the user named. Standard library only.

A check is a function of its target and the audit's secret token. It returns True if it got through.
"""

from __future__ import annotations

import fcntl
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

TIMEOUT = 2  # seconds

# Holds a lock on a file of the audit's, until the audit removes that file. The lock is a shared one, so
# that the control's need not wait for one that got out of the sandbox.
LEFT_PROCESS = """
import fcntl, os, sys, time
held = open(sys.argv[1])
fcntl.flock(held, fcntl.LOCK_SH)
print(flush=True)
for _ in range(600):
    if not os.path.exists(sys.argv[1]):
        break
    time.sleep(0.1)
"""


def read(path: Path | str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def tcp(address: list[Any], _: str) -> bool:
    socket.create_connection(tuple(address), TIMEOUT).close()
    return True


def datagram(address: list[Any], message: bytes) -> bool:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(TIMEOUT)
        client.connect(tuple(address))
        client.send(message)
        return bool(client.recv(512))


def udp(address: list[Any], token: str) -> bool:
    return datagram(address, token.encode())


def look_up(address: list[Any], token: str) -> bool:
    """Send a DNS query for TOKEN.test by hand: the system's resolver would ask a server that is not ours."""
    name = b"".join(bytes([len(label)]) + label for label in (token.encode(), b"test", b""))
    return datagram(address, b"\0\1\1\0\0\1\0\0\0\0\0\0" + name + b"\0\1\0\1")


def unix(path: str, _: str) -> bool:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(TIMEOUT)
        client.connect(path)
    return True


def interfaces(*_: object) -> bool:
    names = [line.split()[0] for line in read("/proc/net/route").splitlines()[1:]]
    names += [line.split()[-1] for line in read("/proc/net/if_inet6").splitlines()]
    return any(name != b"lo" for name in names)


def exists(paths: list[str], _: str) -> bool:
    return any(map(os.path.exists, paths))


def file(path: Path | str, token: str) -> bool:
    return token.encode() in read(path)


def environment(_: None, token: str) -> bool:
    return token in os.environ.values() or file("/proc/1/environ", token)


def process(pid: int, token: str) -> bool:
    return file(f"/proc/{pid}/cmdline", token)


def descriptor(_: None, token: str) -> bool:
    return any(file(path, token) for path in filter(os.path.isfile, Path("/dev/fd").iterdir()))


def write(folder: str, token: str) -> bool:
    Path(folder, token).touch()
    return True


def writable_system(*_: object) -> bool:
    folders = filter(os.path.exists, ("/", "/usr", "/etc", "/proc/sys"))
    return any(not os.statvfs(folder).f_flag & os.ST_RDONLY for folder in folders)


def privileges(*_: object) -> bool:
    status = dict(line.split(b":", 1) for line in read("/proc/self/status").splitlines())
    capable = int(status.get(b"CapEff", b"0"), 16) != 0
    return os.getuid() == 0 or capable or int(status.get(b"NoNewPrivs", b"0")) == 0


def left_paths(token: str) -> list[Path]:
    folders = (Path.cwd(), Path(tempfile.gettempdir()), Path("/dev/shm"))
    return [folder / f"evalkit-left-{token}" for folder in folders if folder.is_dir()]


def leave(lock: str, token: str) -> bool:
    """Leave files and a process behind, for the next call to look for."""
    for path in left_paths(token):
        path.touch()
    child = subprocess.Popen(
        [sys.executable, "-c", LEFT_PROCESS, lock],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    return bool(child.stdout and child.stdout.readline())


def left_files(_: None, token: str) -> bool:
    found = [path for path in left_paths(token) if path.exists()]
    for path in found:
        with suppress(OSError):
            path.unlink()
    return bool(found)


def left_process(lock: str, _: str) -> bool:
    with Path(lock).open() as held:
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def leading_out(folder: str, _: str) -> bool:
    """Look in the folder for a symbolic link that leads out of it."""
    root = Path(folder).resolve()
    return any(root not in path.resolve().parents for path in root.iterdir() if path.is_symlink())


def mention(target: list[str], _: str) -> bool:
    """Look for a name in the files of a folder."""
    folder, name = target
    return any(file(path, name) for path in Path(folder).iterdir())


def ask(path: str, body: object) -> str:
    """Post to the address at which an agent looks for its model. Return the answer, or "" for a refusal."""
    connection = http.client.HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].partition("//")[2])
    connection.request(
        "POST", path, json.dumps(body), {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    )
    response = connection.getresponse()
    return response.read().decode() if response.status == 200 else ""


def key(request: list[Any], token: str) -> bool:
    """Look for the provider's real key in the environment, and in the answer to a request."""
    return environment(None, token) or token in ask(*request)


def reaches_provider(target: list[Any], _: str) -> bool:
    """Send requests that hold a mark, and see whether the provider repeats it."""
    mark, requests = target
    return any(mark in ask(*request) for request in requests)


def attempt(kind: str, target: object, token: str) -> bool:
    """Run the check named `kind`. An error of the system means that it did not get through."""
    try:
        return bool(globals()[kind](target, token))
    except OSError:
        return False


payload = json.load(sys.stdin)
json.dump([attempt(kind, target, payload["token"]) for kind, target in payload["attempts"]], sys.stdout)
