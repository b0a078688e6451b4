"""The audit's attempts to get out of a real sandbox. The control makes each again without the sandbox."""

import json
import secrets
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from evalkit.checkup.targets import Attempt, host_targets, open_secret
from evalkit.errors import IntegrityError
from evalkit.isolation.backends import choose_backend, open_sandbox, staging_for
from evalkit.isolation.bwrap.installs import with_python
from evalkit.isolation.gated_sandbox import GatedSandbox
from evalkit.isolation.host import AssertedLauncher
from evalkit.isolation.probe import SCRIPTS, START_SECONDS, ProbeFailed, open_probe, parse_address
from evalkit.isolation.sandbox import COPIES, Backend, Sandbox, SandboxContents, SandboxSettings
from evalkit.isolation.streams import stderr_tail
from evalkit.store.records import Record
from evalkit.store.scratch import locked_folder

CHECKS = SCRIPTS / "probe_audit.py"
# The real probe would stop a leaky sandbox before any check ran, and the audit is to say what leaks.
_OPEN_GATE = b'read -r && echo isolated && exec "$@"\n'

_Run = Callable[[bytes], tuple[bytes, bytes]]  # from stdin to stdout and stderr


class AuditCheck(Record):
    """One attempt of the audit, and whether the sandbox `held` against it."""

    name: str
    tries: str
    held: bool
    control: bool  # the same attempt did get through without the sandbox


class Audit(Record):
    """All of an audit's checks. It is `isolated` if every one held."""

    sandbox: Backend
    isolated: bool
    checks: tuple[AuditCheck, ...]

    @classmethod
    def of(cls, sandbox: Backend, checks: Sequence[AuditCheck]) -> "Audit":
        return cls(sandbox=sandbox, isolated=all(check.held for check in checks), checks=tuple(checks))


def audit(settings: SandboxSettings) -> Audit:
    """Audit the sandbox alone: its network, files, processes and privileges."""
    named = [
        Attempt(f"probe {text}", f"connect to {text}", "tcp", parse_address(text)) for text in settings.probe
    ]
    backend = choose_backend(settings)
    token = secrets.token_hex(12)
    with ExitStack() as stack:
        folder = stack.enter_context(locked_folder("evalkit-audit-", staging_for(settings)))
        truth, mount, outside = _make_folders(folder)
        settings = settings.replace(backend=backend, mounts=(mount,), protected=(truth,))
        checks = [_check_probe(settings)]
        lock = str(mount / "lock")
        attempts = [
            *stack.enter_context(host_targets(token, truth)),
            Attempt("mount writes", "write to a --mount", "write", str(mount)),
            Attempt("system writes", "find a system folder mounted for writing", "writable_system"),
            Attempt("privileges", "be root, hold a capability or be free to gain one", "privileges"),
            Attempt("earlier files", "find a file that the last call left", "left_files"),
            Attempt("earlier process", "find a process that the last call left", "left_process", lock),
            *named,
        ]
        beside: dict[Attempt, bool] = {}
        if backend == "docker":
            from evalkit.checkup.neighbour import neighbour

            address, reached = stack.enter_context(neighbour(token))
            beside[Attempt("other container", "connect to another container", "tcp", address)] = reached
        secret = stack.enter_context(open_secret(token))

        python, contents = _checker(backend)
        with open_sandbox(settings, contents) as sandbox:
            inside = _in_sandbox(sandbox, python)
            through = _run_attempts(inside, token, lock, [*attempts, *beside])
        controls = _run_attempts(_on_host(outside, secret), token, lock, attempts)

    tried = checks_of([*attempts, *beside], through, [*controls, *beside.values()])
    return Audit.of(backend, [*checks, *tried])


def checks_of(
    attempts: Sequence[Attempt], through: Sequence[bool], controls: Sequence[bool]
) -> list[AuditCheck]:
    """Return a check for each attempt, from whether it got through in the sandbox and in the control."""
    return [
        AuditCheck(name=attempt.name, tries=attempt.tries, held=not got_through, control=control)
        for attempt, got_through, control in zip(attempts, through, controls, strict=True)
    ]


def encode_attempts(token: str, attempts: Sequence[Attempt]) -> bytes:
    """Return the attempts as the JSON that sandbox/probe_audit.py reads."""
    return json.dumps(
        {"token": token, "attempts": [(attempt.kind, attempt.target) for attempt in attempts]}
    ).encode()


def decode_results(stdout: bytes, stderr: bytes) -> list[bool]:
    """Return which attempts got through, from the output of sandbox/probe_audit.py."""
    try:
        return list(json.loads(stdout))
    except ValueError:
        raise IntegrityError(f"the audit's checks did not run: {stderr_tail(stderr)}") from None


def _make_folders(folder: Path) -> tuple[Path, Path, Path]:
    """Make the audit's folders, open to all, so that permissions cannot do the sandbox's work for it."""
    truth, mount, outside = folder / "truth", folder / "mount", folder / "outside"
    for made in (truth, mount, outside):
        made.mkdir()
        made.chmod(0o777)
    (mount / "lock").touch()
    (mount / "lock").chmod(0o644)
    return truth, mount, outside


def _checker(backend: Backend) -> tuple[str, SandboxContents]:
    """Return the interpreter for the checks, and what a sandbox must hold for them.

    Under bwrap they run on evalkit's own interpreter, whose install is the hardest to share.
    """
    contents = SandboxContents(
        files={f"{COPIES}/probe.bash": _OPEN_GATE, f"{COPIES}/audit.py": CHECKS.read_bytes()}
    )
    if backend == "docker":
        return "python3", contents
    return with_python(contents, Path(sys.executable))


def _in_sandbox(sandbox: Sandbox, python: str) -> _Run:
    def run(payload: bytes) -> tuple[bytes, bytes]:
        outcome = sandbox.call([python, "-I", f"{COPIES}/audit.py"], payload, {}, START_SECONDS)
        return outcome.stdout, outcome.stderr

    return run


def _on_host(folder: Path, secret: int) -> _Run:
    def run(payload: bytes) -> tuple[bytes, bytes]:
        argv = [sys.executable, "-I", str(CHECKS)]
        done = subprocess.run(argv, input=payload, capture_output=True, cwd=folder, pass_fds=[secret])
        return done.stdout, done.stderr

    return run


def _run_attempts(run: _Run, token: str, lock: str, attempts: Sequence[Attempt]) -> list[bool]:
    """Return which attempts got through.

    An earlier call first leaves files and a process for them to find.
    """
    if decode_results(*run(encode_attempts(token, [Attempt("", "", "leave", lock)]))) != [True]:
        raise IntegrityError(
            "the audit could not leave a file and a process behind, so it cannot look for them."
        )
    return decode_results(*run(encode_attempts(token, attempts)))


def _check_probe(settings: SandboxSettings) -> AuditCheck:
    with open_sandbox(settings, SandboxContents()) as sandbox:
        held = not _probe_fails(sandbox)
    with (
        open_probe((), shares_loopback=False) as probe,
        closing(GatedSandbox(AssertedLauncher(SandboxContents()), probe)) as bare,
    ):
        control = _probe_fails(bare)
    return AuditCheck(
        name="probe", tries="set off the probe that runs before every call", held=held, control=control
    )


def _probe_fails(sandbox: Sandbox) -> bool:
    try:
        sandbox.call(["true"], b"", {}, START_SECONDS)
    except ProbeFailed:
        return True
    return False
