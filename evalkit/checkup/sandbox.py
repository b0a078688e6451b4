"""Tries to get out of a real sandbox, and makes each attempt again without it, as the control."""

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
from evalkit.isolation.streams import last_words
from evalkit.store.records import Record
from evalkit.store.scratch import held_folder

CHECKS = SCRIPTS / "probe_audit.py"
# The real probe would stop a leaky sandbox before any check ran, and the audit is to say what leaks.
_OPEN_GATE = b'read -r && echo isolated && exec "$@"\n'

_Run = Callable[[bytes], tuple[bytes, bytes]]  # from stdin to stdout and stderr


class AuditCheck(Record):
    name: str
    tries: str
    held: bool
    control: bool  # the same attempt did get through without the sandbox


class Audit(Record):
    sandbox: Backend
    isolated: bool
    checks: tuple[AuditCheck, ...]

    @classmethod
    def of(cls, sandbox: Backend, checks: Sequence[AuditCheck]) -> "Audit":
        return cls(sandbox=sandbox, isolated=all(check.held for check in checks), checks=tuple(checks))


def audit(settings: SandboxSettings) -> Audit:
    named = [
        Attempt(f"probe {text}", f"connect to {text}", "tcp", parse_address(text)) for text in settings.probe
    ]
    backend = choose_backend(settings)
    token = secrets.token_hex(12)
    with ExitStack() as stack:
        folder = stack.enter_context(held_folder("evalkit-audit-", staging_for(settings)))
        truth, mount, outside = _lay_out(folder)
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
            through = _attempt(inside, token, lock, [*attempts, *beside])
        controls = _attempt(_on_host(outside, secret), token, lock, attempts)

    tried = checks_of([*attempts, *beside], through, [*controls, *beside.values()])
    return Audit.of(backend, [*checks, *tried])


def checks_of(
    attempts: Sequence[Attempt], through: Sequence[bool], controls: Sequence[bool]
) -> list[AuditCheck]:
    return [
        AuditCheck(name=attempt.name, tries=attempt.tries, held=not got_through, control=control)
        for attempt, got_through, control in zip(attempts, through, controls, strict=True)
    ]


def order_of(token: str, attempts: Sequence[Attempt]) -> bytes:
    return json.dumps({"token": token, "attempts": [(one.kind, one.target) for one in attempts]}).encode()


def results_of(stdout: bytes, stderr: bytes) -> list[bool]:
    try:
        return list(json.loads(stdout))
    except ValueError:
        raise IntegrityError(f"the audit's checks did not run: {last_words(stderr)}") from None


def _lay_out(folder: Path) -> tuple[Path, Path, Path]:
    """Permissions are left open, so that they cannot do the sandbox's work for it."""
    truth, mount, outside = folder / "truth", folder / "mount", folder / "outside"
    for made in (truth, mount, outside):
        made.mkdir()
        made.chmod(0o777)
    (mount / "lock").touch()
    (mount / "lock").chmod(0o644)
    return truth, mount, outside


def _checker(backend: Backend) -> tuple[str, SandboxContents]:
    """Under bwrap the checks run on evalkit's own interpreter, whose install is the hardest to share."""
    contents = SandboxContents(
        files={f"{COPIES}/probe.bash": _OPEN_GATE, f"{COPIES}/audit.py": CHECKS.read_bytes()}
    )
    if backend == "docker":
        return "python3", contents
    return with_python(contents, Path(sys.executable))


def _in_sandbox(sandbox: Sandbox, python: str) -> _Run:
    def run(order: bytes) -> tuple[bytes, bytes]:
        outcome = sandbox.call([python, "-I", f"{COPIES}/audit.py"], order, {}, START_SECONDS)
        return outcome.stdout, outcome.stderr

    return run


def _on_host(folder: Path, secret: int) -> _Run:
    def run(order: bytes) -> tuple[bytes, bytes]:
        argv = [sys.executable, "-I", str(CHECKS)]
        done = subprocess.run(argv, input=order, capture_output=True, cwd=folder, pass_fds=[secret])
        return done.stdout, done.stderr

    return run


def _attempt(run: _Run, token: str, lock: str, attempts: Sequence[Attempt]) -> list[bool]:
    """Which attempts got through, in a call that follows one which left all that it could."""
    if results_of(*run(order_of(token, [Attempt("", "", "leave", lock)]))) != [True]:
        raise IntegrityError(
            "the audit could not leave a file and a process behind, so it cannot look for them."
        )
    return results_of(*run(order_of(token, attempts)))


def _check_probe(settings: SandboxSettings) -> AuditCheck:
    with open_sandbox(settings, SandboxContents()) as sandbox:
        held = not _probe_objects(sandbox)
    with (
        open_probe((), shares_loopback=False) as probe,
        closing(GatedSandbox(AssertedLauncher(SandboxContents()), probe)) as bare,
    ):
        control = _probe_objects(bare)
    return AuditCheck(
        name="probe", tries="set off the probe that runs before every call", held=held, control=control
    )


def _probe_objects(sandbox: Sandbox) -> bool:
    try:
        sandbox.call(["true"], b"", {}, START_SECONDS)
    except ProbeFailed:
        return True
    return False
