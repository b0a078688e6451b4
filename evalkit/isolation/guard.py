"""What may not enter a sandbox: any run's truth, the home folder, and ways back to the host."""

import os
import stat
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.isolation.histories import history_of_folder
from evalkit.isolation.sandbox import COPIES, WORK
from evalkit.store.answer_files import fixed_places, recognised

USE_TREE = (
    "To show a reviewer the repository, pass --tree (with --clone PATH), which gives it each commented "
    "revision without its history. Copy the reviewer's own files to a folder outside any such clone, and "
    "name or --mount only those."
)
_KEEP_APART = "Keep the model's files in a folder of their own, and name or --mount only those."
# Sockets, devices and processes lie in the first four. Under WSL, the last starts Windows programs.
_WAYS_OUT = tuple(map(Path, ("/run", "/proc", "/sys", "/dev", "/mnt/c")))


def real(path: Path | str) -> Path:
    """Return `path` with every link resolved. Unlike Path.resolve, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def walk(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield `root` and all under it with their status, in a fixed order. Links are not followed."""
    status = root.lstat()
    yield root, status
    if stat.S_ISDIR(status.st_mode):
        for child in sorted(root.iterdir()):
            yield from walk(child)


class Guard:
    """The checks on what a sandbox may see. Each raises IntegrityError for a path that it may not."""

    def __init__(self, protected: Sequence[Path]) -> None:
        self.protected = [real(path) for path in (*protected, *fixed_places())]

    def check_named(self, path: Path) -> None:
        """Check a path that a command line names, or that a sandbox is to see by itself."""
        place = real(path)
        for secret in self.protected:
            if place.is_relative_to(secret):
                within = "" if place == secret else "inside "
                refuse(path, f"it is {within}{secret}, which a run protects", _remedy(secret))
        if place.is_file() and (cause := self._secret_file(place, place.stat())):
            refuse(path, f"it is {cause}")

    def check_install(self, path: Path) -> None:
        """Check a part of a program's install. Protected paths within it are hidden later, not refused."""
        place = real(path)
        if real(Path.home()).is_relative_to(place):
            refuse(path, "it is the home folder, or holds it")
        for way_out in _WAYS_OUT:
            if place.is_relative_to(way_out) or way_out.is_relative_to(place):
                refuse(path, f"{way_out} leads out of the sandbox")
        self.check_named(path)

    def check_mount(self, path: Path) -> None:
        """Check a user's --mount, and everything in it."""
        place = real(path)
        if not place.exists():
            raise EvalkitError(f"cannot mount {path}: there is no such file or folder. Check the path.")
        self.check_install(path)
        for secret in self.protected:
            if secret.is_relative_to(place):
                refuse(path, f"it holds {secret}, which a run protects", _remedy(secret))
        if os.path.abspath(path) in (WORK, COPIES, "/tmp"):  # noqa: PTH100
            refuse(path, "the sandbox has a folder of its own there")
        for entry, status in walk(place):
            if stat.S_ISLNK(status.st_mode):
                self.check_named(entry)
            elif stat.S_ISREG(status.st_mode):
                if cause := self._secret_file(entry, status):
                    refuse(path, f"{entry} is {cause}")
            elif not stat.S_ISDIR(status.st_mode):
                refuse(path, f"{entry} is a socket, pipe or device, which leads out of the sandbox")

    def _secret_file(self, path: Path, status: os.stat_result) -> str | None:
        if status.st_nlink > 1 and (twin := self._linked.get((status.st_dev, status.st_ino))):
            return f"a hard link to {twin}, which a run protects"
        return recognised(path)

    @cached_property
    def _linked(self) -> dict[tuple[int, int], Path]:
        return {
            (status.st_dev, status.st_ino): path
            for secret in self.protected
            if secret.exists()
            for path, status in walk(secret)
            if stat.S_ISREG(status.st_mode) and status.st_nlink > 1
        }


def _remedy(secret: Path) -> str:
    return USE_TREE if history_of_folder(secret) else _KEEP_APART


def refuse(path: Path, cause: str, remedy: str = _KEEP_APART) -> NoReturn:
    """Raise the error that keeps `path` out of a sandbox."""
    raise IntegrityError(f"the model may not see {path}: {cause}. {remedy}")
