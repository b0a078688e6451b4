"""Telling the code in a line from its strings and from its text for people, by that line alone."""

import keyword
import re
from enum import StrEnum
from itertools import pairwise

from evalkit.persona.prep.scrub.names import is_prose

CODE, STRING, TEXT = "c", "s", "t"

_DATA_FILE = re.compile(r"(?i)\.(?:ya?ml|toml|json|cfg|ini|cff)$|(?:^|/)\.?[\w-]++$")
_QUOTED = r""""(?:[^"\\]|\\.)*+(?:"|$)|'(?:[^'\\]|\\.)*+'"""
_IN_PYTHON = re.compile(rf"""(?P<text>#|^\s*+r?(?:\"\"\"|\'\'\'))|{_QUOTED}""")
_IN_CODE = re.compile(
    rf"(?P<text>(?<!\S)(?:#++(?=\s)|//|/\*|--(?=\s)|<!--)|^\s*+\*(?=\s)(?!.*;\s*$))|{_QUOTED}"
)
_BEFORE_A_STRING = re.compile(r"""(?:[^#"']|(?<=\w\w\w)')*+""")
_WORDS_IN_A_ROW = re.compile(r"(?<!\w)[^\W\d]\w*+(?: [^\W\d]\w*+)++")
_KEYWORDS = frozenset((*keyword.kwlist, "match", "case", "type", "lazy", "print", "exec"))


class Syntax(StrEnum):
    """The kind of text that a line is from. Each value is the path of such a file."""

    PROSE = "a.md"
    PYTHON = "a.py"
    DATA = "a.yaml"  # its strings need no quotes
    OTHER = "a.c"

    @classmethod
    def of(cls, path: str) -> "Syntax":
        if is_prose(path):
            return cls.PROSE
        if path.endswith((".py", ".pyi")):
            return cls.PYTHON
        return cls.DATA if _DATA_FILE.search(path) else cls.OTHER


def regions(line: str, syntax: Syntax) -> str:
    """Return CODE, STRING or TEXT for each character of a line. What is in doubt counts as code."""
    if syntax is Syntax.PROSE or (syntax is Syntax.PYTHON and is_in_docstring(line)):
        return TEXT * len(line)
    bare, marks, done = STRING if syntax is Syntax.DATA else CODE, [], 0
    for found in (_IN_PYTHON if syntax is Syntax.PYTHON else _IN_CODE).finditer(line):
        end = len(line) if found["text"] else found.end()
        marks += [bare * (found.start() - done), (TEXT if found["text"] else STRING) * (end - found.start())]
        if (done := end) == len(line):
            break
    return "".join(marks).ljust(len(line), bare)


def is_in_docstring(line: str) -> bool:
    """Return whether a line of Python has two names in a row, which only a string of many lines can have."""
    start = _BEFORE_A_STRING.match(line)
    rows = _WORDS_IN_A_ROW.findall(start[0] if start else "")
    return any(_KEYWORDS.isdisjoint(pair) for row in rows for pair in pairwise(row.split()))
