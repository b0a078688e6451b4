"""Unified diffs, as far as hunks and their line numbers go.

No diff library reads these: a comment's hunk stops short of the counts in its header.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

DiffSide = Literal["LEFT", "RIGHT"]  # the old file, the new file

_LINE_CHARS, _SPAN_CHARS = 300, 1500  # the most that a prompt quotes of a line, and of a span
_SMALL_LINES, _SMALL_CHARS = 500, 64_000  # a hunk within both is never shortened
_KEPT_LINES, _KEPT_CHARS, _KEPT_LINE_CHARS = 200, 16_000, 2000  # what is kept of a larger one
_HEADER = re.compile(r"@@ -(\d{1,10})(?:,(\d{1,10}))? \+(\d{1,10})(?:,(\d{1,10}))? @@")
_HUNK_START = re.compile(r"^(?=@@ -)", re.MULTILINE)


class HunkHeader(NamedTuple):
    """The line numbers and the counts in a hunk's first line."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int
    text: str  # from @@ to @@

    @property
    def old_lines(self) -> range:
        return range(self.old_start, self.old_start + max(1, self.old_count))


class DiffRow(NamedTuple):
    """A line of a hunk. On a side that lacks it, its number is that of the next line."""

    text: str
    old: int
    new: int

    @property
    def is_new(self) -> bool:
        """Whether the new file has it."""
        return not self.text.startswith(("-", "\\"))


def hunk_header(hunk: str) -> HunkHeader | None:
    """Parse the header that a hunk starts with. Return None if it has none."""
    found = _HEADER.match(hunk)
    return (
        HunkHeader(int(found[1]), int(found[2] or 1), int(found[3]), int(found[4] or 1), found[0])
        if found
        else None
    )


def split_hunks(patch: str) -> list[str]:
    """Split a patch into hunks, each without its last line end.

    What stands before the first header is a piece of its own.
    """
    return [hunk.removesuffix("\n") for hunk in _HUNK_START.split(patch) if hunk]


def without_preamble(patch: str) -> str:
    """Return the patch without git's `diff --git`, `---` and `+++` lines, as GitHub gives it."""
    if not patch.startswith(("diff ", "--- ", "index ", "Index: ")):
        return patch
    return patch[found.start() :] if (found := _HUNK_START.search(patch)) else ""


def numbered_lines(hunk: str, side: DiffSide) -> Iterator[tuple[int, int]]:
    """Yield the position in the hunk and the number in the file of each line that this side has."""
    if header := hunk_header(hunk):
        number, absent = (header.new_start, "-\\") if side == "RIGHT" else (header.old_start, "+\\")
        for place, line in enumerate(hunk.removesuffix("\n").split("\n")[1:], 1):
            if not line.startswith(tuple(absent)):
                yield place, number
                number += 1


def cut_at(patch: str, line: int, side: DiffSide) -> str | None:
    """Return the hunk that holds this line, cut off after it, as GitHub gives it with a comment."""
    for hunk in split_hunks(patch):
        for place, number in numbered_lines(f"{hunk}\n", side):  # its last line may be empty
            if number == line:
                return "\n".join(hunk.split("\n")[: place + 1])
    return None


def shortened(hunk: str, span: int = 1) -> str:
    """Return a small hunk as it is, and of a large one the end, under a header with that end's numbers.

    The last `span` lines are kept, as far as they fit into a small hunk.
    """
    if hunk.count("\n") <= _SMALL_LINES and len(hunk) <= _SMALL_CHARS:
        return hunk
    last = split_hunks(hunk)[-1]
    kept, size = list[DiffRow](), 0
    for row in reversed(deque(rows(last), _SMALL_LINES)):
        size += len(text := _line_start(row.text)) + 1
        is_full = len(kept) >= _KEPT_LINES or size > _KEPT_CHARS
        if is_full and (len(kept) >= span or size > _SMALL_CHARS - _KEPT_LINE_CHARS):
            break
        kept.insert(0, row._replace(text=text))
    return as_hunk(kept) if kept and hunk_header(last) else "\n".join(row.text for row in kept)


def _line_start(line: str) -> str:
    """Cut a very long line between two words, since the start of a name would not be scrubbed."""
    if len(line) <= _KEPT_LINE_CHARS:
        return line
    return line[0] + re.sub(r"^[\w.@/-]+", "", line[_KEPT_LINE_CHARS - 1 : 0 : -1])[::-1] + "…"


def new_lines(patch: str) -> dict[int, str]:
    """Return the lines of the new file that a patch shows, by their numbers."""
    hunks = filter(hunk_header, split_hunks(patch))
    return {row.new: row.text[1:].strip() for hunk in hunks for row in rows(hunk) if row.is_new}


def span_of(hunk: str, lines: int, side: DiffSide) -> int:
    """Return how many lines at the hunk's end it takes to hold the last `lines` lines of this side."""
    places = [place for place, _ in numbered_lines(hunk, side)]
    if lines < 2 or not places:
        return 1
    return hunk.removesuffix("\n").count("\n") + 1 - places[-lines:][0]


def last_lines(hunk: str, span: int) -> list[str]:
    return hunk.rstrip("\n").split("\n")[-span:]


def marked_lines(hunk: str, span: int) -> str:
    """Return the hunk's last `span` lines, to quote in a prompt. A long span loses its middle."""
    text = "\n".join(line[:_LINE_CHARS] for line in last_lines(hunk, span))
    if len(text) <= _SPAN_CHARS:
        return text
    start, end = text[: _SPAN_CHARS // 2].rpartition("\n")[0], text[-_SPAN_CHARS // 2 :].partition("\n")[2]
    return f"{start}\n(and so on, up to)\n{end}"


def rows(hunk: str) -> Iterator[DiffRow]:
    """Yield the numbered lines of one hunk from `split_hunks`. A piece without a header starts at line 1."""
    header, lines = hunk_header(hunk), hunk.split("\n")
    # A side without lines names the line before its place.
    old = header.old_start + (not header.old_count) if header else 1
    new = header.new_start + (not header.new_count) if header else 1
    for line in lines[1:] if header else lines:
        yield (row := DiffRow(line, old, new))
        old, new = old + (not line.startswith(("+", "\\"))), new + row.is_new


def as_hunk(stretch: Sequence[DiffRow]) -> str:
    """Return neighbouring rows as a hunk, under a header that keeps their numbers."""
    old = sum(not row.text.startswith(("+", "\\")) for row in stretch)
    new, first = sum(row.is_new for row in stretch), stretch[0]
    header = f"@@ -{max(first.old - (not old), 0)},{old} +{max(first.new - (not new), 0)},{new} @@"
    return "\n".join([header, *(row.text for row in stretch)])


NUMBER_CHARS = 7  # the room that `with_numbers` needs for a line's number, in a file of under a million lines


def with_numbers(patch: str) -> str:
    """Return a patch in which each line of the new file starts with its number, as in `12 +close(file)`."""
    lines = []
    for hunk in split_hunks(patch):
        if not (header := hunk_header(hunk)):
            lines.append(hunk)
            continue
        width = len(str(header.new_start + header.new_count))
        lines.append(hunk.partition("\n")[0])
        lines += (f"{row.new if row.is_new else '':>{width}} {row.text}" for row in rows(hunk))
    return "\n".join(lines)


def file_heading(path: str) -> str:
    """Return the two lines that open a file's part of a unified diff."""
    return f"--- a/{path}\n+++ b/{path}\n"
