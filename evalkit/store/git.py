"""Running git so that a repository's hooks, filters and remotes, and the user's settings, have no effect."""

import os
import subprocess
from pathlib import Path
from typing import BinaryIO

from evalkit.errors import EvalkitError


class GitFailed(EvalkitError):
    """An error that git reported, or the lack of git."""


def git_environment() -> dict[str, str]:
    """Return the variables under which git reads no configuration of the user's, and has no network."""
    own = {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ALLOW_PROTOCOL": "",
        "LC_ALL": "C",
    }
    return {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ} | own


def git(folder: Path, *words: str, stdin: bytes | BinaryIO = b"") -> bytes:
    """Run git in `folder`, and return its output."""
    data, file = (stdin, None) if isinstance(stdin, bytes) else (None, stdin)
    try:
        done = subprocess.run(
            ["git", "-C", folder, *words], input=data, stdin=file, capture_output=True, env=git_environment()
        )
    except FileNotFoundError:
        raise GitFailed("git is not installed") from None
    if done.returncode:
        raise GitFailed(" ".join(done.stderr.decode(errors="replace").split())[:300].rstrip("."))
    return done.stdout


def init_borrowing(folder: Path, hashing: str, objects: Path | None) -> Path:
    """Make an empty repository in `folder` that reads another's `objects`, and return the folder."""
    git(folder, "init", "--quiet", "--bare", "--template=", f"--object-format={hashing}")
    if objects:
        (folder / "objects" / "info" / "alternates").write_bytes(os.fsencode(objects))
    return folder
