"""The whole PR as text within a budget. What does not fit is left out, furthest from the hunk first."""

from dataclasses import dataclass
from typing import Literal

from evalkit.persona.formats.diffs import hunk_header, split_hunks
from evalkit.persona.formats.lines import BlindHunk, BlindRevision

Fit = Literal["whole", "trimmed", "none"]

_TRIMMED = "(Parts of the pull request that are far from the hunk are left out.)\n"
_PIECE_LINES = 40


@dataclass(frozen=True)
class _Piece:
    path: str
    line: int
    text: str


class Context:
    def __init__(self, revision: BlindRevision) -> None:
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
    return header.new_start if (header := hunk_header(hunk)) else 0


def _pieces(path: str, patch: str) -> list[_Piece]:
    """Short stretches, so that one long hunk, such as a new file, can be kept in part."""
    pieces = []
    for hunk in split_hunks(patch):
        lines = hunk.split("\n")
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
