"""Finding a bug's place in its culprit's diff, from the lines that the fix changes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalkit.persona.mining.changes import Change
from evalkit.persona.mining.product import is_code, is_product
from evalkit.persona.records.diffs import DiffRow

_NEIGHBOURS = 3  # on each side
_TELLING_CHARS = 12  # a shorter line, such as `return 0;`, needs neighbours that agree
_MOST_TRIED = 200  # of the fix's lines, and of the culprit's lines with the same text


class Place(NamedTuple):
    """A line on the new side of a diff."""

    path: str
    line: int


class _Line(NamedTuple):
    """A line of the buggy code, as one of the two diffs shows it."""

    path: str
    number: int
    distance: int  # in lines from a change; 0 if the diff changes this line itself
    texts: Sequence[str]  # its hunk's lines, without white space
    at: int

    def agreeing(self, other: "_Line") -> int:
        """Return how many of the two lines' neighbours are the same."""
        return sum(
            0 <= self.at + step < len(self.texts)
            and 0 <= other.at + step < len(other.texts)
            and self.texts[self.at + step] == other.texts[other.at + step] != ""
            for step in range(-_NEIGHBOURS, _NEIGHBOURS + 1)
            if step
        )


def find_place(culprit: Change, fix: Change) -> Place | None:
    """Return the culprit's line that the fix changes, or else one that it adds lines next to.

    Lines are found by their text and their neighbours, since numbers and names shift between the two commits.
    """
    in_product = [file for file in fix if is_product(file.path)]
    fixed = [
        line
        for file in in_product or fix
        for hunk in file.hunks()
        for line in _touched(file.old_path, hunk, "-")
    ][:_MOST_TRIED]
    written: dict[str, list[_Line]] = {line.texts[line.at]: [] for line in fixed}
    for file in culprit:
        for line in (line for hunk in file.hunks() for line in _touched(file.path, hunk, "+")):
            written.get(line.texts[line.at], []).append(line)

    names, best = {file.path: file.filename for file in culprit}, None
    for old in fixed:
        for new in written[old.texts[old.at]][:_MOST_TRIED]:
            agreeing, is_same_file = old.agreeing(new), old.path == new.path
            needed = (len(old.texts[old.at]) < _TELLING_CHARS) + 2 * (not is_same_file)
            rank = old.distance == new.distance == 0, is_same_file, -new.distance, -old.distance, agreeing
            if agreeing >= min(needed, len(old.texts) - 1) and (best is None or rank > best[0]):
                best = rank, Place(names[new.path], new.number)
    return best[1] if best else None


def _touched(path: str, hunk: Sequence[DiffRow], sign: str) -> Iterator[_Line]:
    """Yield the code on one side of a hunk that is changed, or stands next to a change of the other side."""
    other = "+" if sign == "-" else "-"
    side = [(index, row) for index, row in enumerate(hunk) if not row.text.startswith(other)]
    changes = {index for index, row in enumerate(hunk) if row.text.startswith(other)}
    texts = ["".join(row.text[1:].split()) for _, row in side]
    for at, (index, row) in enumerate(side):
        near = [abs(step) for step in (-1, 1, -2, 2) if index + step in changes]
        if (row.text.startswith(sign) or near) and is_code(row.text[1:]):
            yield _Line(path, row.new, 0 if row.text.startswith(sign) else near[0], texts, at)
