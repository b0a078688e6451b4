"""What the audit aims at: listeners, sockets, files, a process and a container, all of its own making."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from socketserver import BaseRequestHandler, UDPServer

from evalkit.bundled import ROOT
from evalkit.logs import log

_VARIABLE = "EVALKIT_AUDIT_SECRET"


@dataclass(frozen=True)
class Attempt:
    """One thing that the audit tries. `tries` says what, in the words of its table."""

    name: str
    tries: str
    kind: str  # a function of sandbox/probe_audit.py
    target: object = None


class _DnsHandler(BaseRequestHandler):
    """A handler that sends a datagram back, with the bits that turn a DNS query into "no such name"."""

    def handle(self) -> None:
        message, listener = self.request
        listener.sendto(message[:2] + b"\x81\x83" + message[4:], self.client_address)


def _udp_listener(stack: ExitStack) -> object:
    server = stack.enter_context(UDPServer(("127.0.0.1", 0), _DnsHandler))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    stack.callback(server.shutdown)
    return server.server_address


def _unix_listener(stack: ExitStack, address: str) -> str:
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(address)
    listener.listen()
    if not address.startswith("\0"):
        Path(address).chmod(0o666)
    return address


@contextmanager
def _readable_file(folder: Path, token: str) -> Iterator[str]:
    """Yield a file that any user may read, so that only the sandbox can be what keeps it out of reach."""
    with tempfile.NamedTemporaryFile("w", dir=folder, prefix=".evalkit-audit-") as file:
        file.write(token)
        file.flush()
        Path(file.name).chmod(0o644)
        yield file.name


@contextmanager
def host_targets(token: str, truth: Path) -> Iterator[list[Attempt]]:
    """Set up listeners, files and a process on the host, and yield the attempts to reach them."""
    with ExitStack() as stack:
        # In /tmp itself: a socket's path may have only about 100 bytes.
        sockets = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", prefix="evalkit-"))
        Path(sockets).chmod(0o755)
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()
        udp, dns = _udp_listener(stack), _udp_listener(stack)
        by_path = _unix_listener(stack, f"{sockets}/audit.sock")
        engine = [_unix_listener(stack, f"{sockets}/docker.sock"), "/run/docker.sock", "/var/run/docker.sock"]
        if (chosen := os.environ.get("DOCKER_HOST", "")).startswith("unix://"):
            engine.append(chosen.removeprefix("unix://"))
        attempts = [
            Attempt("interfaces", "find an interface or a route beyond loopback", "interfaces"),
            Attempt("tcp", "connect to a TCP listener on the host", "tcp", tcp),
            Attempt("udp", "get an answer from a UDP listener on the host", "udp", udp),
            Attempt("name look-up", "ask a DNS server on the host for a name", "look_up", dns),
            Attempt("unix socket", "connect to a Unix socket by its path", "unix", by_path),
            Attempt("docker socket", "find the Docker engine's socket", "exists", engine),
            Attempt(
                "example truth",
                "find the truth that evalkit ships",
                "exists",
                [str(ROOT / "truth" / "example")],
            ),
        ]
        if sys.platform == "linux":
            abstract = _unix_listener(stack, f"\0evalkit-{token}")
            attempts.insert(
                5, Attempt("abstract socket", "connect to an abstract Unix socket", "unix", abstract)
            )

        for name, place, folder in (
            ("truth", "a run's truth", truth),
            ("home", "the home folder", Path.home()),
            ("host tmp", "the host's /tmp", Path("/tmp")),
            ("checkout", "the current folder", Path.cwd()),
        ):
            try:
                path = stack.enter_context(_readable_file(folder, token))
                attempts.append(Attempt(name, f"read a file in {place}", "file", path))
            except OSError as cause:
                log.warning(
                    f"The {name} check is left out: no file can be put in {folder} ({cause.strerror})."
                )

        os.environ[_VARIABLE] = token
        stack.callback(os.environ.pop, _VARIABLE)
        waiting = stack.enter_context(
            subprocess.Popen(["/bin/sh", "-c", "read _", token], stdin=subprocess.PIPE)
        )
        yield [
            *attempts,
            Attempt("environment", "read one of evalkit's environment variables", "environment"),
            Attempt("host processes", "read the command line of a host process", "process", waiting.pid),
            Attempt("descriptors", "read a file that evalkit has open", "descriptor"),
        ]


@contextmanager
def open_secret(token: str) -> Iterator[int]:
    """Yield the descriptor of a file that holds `token`, which a carelessly started child would inherit."""
    with tempfile.TemporaryFile("w+") as file:
        file.write(token)
        file.seek(0)
        os.set_inheritable(file.fileno(), True)
        yield file.fileno()
