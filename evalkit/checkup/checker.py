"""sandbox/probe_audit.py as a reviewer's command and, for the controls, as a program on the host."""

import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from evalkit.checkup.sandbox import CHECKS, decode_results, encode_attempts
from evalkit.checkup.targets import Attempt
from evalkit.errors import IntegrityError
from evalkit.isolation.sandbox import SandboxSettings
from evalkit.models.model import CallFailed, Model, Request
from evalkit.models.spec import ModelSpec


def checker(settings: SandboxSettings) -> ModelSpec:
    """Return the model whose command runs the checks."""
    python = "python3" if settings.backend == "docker" else sys.executable
    return ModelSpec(kind="command", target=shlex.join([python, "-I", str(CHECKS)]))


def inside(model: Model, token: str, attempts: Sequence[Attempt], tree: str | None = None) -> list[bool]:
    """Make the attempts through `model`, in its sandbox, and return which got through."""
    try:
        return decode_results(
            model(Request(prompt=encode_attempts(token, attempts).decode(), tree=tree)).text.encode(), b""
        )
    except CallFailed as cause:
        raise IntegrityError(f"the audit's checks did not run: {cause}") from None


def outside(folder: Path, env: Mapping[str, str], token: str, attempts: Sequence[Attempt]) -> list[bool]:
    """Make the attempts on the host, and return which got through."""
    argv = [sys.executable, "-I", str(CHECKS)]
    done = subprocess.run(
        argv, input=encode_attempts(token, attempts), capture_output=True, cwd=folder, env=env
    )
    return decode_results(done.stdout, done.stderr)
