"""A hunk, laid out so that its commented lines, the last, are in view."""

import re
from dataclasses import dataclass
from itertools import groupby

_LINES_IN_VIEW = 6
_MOST_MARKED = 200
_LINE_CHARS = 400
_KINDS = {"+": "added", "-": "removed", "@": "range"}
_FILE_HEADERS = re.compile(r"^--- a/(.*)\n\+\+\+ b/\1\n", re.MULTILINE)


@dataclass(frozen=True)
class HunkView:
    """A hunk in three parts: its folded start, the lines in view, and the commented lines.

    Lines come as (kind, text). Neighbours of one kind are joined, since a page may hold a million lines.
    """

    folded_lines: int
    folded: list[tuple[str, str]]
    in_view: list[tuple[str, str]]
    commented: list[tuple[str, str]]  # these are never joined


def hunk_view(hunk: str, span: int = 1) -> HunkView:
    """Lay out a hunk whose last `span` lines drew the comment."""
    lines = [shortened(line.removesuffix("\r")) for line in hunk.removesuffix("\n").split("\n")]
    if len(lines) > 1 and lines[-1].startswith("\\"):  # git's "No newline at end of file" is not code
        lines.pop()
        span -= 1
    span = max(1, min(span, len(lines), _MOST_MARKED))
    fold = max(0, len(lines) - span + 1 - _LINES_IN_VIEW)
    if fold < 2:  # the fold's own line would save nothing
        fold = 0
    return HunkView(
        fold,
        _joined(lines[:fold]),
        _joined(lines[fold:-span]),
        [(kind_of(line), line) for line in lines[-span:]],
    )


def fix_lines(patch: str) -> list[tuple[str, str]]:
    """Lay out a fix's diff as (kind, text). Each file's pair of headers becomes one line with its path."""
    found: list[tuple[str, str]] = []
    for index, part in enumerate(_FILE_HEADERS.split(patch.replace("\r\n", "\n"))):
        if index % 2:
            found.append(("name", f"{shortened(part)}\n"))
        elif part:
            found += _joined(list(map(shortened, part.removesuffix("\n").split("\n"))))
    return found


def shortened(line: str) -> str:
    """Return a line, cut off with a note if it is very long."""
    extra = len(line) - _LINE_CHARS
    return f"{line[:_LINE_CHARS]}… ({extra:,} more in run.json)" if extra > 0 else line


def kind_of(line: str) -> str:
    """Return a diff line's class on the page: added, removed, range or same."""
    return _KINDS.get(line[:1], "same")


def _joined(lines: list[str]) -> list[tuple[str, str]]:
    return [(kind, "\n".join(run) + "\n") for kind, run in groupby(lines, kind_of)]
