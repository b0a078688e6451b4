"""Finding the words of a shell command line that may be paths, and replacing them in place.

This is no shell parser. A word that it misreads stays as it was, so at worst a file is missing inside.
"""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Role = Literal["program", "argument", "variable", "output", "appended"]

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
      | (?P<redirect>&>>?|[0-9]*(?:<<<|<<-?|>>|>\||[<>]&?))
      | (?P<separator>[|&;()`\n])
      | (?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s|&;<>()`'"\\])+)""",
    re.VERBOSE | re.DOTALL,
)
_SUBSTITUTION = re.compile(r"(?<=\$\()[^()]*(?=\))")
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")
_PREFIX = re.compile(r"(?:-{0,2}[A-Za-z_][\w-]*=)?@?")
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
_KEYWORDS = {"!", "{", "if", "then", "elif", "else", "while", "until", "do", "exec", "command", "time"}
_WRAPPERS = {"env", "nice", "nohup", "setsid", "stdbuf", "taskset", "timeout", "xargs"}
_REDIRECTS: dict[str, Role] = {"<": "argument", ">": "output", ">|": "output", ">>": "appended"}


@dataclass(frozen=True)
class Word:
    text: str  # without quotes and any --flag=, with ~ and variables expanded
    role: Role
    program: str  # the name of the program that it is given to
    path: Path  # what it would name, after any `cd`, with links as they are


Replace = Callable[[Word], str | None]


def rewrite(command: str, replace: Replace, folder: Path | None = None) -> str:
    """`command`, with each word for which `replace` gives a path swapped for that path."""
    return _TOKEN.sub(_Reader(replace, folder or Path.cwd()).read, command)


def words(command: str) -> list[Word]:
    found: list[Word] = []
    rewrite(command, found.append)
    return found


@dataclass
class _Reader:
    replace: Replace
    folder: Path
    program: str = ""
    previous: str = ""
    redirect: str = ""
    outer: list[tuple[str, Path]] = field(default_factory=list)  # where each open bracket goes on

    def read(self, token: re.Match[str]) -> str:
        raw = token[0]
        if token.lastgroup == "word":
            return self._word(raw, "".join(shlex.split(raw)))
        if token.lastgroup == "redirect":
            self.redirect = raw.lstrip("0123456789&")
        elif raw == ")" and self.outer:
            self.program, self.folder = self.outer.pop()
        elif token.lastgroup == "separator":
            if raw == "(":
                self.outer.append((self.program, self.folder))
            self.program = ""
        return raw

    def _word(self, raw: str, text: str) -> str:
        if self.redirect:
            role, self.redirect = _REDIRECTS.get(self.redirect), ""
            return self._replaced(raw, text, role) if role else raw
        flag, self.previous = self.previous, text
        if self.program in _SHELLS and re.fullmatch(r"-[a-z]*c", flag):
            return self._script(raw, text)
        if self.program and not (self.program in _WRAPPERS and re.match(r"[^-0-9{]", text)):
            return self._replaced(raw, text, self._argument_role(flag))
        if _VARIABLE.match(raw):
            return self._replaced(raw, text, "variable")
        if raw in _KEYWORDS:
            return raw
        self.program = Path(text).name
        return self._replaced(raw, text, "program")

    def _argument_role(self, flag: str) -> Role:
        if self.program != "tee":
            return "argument"
        return "appended" if flag in ("-a", "--append") else "output"

    def _script(self, raw: str, script: str) -> str:
        if raw[0] == raw[-1] == '"' and "$" in raw:  # other quotes would change what the outer shell expands
            return f'"{self._nested(raw[1:-1])}"'
        changed = self._nested(script)
        return raw if changed == script else shlex.quote(changed)

    def _nested(self, command: str) -> str:
        return rewrite(command, self.replace, self.folder)

    def _replaced(self, raw: str, text: str, role: Role) -> str:
        expands = not raw.startswith("'")
        if expands and "$(" in raw:
            return _SUBSTITUTION.sub(lambda inner: self._nested(inner[0]), raw)
        found = _PREFIX.match(text)
        prefix = found[0] if found and role in ("argument", "variable") else ""
        text = os.path.expanduser(text.removeprefix(prefix))  # noqa: PTH111 (it need not be a path)
        text = os.path.expandvars(text) if expands else text
        word = Word(text, role, self.program, Path(os.path.normpath(self.folder / text)))
        if self.program == "cd" and role == "argument":
            self.folder = word.path
        path = self.replace(word) if text else None
        return raw if path is None else prefix + shlex.quote(path + "/" * text.endswith("/"))
