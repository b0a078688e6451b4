"""The whole PR as text within a budget. What does not fit is left out, furthest from the hunk first."""

import re
from dataclasses import dataclass
from typing import Literal

from evalkit.persona.records import BlindHunk, Revision

Fit = Literal["whole", "trimmed", "none"]

_HUNK_START = re.compile(r"^(?=@@ )", re.MULTILINE)
_NEW_LINE = re.compile(r"@@ -\S+ \+(\d{1,9})")
_TRIMMED = "(Parts of the pull request that are far from the hunk are left out.)\n"
_PIECE_LINES = 40


@dataclass(frozen=True)
class _Piece:
    path: str
    line: int
    text: str


class Context:
    def __init__(self, revision: Revision) -> None:
        self._pieces = [piece for file in revision.files for piece in _pieces(file.path, file.patch)]
        self._whole = _joined(self._pieces)

    def within(self, budget: int, hunk: BlindHunk) -> tuple[str, Fit]:
        if len(self._whole) <= budget:
            return self._whole, "whole" if self._whole else "none"
        line = _first_line(hunk.diff_hunk) + hunk.diff_hunk.count("\n")
        folders = set(hunk.path.split("/"))

        def distance(index: int) -> tuple[int, int]:
            piece = self._pieces[index]
            if piece.path == hunk.path:
                return 0, abs(piece.line - line)
            return 1, -len(folders & set(piece.path.split("/")))

        kept, room = [], budget - len(_TRIMMED)
        for index in sorted(range(len(self._pieces)), key=distance):
            piece = self._pieces[index]
            room -= len(_heading(piece.path)) + len(piece.text)
            if room < 0:
                break
            kept.append(index)
        return _joined([self._pieces[index] for index in sorted(kept)]) + _TRIMMED if kept else "", "trimmed"


def _first_line(hunk: str) -> int:
    return int(found[1]) if (found := _NEW_LINE.match(hunk)) else 0


def _pieces(path: str, patch: str) -> list[_Piece]:
    """Short stretches, so that one long hunk, such as a new file, can be kept in part."""
    pieces = []
    for hunk in filter(None, _HUNK_START.split(patch)):
        lines = hunk.removesuffix("\n").split("\n")
        for start in range(0, len(lines), _PIECE_LINES):
            stretch = lines[start : start + _PIECE_LINES]
            middle = _first_line(hunk) + start + len(stretch) // 2
            pieces.append(_Piece(path, middle, "\n".join(stretch) + "\n"))
    return pieces


def _heading(path: str) -> str:
    return f"File: {path}\n"


def _joined(pieces: list[_Piece]) -> str:
    return "".join(
        piece.text if index and pieces[index - 1].path == piece.path else _heading(piece.path) + piece.text
        for index, piece in enumerate(pieces)
    )
