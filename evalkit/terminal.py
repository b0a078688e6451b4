"""Consoles that show other people's text without obeying the escapes or markup in it."""

import re
import sys
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, cast

if TYPE_CHECKING:
    from rich.console import Console

# Controls other than tab and newline, and the marks that reorder a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub Actions obeys `::name::` at a line's start, after any blanks. It obeys `##[name]` anywhere in a
# line, as Azure Pipelines does `##vso[name]` and TeamCity `##teamcity[name]`.
_LINE_START = r"((?:^|(?<=[\n\r\v\f\x85\u2028\u2029]))(?:[^\S\n\r]|[\ufeff\u200b])*+):"
_COLONS = re.compile(_LINE_START + "(?=:)")
_CLOSED_COLONS = re.compile(_LINE_START + "(?=:.*::)")  # a style sheet's `::before` is no command
_HASHES = re.compile(r"(?<=#)#(?=(?:vso|teamcity)?\[)", re.IGNORECASE)


def visible(text: str) -> str:
    """Return `text` with the characters that a terminal would obey spelt out as escapes."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(name: str) -> str:
    """Return a name with its control characters, line ends and tabs made visible."""
    return visible(name).replace("\n", "\\n").replace("\t", "\\t")


def inert(text: str) -> str:
    """Return `text` with whatever a CI service would obey spelt out as escapes. JSON keeps its value."""
    return _HASHES.sub(r"\\u0023", _COLONS.sub(r"\1\\x3a", text))


def inert_markup(text: str) -> str:
    """Return HTML or Markdown that looks the same, and holds nothing that a CI service would obey."""
    return _HASHES.sub("&#35;", _CLOSED_COLONS.sub(r"\1&#58;", text))


class _InertStream:
    """Our stdout or stderr for a console. It takes lines once they are wrapped, which can start new ones."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def _stream(self) -> IO[str]:
        stream = getattr(sys, self._name)  # a progress bar or a test may have swapped it
        return cast(IO[str], getattr(stream, "rich_proxied_file", stream))

    def write(self, text: str) -> int:
        return self._stream.write(inert(text))

    def writelines(self, lines: Iterable[str]) -> None:
        self._stream.writelines(map(inert, lines))

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)


def console(*, stderr: bool = False) -> "Console":
    """Return a console that reads no markup. Pass text that is not ours through `visible` first."""
    from rich.console import Console  # slow to import, and --help does without it

    file = cast(IO[str], _InertStream("stderr" if stderr else "stdout"))
    out = Console(file=file, markup=False, emoji=False, highlight=False)
    if out.no_color:
        return Console(file=file, markup=False, emoji=False, highlight=False, color_system=None)
    if not out.is_terminal:
        out.width = max(out.width, 120)
    return out
