"""The features of a hunk that show without reading its code. A decoy should have the same ones."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import log1p
from operator import sub
from pathlib import PurePosixPath

from evalkit.persona.records.diffs import hunk_header

HunkFeatures = tuple[float, ...]


@dataclass(frozen=True)
class Hunk:
    """One hunk of a file's patch, from which decoys can be cut."""

    path: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")[1:] or [""]

    @property
    def size(self) -> int:
        return len(self.lines)

    @cached_property
    def suffix(self) -> str:
        return PurePosixPath(self.path).suffix

    @cached_property
    def identity(self) -> tuple[str, str]:
        """A key that is the same at every revision that leaves these lines alone."""
        return self.path, self.text.partition("\n")[2]

    def cut(self, end: int) -> str:
        """Return the header and the first `end` lines."""
        return "\n".join(self.text.split("\n")[: end + 1])

    def changes_by(self, end: int) -> bool:
        """Return whether the first `end` lines add or remove anything."""
        return bool(self._added[end] or self._removed[end])

    def features(self, end: int, span: int) -> HunkFeatures:
        """Return the features of the first `end` lines.

        Each is weighted so that a difference of 1 gives a decoy away about as much in one as in another.
        """
        last, added, removed = self.lines[end - 1], self._added[end], self._removed[end]
        start, old, new, has_heading = self._header
        return (
            2 * log1p(end),
            log1p(self._characters[end]),
            3 * added / end,
            2 * removed / end,
            log1p(min(span, end)),
            2 * last.startswith("+"),
            2 * last.startswith("-"),
            2 * last.startswith("\\"),
            1.5 * any(map(str.isalnum, last)),
            0.8 * log1p(len(last.strip())),
            0.2 * log1p(len(last) - len(last[1:].lstrip())),
            2 * (old == 0),
            0.3 * log1p(old),
            0.3 * log1p(new),
            0.5 * log1p(max(0, new - end + removed)),  # the header counts the lines after the cut too
            0.2 * log1p(start),
            0.5 * has_heading,
        )

    @cached_property
    def _header(self) -> tuple[int, int, int, bool]:
        if not (header := hunk_header(self.text)):
            return 0, 0, 0, False
        has_heading = self.text.partition("\n")[0].strip() != header.text
        return header.new_start, header.old_count, header.new_count, has_heading

    @cached_property
    def _added(self) -> list[int]:
        return [0, *accumulate(int(line.startswith("+")) for line in self.lines)]

    @cached_property
    def _removed(self) -> list[int]:
        return [0, *accumulate(int(line.startswith("-")) for line in self.lines)]

    @cached_property
    def _characters(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines))]


def distance(a: HunkFeatures, b: HunkFeatures) -> float:
    """Return the sum of the absolute differences between two hunks' features."""
    return float(sum(map(abs, map(sub, a, b))))
