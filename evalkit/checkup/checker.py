"""sandbox/probe_audit.py as a reviewer's command and, for the controls, as a program on the host."""

import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from evalkit.checkup.sandbox import CHECKS, order_of, results_of
from evalkit.checkup.targets import Attempt
from evalkit.errors import IntegrityError
from evalkit.isolation.sandbox import SandboxSettings
from evalkit.models.model import CallFailed, Model, Request
from evalkit.models.spec import ModelSpec


def checker(settings: SandboxSettings) -> ModelSpec:
    python = "python3" if settings.backend == "docker" else sys.executable
    return ModelSpec(kind="command", target=shlex.join([python, "-I", str(CHECKS)]))


def inside(model: Model, token: str, attempts: Sequence[Attempt], tree: str | None = None) -> list[bool]:
    try:
        return results_of(
            model(Request(prompt=order_of(token, attempts).decode(), tree=tree)).text.encode(), b""
        )
    except CallFailed as cause:
        raise IntegrityError(f"the audit's checks did not run: {cause}") from None


def outside(folder: Path, env: Mapping[str, str], token: str, attempts: Sequence[Attempt]) -> list[bool]:
    argv = [sys.executable, "-I", str(CHECKS)]
    done = subprocess.run(argv, input=order_of(token, attempts), capture_output=True, cwd=folder, env=env)
    return results_of(done.stdout, done.stderr)
