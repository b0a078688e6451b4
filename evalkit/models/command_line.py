"""Finding the words of a shell command line that may be paths, and replacing them in place.

This is no shell parser. A word that it misreads stays as it was, so at worst a file is missing inside.
"""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

Role = Literal["program", "argument", "variable", "output", "appended"]

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
      | (?P<redirect>[0-9]*(?:<<<|<<-?|>>|>\||[<>]&?))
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


def rewrite(command: str, replace: Callable[[Word], str | None]) -> str:
    """`command`, with each word for which `replace` gives a path swapped for that path."""
    program, previous, redirect = "", "", ""

    def swap(token: re.Match[str]) -> str:
        nonlocal program, previous, redirect
        raw = token[0]
        if token.lastgroup == "separator":
            program = previous = ""
        elif token.lastgroup == "redirect":
            redirect = raw.lstrip("0123456789")
        if token.lastgroup != "word":
            return raw
        text = "".join(shlex.split(raw))
        if redirect:
            role, redirect = _REDIRECTS.get(redirect), ""
            return _replaced(raw, Word(text, role, ""), replace) if role else raw
        flag, previous = previous, text
        if program in _SHELLS and re.fullmatch(r"-[a-z]*c", flag):
            return _rewritten_script(raw, text, replace)
        if program and not (program in _WRAPPERS and re.match(r"[^-0-9{]", text)):
            return _replaced(raw, Word(text, "output" if program == "tee" else "argument", program), replace)
        if _VARIABLE.match(raw):
            return _replaced(raw, Word(text, "variable", ""), replace)
        if raw in _KEYWORDS:
            return raw
        program = PurePath(text).name
        return _replaced(raw, Word(text, "program", ""), replace)

    return _TOKEN.sub(swap, command)


def words(command: str) -> list[Word]:
    found: list[Word] = []
    rewrite(command, found.append)
    return found


def _rewritten_script(raw: str, script: str, replace: Callable[[Word], str | None]) -> str:
    if raw[0] == raw[-1] == '"' and "$" in raw:  # other quotes would change what the outer shell expands
        return f'"{rewrite(raw[1:-1], replace)}"'
    changed = rewrite(script, replace)
    return raw if changed == script else shlex.quote(changed)


def _replaced(raw: str, word: Word, replace: Callable[[Word], str | None]) -> str:
    expands = not raw.startswith("'")
    if expands and "$(" in raw:
        return _SUBSTITUTION.sub(lambda inner: rewrite(inner[0], replace), raw)
    found = _PREFIX.match(word.text)
    prefix = found[0] if found and word.role in ("argument", "variable") else ""
    text = os.path.expanduser(word.text.removeprefix(prefix))  # noqa: PTH111 (it need not be a path)
    text = os.path.expandvars(text) if expands else text
    path = replace(Word(text, word.role, word.program)) if text else None
    return raw if path is None else prefix + shlex.quote(path)
