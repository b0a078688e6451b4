"""Which parts of the host a program needs in order to run inside bwrap."""

import glob
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalkit.bundled import PACKAGE
from evalkit.isolation.bwrap.view import in_system
from evalkit.isolation.guard import real
from evalkit.isolation.sandbox import SYSTEM_PATH, Mount, SandboxContents

_LIBRARIES = ("lib", "lib64", "libexec")
# The parts of an install that programs use, keyed by the file or folder that marks that kind of install.
# The rest of its folder may be a project, or hold keys.
_PREFIXES = {
    "pyvenv.cfg": ("pyvenv.cfg", "bin", "share", *_LIBRARIES),
    "conda-meta": ("bin", "share", "ssl", "go", "*-conda-*", *_LIBRARIES),
    "go.env": ("go.env", "VERSION", "bin", "pkg", "src", "lib"),  # Go's root
    "Cellar": ("bin", "opt", "Cellar", *_LIBRARIES),
}
_LINK_DEPTH = 40


def find_program(word: str) -> Path | None:
    """Return what the shell would run for `word`. A version manager's shim gives way to the real program."""
    if not (found := shutil.which(word)):
        return None
    program = Path(os.path.abspath(found))  # noqa: PTH100 (a venv's python must stay a link)
    # The manager runs on the host, so only one whose shims the user has put on PATH is asked.
    if program.parent.name != "shims" or program.parent not in map(Path, os.get_exec_path()):
        return program
    root = program.parent.parent
    name = root.name.lstrip(".")
    if manager := shutil.which(name, path=f"{root}/bin:{root}/libexec") or shutil.which(name):
        asked = subprocess.run(
            [manager, "which", program.name], capture_output=True, stdin=subprocess.DEVNULL
        )
        if asked.returncode == 0:
            return Path(os.fsdecode(asked.stdout).strip())
    return program


def parts_of(program: Path) -> list[Path]:
    """Return the parts of the install that `program` belongs to, or [] for a program that stands alone."""
    for prefix in program.parents:
        if prefix.name == "node_modules" and "node_modules" not in prefix.parent.parts:
            return [prefix]
        for mark, parts in _PREFIXES.items():
            if (prefix / mark).exists() and program.relative_to(prefix).parts[0] in parts:
                found = [path for part in parts for path in prefix.glob(part)]
                return [path for path in found if not path.match(".local/share")]
    if program.is_symlink():
        return []
    prefix = program.parent.parent
    libraries = [prefix / name for name in _LIBRARIES if program.parent.name == "bin"]
    if not _is_compiled(program):  # a script that pip installed, as with --user
        needed = [path for library in libraries for path in library.glob("python*/site-packages")]
    elif any(prefix.glob("lib/python*/os.py")):
        needed = [program.parent, *filter(Path.is_dir, libraries)]
    else:  # a project's own lib/ holds neither
        signs = ("*.so*", f"{glob.escape(program.name)}*")
        needed = [library for library in libraries if any(any(library.glob(sign)) for sign in signs)]
        needed += program.parent.glob("*.so*")
    return [program, *needed] if needed else []


def _is_compiled(program: Path) -> bool:
    return _head(program).startswith(b"\x7fELF")


def _head(program: Path) -> bytes:
    with program.open("rb") as file:
        return file.read(1024)


def interpreter_of(script: Path) -> str | None:
    """Return the program that a script's first line names."""
    head = _head(script)
    # pip writes the second form where the interpreter's path is long or has a space.
    if found := re.match(rb"#!/bin/sh\n'''exec' (?:\"([^\"$]+)\"|'([^']+)'|(/\S+)) ", head):
        return os.fsdecode(found[1] or found[2] or found[3])
    if found := re.match(rb"#! *(?:\S*/env +(?:-\S+ +|\w+=\S* +)*)?(\S+)", head):
        return os.fsdecode(found[1])
    return None


def stands_alone(program: Path) -> bool:
    """Return whether a copy of this one file would run as well."""
    if real(program).is_relative_to(PACKAGE):  # covered inside, though it lies in an install
        return True
    return not any(in_system(step) or parts_of(step) for step in _link_chain(program))


def _link_chain(program: Path) -> list[Path]:
    """Return `program`, and each path that its symbolic links lead through."""
    hops = [program]
    while hops[-1].is_symlink() and len(hops) < _LINK_DEPTH:
        hops.append(Path(os.path.normpath(hops[-1].parent / hops[-1].readlink())))
    return list(dict.fromkeys([*(step for step in hops if step.exists()), real(program)]))


@dataclass
class Installs:
    """The files that several programs need. Each part keeps its path, since installs rarely move well."""

    programs: list[Path] = field(default_factory=list)
    parts: set[Path] = field(default_factory=set)
    links: dict[str, str] = field(default_factory=dict)

    def add(self, program: Path) -> None:
        """Add a program, with its install and its interpreter."""
        if program in self.programs:
            return
        self.programs.append(program)
        for step in _link_chain(program):
            if in_system(step):
                continue
            self.parts.update(parts_of(step) or ([] if step.is_symlink() else [step]))
            if step.is_symlink():
                self.links[str(step)] = str(step.readlink())
            if (settings := step.parent.parent / "pyvenv.cfg").is_file():
                self._add_base(settings)
        self.add_interpreter(program)

    def add_interpreter(self, script: Path) -> None:
        """Add the interpreter that the first line of `script` names, if any."""
        if (name := interpreter_of(script)) and (interpreter := find_program(name)):
            self.add(interpreter)

    def _add_base(self, venv_settings: Path) -> None:
        """Add the Python that a venv was made from. One made with --copies has no link to it."""
        home = re.search(r"^home *= *(.+)$", os.fsdecode(venv_settings.read_bytes()), re.MULTILINE)
        if home and (base := Path(home[1].strip(), "python3")).exists():
            self.add(base)

    def environment(self) -> dict[str, str]:
        """Return the variables by which these programs are found inside."""
        usual = SYSTEM_PATH.split(":")
        folders = dict.fromkeys(str(program.parent) for program in self.programs)
        found = {"PATH": ":".join([*(folder for folder in folders if folder not in usual), *usual])}
        for part in sorted(self.parts):
            if part.name == "site-packages":
                found["PYTHONUSERBASE"] = str(part.parents[2])
        return found


def with_python(contents: SandboxContents, python: Path | None = None) -> tuple[str, SandboxContents]:
    """Return an interpreter, and `contents` with its install. By default it is the system's, or else ours."""
    usual = shutil.which("python3", path=SYSTEM_PATH)
    python = python or real(usual if usual and in_system(real(usual)) else sys.executable)
    installs = Installs()
    installs.add(python)
    mounts = (*contents.mounts, *(Mount(part, str(part)) for part in sorted(installs.parts)))
    return str(python), replace(contents, mounts=mounts, links={**contents.links, **installs.links})
