"""Running git so that a repository's hooks, filters and remotes, and the user's settings, have no effect."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from evalkit.errors import EvalkitError
from evalkit.limits import MIB


class GitFailed(EvalkitError):
    """An error that git reported, or the lack of git."""


def git_environment() -> dict[str, str]:
    """Return the variables under which git reads no configuration of the user's, and has no network."""
    own = {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_ALLOW_PROTOCOL": "",
        "GIT_NO_LAZY_FETCH": "1",
        "HOME": os.devnull,  # without one, git refuses a clone whose settings have a path with ~
        "LC_ALL": "C",
        # With these, glibc keeps the memory that git frees, which nearly halves a blame of a large file.
        "MALLOC_MMAP_THRESHOLD_": str(32 * MIB),
        "MALLOC_TRIM_THRESHOLD_": str(32 * MIB),
    }
    return {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ} | own


def git(
    folder: Path,
    *words: str,
    stdin: bytes | BinaryIO = b"",
    may_say_no: bool = False,
    env: Mapping[str, str] | None = None,
) -> bytes:
    """Run git in `folder`, and return its output. With `may_say_no`, exit code 1 is an answer too."""
    data, file = (stdin, None) if isinstance(stdin, bytes) else (None, stdin)
    env = git_environment() if env is None else env
    try:
        done = subprocess.run(
            ["git", "-C", folder, *words], input=data, stdin=file, capture_output=True, env=env
        )
    except FileNotFoundError:
        raise GitFailed("git is not installed") from None
    if done.returncode and not (may_say_no and done.returncode == 1):
        raise _failure(done.stderr)
    return done.stdout


@contextmanager
def git_stream(folder: Path, *words: str) -> Iterator[IO[bytes]]:
    """Run git in `folder`, and yield its output as a stream. An error in the block stops git."""
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            ["git", "-C", folder, *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=git_environment(),
        ) as process,
    ):
        assert process.stdout
        try:
            yield process.stdout
        except BaseException:
            process.kill()
            raise
        process.stdout.close()
        if process.wait():
            errors.seek(0)
            raise _failure(errors.read())


def _failure(errors: bytes) -> GitFailed:
    return GitFailed(" ".join(errors.decode(errors="replace").split())[:300].rstrip("."))


def rev_parse(clone: Path, *words: str) -> str:
    """Ask `git rev-parse` in a clone. The clone may be another user's, since this runs nothing in it."""
    return os.fsdecode(git(clone, "-c", "safe.directory=*", "rev-parse", *words)).removesuffix("\n")


def locate_history(clone: Path) -> tuple[Path, str]:
    """Return a clone's .git, or that of the work tree which it was added to, and the name of its hash."""
    hashing, _, history = rev_parse(clone, "--show-object-format", "--git-common-dir").partition("\n")
    return (clone / history).resolve(), hashing


def init_borrowing(folder: Path, hashing: str, objects: Path | None) -> Path:
    """Make an empty repository in `folder` that reads another's `objects`, and return the folder."""
    git(folder, "init", "--quiet", "--bare", "--template=", f"--object-format={hashing}")
    if objects:
        (folder / "objects" / "info" / "alternates").write_bytes(os.fsencode(objects))
    return folder
