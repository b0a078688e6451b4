"""The bwrap backend, by itself or under `unshare -rn`."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import certifi

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.isolation import conda, platforms
from evalkit.isolation.bwrap.installs import with_python
from evalkit.isolation.bwrap.view import NAMESPACES, View, system_arguments
from evalkit.isolation.host import KILLED, exit_code
from evalkit.isolation.probe import START_SECONDS, copied_files, listener_argv, script
from evalkit.isolation.sandbox import NOBODY, TREE, WORK, Backend, SandboxContents, SandboxSettings
from evalkit.isolation.streams import PipePair, Pipes, Streams, stderr_tail
from evalkit.store.scratch import explain_full_disk

PACKAGE = "bubblewrap ==0.11.1"

_ACCOUNTS = {
    "/etc/passwd": b"nobody:x:%d:%d::/tmp:/bin/sh\n" % (NOBODY, NOBODY),
    "/etc/group": b"nobody:x:%d:\n" % NOBODY,
    "/etc/hosts": b"127.0.0.1 localhost sandbox\n",
}
# Some programs do not start without root certificates, even offline. The host's own may name its owner, so
# the sandbox gets the public ones.
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


@dataclass(frozen=True)
class Bwrap:
    """A bwrap that has been seen to work.

    It is started from `folder`, so that no process list shows its path.
    """

    folder: Path
    argv: tuple[str, ...]
    limits_tmpfs: bool


def find_bwrap() -> Path | None:
    """Return the bwrap on PATH, or else one that evalkit has installed already."""
    if found := shutil.which("bwrap"):
        return Path(found).absolute()
    prefix = conda.installed(PACKAGE)
    return prefix / "bin" / "bwrap" if prefix else None


def working_bwrap(backend: Backend) -> Bwrap:
    """Return a bwrap that works here, installing it if it is missing.

    An IntegrityError says why none does.
    """
    if sys.platform != "linux":
        raise IntegrityError("bwrap needs Linux. Start Docker, and use --sandbox docker.")
    try:
        program = find_bwrap() or conda.install(PACKAGE) / "bin" / "bwrap"
    except EvalkitError as cause:
        raise IntegrityError(f"bwrap is not installed, and evalkit {cause}") from cause
    argv = ["./bwrap"]
    if backend == "unshare":
        if not (unshare := shutil.which("unshare")):
            raise IntegrityError("unshare is not installed. Install util-linux, or use --sandbox bwrap.")
        argv = [unshare, "-rn", *argv]
    trial = [*argv, *NAMESPACES, *system_arguments()]
    end = ["--tmpfs", "/tmp", "/bin/sh", "-c", "bash -c :"]
    for size in (["--size", "4096"], []):  # bwrap has had --size since 0.7
        try:
            done = subprocess.run(
                trial + size + end, cwd=program.parent, env={}, capture_output=True, timeout=START_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as cause:
            raise IntegrityError(f"{program} does not run: {cause}. Install bubblewrap again.") from cause
        if done.returncode == 0:
            return Bwrap(program.parent, tuple(argv), limits_tmpfs=bool(size))
    remedy = platforms.namespace_remedy(program)
    raise IntegrityError(f"{backend} cannot make a sandbox here ({stderr_tail(done.stderr)}). {remedy}")


class _Process:
    def __init__(
        self,
        child: "subprocess.Popen[bytes]",
        file_pipes: Mapping[str, BinaryIO],
        listener: Streams | None,
        kept: ExitStack,
    ) -> None:
        self._child, self._file_pipes, self._kept = child, file_pipes, kept
        self.listener = listener
        self.streams = Pipes(child)

    def release(self, files: Mapping[str, bytes], probe: Callable[[Streams], None]) -> None:
        for name, write_end in self._file_pipes.items():
            with suppress(BrokenPipeError), write_end:  # bwrap has failed, and the probe will say why
                write_end.write(files[name])
        probe(self.streams)

    def wait(self, timeout: float) -> int | None:
        # bwrap holds the output open until it exits. A timed wait would poll, and lose a millisecond.
        return exit_code(self._child, None if self.streams.closed else timeout)

    def ran_out_of_memory(self) -> bool:
        return self._child.returncode == KILLED

    def kill(self) -> None:
        # The group holds the sandbox's first process, whose end takes all the others.
        if self._child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._child.wait()
        self.streams.close()
        self._kept.close()


@dataclass(frozen=True)
class BwrapLauncher:
    """The Launcher that starts each sandbox with bwrap."""

    backend: Backend
    bwrap: Bwrap
    view: View
    copies: Mapping[str, int]  # descriptors of unnamed files, keyed by their path inside
    python: str | None  # the interpreter for sandbox/listener.py, where that is needed
    image_id: None = None

    def relay(self) -> list[str]:
        return script("relay")

    def start(self, argv: Sequence[str], names: Sequence[str], tree: Path | None = None) -> _Process:
        with ExitStack() as passed, ExitStack() as kept:
            descriptors: list[int] = []

            def pass_to_child(descriptor: int) -> str:
                passed.callback(os.close, descriptor)
                descriptors.append(descriptor)
                return str(descriptor)

            options = self.view.arguments()
            for target, copy in self.copies.items():
                # Opened anew, because sandboxes that start together must not share an offset.
                options += ["--file", pass_to_child(os.open(f"/proc/self/fd/{copy}", os.O_RDONLY)), target]
                options += ["--chmod", "0555", target]
            options += ["--ro-bind", str(tree), f"{WORK}/{TREE}"] if tree else []
            options += self.view.read_only_arguments()
            # bwrap waits at these pipes, with all else in place, until the call brings its files.
            file_pipes: dict[str, BinaryIO] = {}
            for name in names:
                read_end, write_end = os.pipe()
                file_pipes[name] = kept.enter_context(os.fdopen(write_end, "wb"))
                options += ["--file", pass_to_child(read_end), f"{WORK}/{name}"]
            listener = None
            if self.python:
                (its_in, inward), (outward, its_out) = os.pipe(), os.pipe()
                kept.callback(os.close, inward)
                kept.callback(os.close, outward)
                argv = [*listener_argv(self.python), pass_to_child(its_in), pass_to_child(its_out), *argv]
                listener = PipePair(inward, outward)
            # On the command line, the host's paths would show in /proc/1/cmdline.
            hidden = pass_to_child(_unnamed_file(b"".join(os.fsencode(option) + b"\0" for option in options)))
            child = subprocess.Popen(
                [*self.bwrap.argv, "--args", hidden, *script("probe"), *argv],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self.bwrap.folder,
                env={},  # --clearenv would leave ours in /proc/1/environ
                pass_fds=descriptors,
                start_new_session=True,
            )
            return _Process(child, file_pipes, listener, kept.pop_all())


def _unnamed_file(content: bytes) -> int:
    """Return the descriptor of a deleted temporary file that holds `content`."""
    with explain_full_disk(), tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        return os.dup(file.fileno())


@contextmanager
def open_bwrap(
    backend: Backend, settings: SandboxSettings, contents: SandboxContents
) -> Iterator[BwrapLauncher]:
    """Yield a launcher whose bwrap sandboxes hold `contents`."""
    bwrap = working_bwrap(backend)
    python, contents = with_python(contents) if contents.listens else (None, contents)
    view = View(settings, contents, limit_tmpfs=bwrap.limits_tmpfs)
    with ExitStack() as stack:
        copies = {}
        certificates = {_CERTIFICATES: Path(certifi.where()).read_bytes()}
        for target, content in (_ACCOUNTS | certificates | copied_files(contents)).items():
            if not view.shows(target):
                copies[target] = _unnamed_file(content)
                stack.callback(os.close, copies[target])
        yield BwrapLauncher(backend, bwrap, view, copies, python)
