"""A comment's or a decoy's name: its file and line."""

from evalkit.persona.compare.comparison import Change
from evalkit.persona.records.diffs import hunk_header
from evalkit.persona.records.results import DecoyReview, Score


def place_name(item: Score | Change | DecoyReview) -> str:
    """Return a name such as `src/a.py:12`, or only the file if the line is unknown."""
    if not item.path:
        return "no file"
    lines = _marked(item.diff_hunk or "", item.span)
    if not lines and isinstance(item, Score) and item.place and item.place.lines:
        lines = _numbers(*item.place.lines)
    return f"{item.path}:{lines}" if lines else item.path


def line_name(path: str | None, lines: tuple[int, int] | None) -> str:
    """Return the name of a finding's place, in the form of `place_name`."""
    return f"{path}:{_numbers(*lines)}" if path and lines else path or "no file"


def _marked(patch: str, span: int) -> str:
    """Return the numbers of a hunk's commented lines, which are its last, counted from its header."""
    hunk = patch[patch.rfind("\n@@ -") + 1 :].removesuffix("\n")
    header, lines = hunk_header(hunk), hunk.split("\n")[1:]
    if lines and lines[-1].startswith("\\"):  # git's "No newline at end of file" is not code
        lines, span = lines[:-1], max(1, span - 1)
    if not (header and lines):
        return ""
    removed = lines[-1].startswith("-")
    start, absent = (header.old_start, "+\\") if removed else (header.new_start, "-\\")
    last = start + hunk.count("\n") - sum(hunk.count(f"\n{sign}") for sign in absent) - 1
    first = last - sum(not line.startswith(tuple(absent)) for line in lines[-span:]) + 1
    return _numbers(first, last) + (" (old file)" if removed else "")


def _numbers(first: int, last: int) -> str:
    return f"{first}–{last}" if last > first else str(first)
