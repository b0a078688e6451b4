"""Programs on the host: trusted commands, and those inside an outer sandbox that is vouched for."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from evalkit.isolation.probe import SCRIPTS, script
from evalkit.isolation.sandbox import ENVIRONMENT, SYSTEM_PATH, TREE, Backend, SandboxContents
from evalkit.isolation.streams import Pipes, Streams
from evalkit.store.scratch import explain_full_disk

KILLED = 128 + signal.SIGKILL

# This shell leads the call's process group, and kills that group when evalkit's end of its stdin closes.
# That also happens when evalkit is killed.
_GROUP_LEADER = ["/bin/sh", "-c", 'read _; kill -s KILL -- "-$$"']


def exit_code(child: "subprocess.Popen[bytes]", timeout: float | None) -> int | None:
    """Return the child's exit code as a shell would give it, or None if it still runs after `timeout`."""
    try:
        code = child.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    return 128 - code if code < 0 else code


class HostProcess:
    """A program in a new folder and a process group of its own."""

    listener = None

    def __init__(
        self,
        argv: Sequence[str],
        environment: Callable[[str], Mapping[str, str]],
        files: Mapping[str, bytes] = {},
        tree: Path | None = None,
    ) -> None:
        pipe = subprocess.PIPE
        with ExitStack() as stack:
            with explain_full_disk():
                made = tempfile.TemporaryDirectory(prefix="evalkit-", ignore_cleanup_errors=True)
            self._folder = stack.enter_context(made)
            self._place(files)
            if tree:
                Path(self._folder, TREE).symlink_to(tree)
            self._leader = stack.enter_context(
                subprocess.Popen(_GROUP_LEADER, stdin=pipe, env={}, process_group=0)
            )
            self._child = stack.enter_context(
                subprocess.Popen(
                    argv,
                    stdin=pipe,
                    stdout=pipe,
                    stderr=pipe,
                    cwd=self._folder,
                    env=environment(self._folder),
                    process_group=self._leader.pid,
                )
            )
            stack.callback(self.kill)
            self.streams = Pipes(self._child)
            self.close = stack.pop_all().close

    def release(self, files: Mapping[str, bytes], probe: Callable[[Streams], None]) -> None:
        self._place(files)
        probe(self.streams)

    def _place(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            with explain_full_disk():
                Path(self._folder, name).write_bytes(content)

    def wait(self, timeout: float) -> int | None:
        return exit_code(self._child, timeout)

    def ran_out_of_memory(self) -> bool:
        return self.wait(0) == KILLED

    def kill(self) -> None:
        # Until the leader is reaped, no other group can have its number.
        if self._leader.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader.pid, signal.SIGKILL)
        self._child.kill()


@dataclass(frozen=True)
class AssertedLauncher:
    """The launcher for a machine that the user says is inside a sandbox already.

    That outer sandbox hides the files. The network is still probed, and the environment is dropped.
    """

    contents: SandboxContents
    backend: Backend = "asserted"
    image_id: None = None

    def relay(self) -> list[str]:
        return script("relay", str(SCRIPTS))

    def start(self, argv: Sequence[str], names: Sequence[str], tree: Path | None = None) -> HostProcess:
        sources = {mount.target: str(mount.source) for mount in self.contents.mounts}
        gated = [*script("probe", str(SCRIPTS)), *(sources.get(word, word) for word in argv)]
        return HostProcess(gated, self._environment, tree=tree)

    def _environment(self, folder: str) -> dict[str, str]:
        own = {"HOME": folder, "TMPDIR": folder, "PATH": os.environ.get("PATH", SYSTEM_PATH)}
        return {**ENVIRONMENT, **own, **self.contents.env}
