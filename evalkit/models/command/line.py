"""Reading a shell command line: the words that may be paths, and the keys that must not be shown.

This is no shell parser. A word that it misreads stays as it was, so at worst a file is missing inside.
"""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

WordRole = Literal["program", "argument", "variable", "output", "appended"]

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
_REDIRECTS: dict[str, WordRole] = {"<": "argument", ">": "output", ">|": "output", ">>": "appended"}


MASK = "***"

_SECRET_NAME = r"(?:key|token|secret|password|passwd|credentials?|auth)(?![a-z])"
_VALUE = r"""(?:"(?P<double>[^"]+)"|'(?P<single>[^']+)'|["']?(?P<bare>(?:\\.|[^\s"';|&])+))"""
_KEYS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"""{_SECRET_NAME}(?:_\w+)?["']?(?:=|: *){_VALUE}""",
        rf"(?<!\S)--[\w-]*{_SECRET_NAME} +(?!-){_VALUE}",
        rf"(?:\bBearer|: *Basic) +{_VALUE}",
        r"://[^/\s:@]*:(?P<bare>[^/\s@]+)@",
        r"\b(?P<bare>(?:sk-|gh[opsu]_|github_pat_|hf_|AIza)[\w-]{16,})",
    )
]
_SHORTEST_KEY = 8  # a shorter value is too likely to be an ordinary word as well


@dataclass(frozen=True)
class Word:
    """One word of a command line."""

    text: str  # without quotes and any --flag=, with ~ and variables expanded
    role: WordRole
    program: str  # the name of the program that it is given to
    path: Path  # what it would name, after any `cd`, with links as they are


Replace = Callable[[Word], str | None]


def rewrite(command: str, replace: Replace, folder: Path | None = None) -> str:
    """Return `command`, with each word for which `replace` gives a path swapped for that path."""
    return _TOKEN.sub(_Reader(replace, folder or Path.cwd()).read, command)


def words(command: str) -> list[Word]:
    """Return the words of `command` that may name a program or a file."""
    found: list[Word] = []
    rewrite(command, found.append)
    return found


@dataclass
class _Reader:
    """The state of one pass over a command line's tokens."""

    replace: Replace
    folder: Path
    program: str = ""
    previous: str = ""
    redirect: str = ""
    outer: list[tuple[str, Path]] = field(default_factory=list)  # the state to restore at each ")"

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

    def _argument_role(self, flag: str) -> WordRole:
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

    def _replaced(self, raw: str, text: str, role: WordRole) -> str:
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


def masked(text: str, command: str) -> str:
    """Return `text` without what looks like a key, and without the keys in `command` and our environment."""
    known = [value for name, value in os.environ.items() if re.search(_SECRET_NAME, name, re.IGNORECASE)]
    known += [_key(found) for pattern in _KEYS for found in pattern.finditer(command)]
    for key in sorted(known, key=len, reverse=True):
        if len(key) >= _SHORTEST_KEY and not key.startswith(("$", "/")):
            text = text.replace(key, MASK)
    for pattern in _KEYS:
        text = pattern.sub(_without_key, text)
    return text


def _key(found: re.Match[str]) -> str:
    return found[found.lastgroup or 0]


def _without_key(found: re.Match[str]) -> str:
    if _key(found).startswith("$"):  # the name of a variable
        return found[0]
    start, end = found.span(found.lastgroup or 0)
    return found.string[found.start() : start] + MASK + found.string[end : found.end()]
