"""The files that a sandboxed command names: how they reach it, and how they identify it."""

import os
import shutil
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from evalkit import limits
from evalkit.isolation.bwrap.installs import Installs, find_program, stands_alone
from evalkit.isolation.bwrap.view import in_system, own_mounts
from evalkit.isolation.code_guard import CodeGuard
from evalkit.isolation.guard import Guard, real, walk
from evalkit.isolation.sandbox import (
    COPIES,
    SYSTEM_PATH,
    WORK,
    Backend,
    Mount,
    SandboxContents,
    SandboxSettings,
)
from evalkit.models.command.line import Word, rewrite, words
from evalkit.models.file_snapshot import IGNORED_NAMES, FileSnapshot
from evalkit.store.digests import digest, file_digest

SMALL_BYTES = 16 * limits.MIB

# These mean the call's own files, even where evalkit's working folder has files of the same name.
_CALL_FILES = ("persona.md", "hunk.json")
_NEVER_NAMED = ("/proc", "/sys", "/dev", "/etc")


@dataclass(frozen=True)
class PortableCommand:
    """A command line rewritten for a sandbox, with what the sandbox must hold for it."""

    command: str
    contents: SandboxContents
    stamps: list[str]  # one for each file or package that could change its answers
    own_stamps: list[str]  # those of them that are the same on every machine
    snapshot: FileSnapshot  # covers the files that are not copied into the sandbox


def redirect_targets(named: list[Word]) -> set[Path]:
    """Return the files that the command line writes to."""
    return {word.path for word in named if word.role in ("output", "appended")}


def program_of(word: Word) -> Path | None:
    """Return the program that the shell would run for `word`, if there is one."""
    return find_program(str(word.path) if "/" in word.text else word.text)


def for_sandbox(command: str, settings: SandboxSettings, backend: Backend) -> PortableCommand:
    """Rewrite `command` to run in a sandbox. One that names a run's truth or code is an IntegrityError."""
    guard = Guard(settings.protected)
    for path in settings.mounts:
        guard.check_mount(path)  # before they are walked for their stamps
    named, own = words(command), (*_CALL_FILES, *settings.call_files)
    for word in named:
        if word.role not in ("output", "appended") and not is_call_file(word, own) and names_a_path(word):
            guard.check_named(word.path)
    mounted = own_mounts(settings)
    placer = _FilePlacer(mounted, backend, redirect_targets(named), own)
    inside = rewrite(command, placer.place)
    code_guard = CodeGuard(settings.under_test)
    for path in placer.named:
        code_guard.check(path)
    snapshot = FileSnapshot([*(mount.source for mount in mounted), *placer.uncopied()])
    folders = [_tree_stamp(mount.source) for mount in mounted]
    stamps = [mark for mark, _ in folders] + placer.stamps()
    own_stamps = [mark if is_small else "large" for mark, is_small in folders]
    own_stamps += [stamp(path) for path in placer.named if is_own_file(path)]
    return PortableCommand(inside, placer.contents(), stamps, own_stamps, snapshot)


class _FilePlacer:
    """The choice, for each file that a command names, of whether it is copied or mounted, and where."""

    def __init__(
        self, mounted: list[Mount], backend: Backend, written: set[Path], own: Collection[str]
    ) -> None:
        self._own = own
        self._mounted = mounted
        self._backend = backend
        self._written = written
        self._installs = Installs()
        self.named: list[Path] = []
        self._folders: dict[Path, str] = {}
        self._copies: dict[str, bytes] = {}
        self._copied: set[Path] = set()
        self._large: list[Mount] = []

    def place(self, word: Word) -> str | None:
        """Return the path that `word` has inside the sandbox, or None to leave the word as it is."""
        if is_call_file(word, self._own):
            return word.text.removeprefix(f"{WORK}/") if self._backend == "asserted" else None
        if word.path in self._written:
            return None
        if word.role == "program":
            return self._program(word)
        if not names_a_path(word):
            return None
        if not word.path.is_file():
            return str(word.path) if self._backend == "asserted" else self._within_mount(word.path)
        if os.access(word.path, os.X_OK) and not stands_alone(word.path):
            return self._installed(word.path)
        return self._file(word.path)

    def _program(self, word: Word) -> str | None:
        by_path = "/" in word.text
        if self._backend == "docker" and not by_path:
            return None
        if not (program := program_of(word)):
            # A script that lacks its x bit should fail inside for that, not for being absent.
            return self._file(word.path) if by_path and names_a_path(word) and word.path.is_file() else None
        if stands_alone(program):
            return self._file(program)
        placed = self._installed(program)
        # A name that is found inside stays as it is: it may also be one of the shell's builtins.
        usual = None if by_path else shutil.which(word.text, path=SYSTEM_PATH)
        return None if usual and in_system(program) and program.samefile(usual) else placed

    def _installed(self, program: Path) -> str:
        if self._backend == "docker":
            return self._within_mount(program) or str(program)
        self._installs.add(program)
        return str(program)

    def _file(self, path: Path) -> str:
        self.named.append(path)
        if self._backend != "docker" and os.access(path, os.X_OK):
            self._installs.add_interpreter(path)
        if self._backend == "asserted":
            return str(path)
        if self._backend != "docker" and in_system(real(path)):
            return str(real(path))
        if inside := self._within_mount(path):
            return inside
        target = f"{self._folders.setdefault(path.parent, f'{COPIES}/{len(self._folders)}')}/{path.name}"
        if path.stat().st_size <= SMALL_BYTES:
            self._copies[target] = path.read_bytes()
            self._copied.add(path)
        elif Mount(path, target) not in self._large:
            self._large.append(Mount(path, target))
        return target

    def _within_mount(self, path: Path) -> str | None:
        place = real(path)
        for mount in self._mounted:
            if place.is_relative_to(mount.source):
                return str(mount.target / place.relative_to(mount.source))
        return None

    def contents(self) -> SandboxContents:
        if self._backend == "asserted":
            return SandboxContents()
        return SandboxContents(
            mounts=(*self._large, *(Mount(part, str(part)) for part in sorted(self._installs.parts))),
            env={} if self._backend == "docker" else self._installs.environment(),
            files=self._copies,
            links=self._installs.links,
        )

    def uncopied(self) -> list[Path]:
        return [path for path in (*self.named, *self._installs.programs) if path not in self._copied]

    def stamps(self) -> list[str]:
        return [*map(stamp, [*self.named, *self._installs.programs]), *_packages(self._installs.parts)]


def is_call_file(word: Word, names: Collection[str]) -> bool:
    """Return whether `word` names one of the call's own files, or a path within one of its folders."""
    steps = word.text.removeprefix(f"{WORK}/").removeprefix("./").split("/")
    return steps[0] in names and ".." not in steps


def names_a_path(word: Word) -> bool:
    """Return whether `word` names a file or folder. A bare name is more often a subcommand than a folder."""
    if not os.path.exists(word.path):  # noqa: PTH110 (this one takes a name that is too long)
        return False
    if any(path.is_relative_to(place) for place in _NEVER_NAMED for path in (word.path, real(word.path))):
        return False
    may_be_folder = "/" in word.text.lstrip("/") or word.role == "variable" or word.program == "cd"
    return word.path.is_file() or (may_be_folder and word.path.is_dir())


def stamp(path: Path) -> str:
    """Return what identifies a file's content: its digest or, if it is large, its size and time."""
    status = path.stat()
    if status.st_size > SMALL_BYTES:
        return f"{status.st_size}@{status.st_mtime_ns}"
    return file_digest(path)


def is_own_file(path: Path) -> bool:
    """Return whether a command brings this file along, as it does a script. Installed programs differ."""
    return path.stat().st_size <= SMALL_BYTES and stands_alone(path)


def _tree_stamp(root: Path) -> tuple[str, bool]:
    """Return what identifies a folder, and whether it is small.

    A small one goes by its files' digests, and a large one by their sizes and times.
    """
    entries = [
        (path, status)
        for path, status in walk(root)
        if not stat.S_ISDIR(status.st_mode) and not IGNORED_NAMES & set(path.relative_to(root).parts)
    ]
    small = sum(status.st_size for _, status in entries) <= SMALL_BYTES

    def mark(path: Path, status: os.stat_result) -> object:
        if stat.S_ISLNK(status.st_mode):
            return str(path.readlink())
        return file_digest(path) if small else (status.st_size, status.st_mtime_ns)

    return digest([(str(path.relative_to(root)), mark(path, status)) for path, status in entries]), small


def _packages(parts: Iterable[Path]) -> list[str]:
    """Return the Python packages of an install, whose folder names carry their versions."""
    return sorted(found.name for part in parts for found in part.glob("python*/site-packages/*.dist-info"))
