"""What identifies a command on the host: its programs, the files that it reads, and the variables it names.

Unlike a sandboxed one, it may also write to a file that it names. That must not make it another model.
"""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.models.command.files import (
    is_call_file,
    is_own_file,
    names_a_path,
    program_of,
    redirect_targets,
    stamp,
)
from evalkit.models.command.line import Word, rewrite, words
from evalkit.models.file_snapshot import FileSnapshot
from evalkit.store import home
from evalkit.store.digests import digest
from evalkit.store.files import read_text, write_text

_SCRIPT = re.compile(r".*\.(py|sh|bash|[cm]?js|ts|rb|pl|awk|jq|jar|gguf)")
_LOG = re.compile(r"(?:.*[._-])?(?:logs?|calls|count|counter|trace|out|output|seen|state)(?:[._-].*)?")
_READERS = {"cat", "head", "tail", "source", "."}
_NAME = re.compile(r"(?<=[$])\w+|(?<=[$]\{)\w+|(?<![\w.-])[A-Za-z]\w*+(?![=.-])")
# These variables only say where things are. What the command finds there is identified by its content.
_PLACES = {"HOME", "PATH", "TMPDIR", "PWD", "OLDPWD", "SHLVL", "_"}


class HostInputs:
    """The inputs of a command on the host, and its line rewritten to work from any folder."""

    def __init__(self, command: str, env: Mapping[str, str], call_files: Collection[str] = ()) -> None:
        self._call_files = call_files
        named = words(command)
        self._line, self._targets = command, redirect_targets(named)
        # A log belongs where the user is. A new file that is only overwritten is the call's scratch.
        self._logs = {
            word.path for word in named if word.role == "appended" or "/" in word.text
        } & self._targets
        self._read_only = {word.path for word in named} - {
            word.path for word in named if word.program not in _READERS
        }
        self._files: list[Path] = []
        self._code: set[Path] = set()  # the command cannot have written these
        self._possible_logs: set[Path] = set()  # their names suggest that the command writes them
        self.command = rewrite(command, self._absolute)  # rewritten to work from another folder
        self._code_snapshot = FileSnapshot(self._code)
        self._data_snapshot = FileSnapshot({*self._files, *self._possible_logs} - self._code)
        self._noted: set[Path] = set()
        self._stamps = {path: self._stamp(path) for path in self._files}
        self.stamps = [found for path in self._files if (found := self._stamps[path])]
        self.own_stamps = [found for path, found in self._stamps.items() if found and is_own_file(path)]
        names = sorted(set(_NAME.findall(command)).intersection(env) - _PLACES)
        self.variables = digest({name: env[name] for name in names}) if names else None

    def allow_reuse(self) -> bool:
        """Return whether the answer of the call that just ended may be cached. Edited code stops the run."""
        self._code_snapshot.require_unchanged()
        changed = self._data_snapshot.changed()
        for path in set(changed) - self._noted:
            self._noted.add(path)
            if path in self._possible_logs:
                self._note_written(path)
            else:
                log.warning(f"{path} changed during the run, so the command's later answers are not kept.")
        return self._possible_logs.issuperset(changed)

    def _absolute(self, word: Word) -> str | None:
        """Note what `word` names. Return its absolute path, or None to leave the word as it is."""
        if is_call_file(word, self._call_files):
            return None
        if word.role == "program":
            if program := program_of(word):
                self._files.append(program)
                self._code.add(program)
            return str(word.path) if "/" in word.text and names_a_path(word) else None
        if names_a_path(word):
            if word.path.is_file() and word.path not in self._targets:
                self._files.append(word.path)
                if word.path in self._read_only or _is_code(word.path):
                    self._code.add(word.path)
                elif _may_be_log(word.path):
                    self._possible_logs.add(word.path)
            return str(word.path)
        if re.search(r"[$*?\[]", word.text):  # those are the shell's to expand
            return None
        if "/" in word.text and _may_be_log(word.path) and not os.path.lexists(word.path):
            self._possible_logs.add(word.path)
        return str(word.path) if word.path in self._logs or word.text.startswith(("./", "../")) else None

    def _stamp(self, path: Path) -> str | None:
        """Return a file's stamp, or None if it is no input.

        A possible log is an input until a command is seen to write it. It then keeps its first stamp.
        """
        if path not in self._possible_logs:
            return stamp(path)
        if _note_path(path).exists():
            with suppress(EvalkitError):
                return read_text(_note_path(path, self._line)) or None
            return None
        return stamp(path) if path.suffix != ".log" and path.stat().st_size else None

    def _note_written(self, path: Path) -> None:
        with suppress(OSError):  # without the note, the next run only calls again
            write_text(_note_path(path, self._line), self._stamps.get(path) or "")
            write_text(_note_path(path), "")


def _note_path(path: Path, command: str = "") -> Path:
    return home.written_files() / digest(str(path), command)


def _is_code(path: Path) -> bool:
    if _SCRIPT.fullmatch(path.name) or os.access(path, os.X_OK):
        return True
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _may_be_log(path: Path) -> bool:
    return not path.suffix or (path.suffix.lower() != ".md" and bool(_LOG.fullmatch(path.name.lower())))
