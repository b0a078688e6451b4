"""A diff that is too large for one call, split by file. Only sizes decide where."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from evalkit.persona.formats.diffs import Row, as_hunk, rows, split_hunks
from evalkit.persona.formats.lines import FilePatch

LEAST_ROOM = 500
CUT = " (… the rest of this line is left out)"
_HEADER_CHARS = 50

T = TypeVar("T")


def as_text(files: Iterable[FilePatch]) -> str:
    return "".join(_heading(file.path) + file.patch.removesuffix("\n") + "\n" for file in files)


def _heading(path: str) -> str:
    return f"--- a/{path}\n+++ b/{path}\n"


def size(files: Iterable[FilePatch]) -> int:
    return sum(len(_heading(file.path)) + len(file.patch) + 1 for file in files)


def split(files: Sequence[FilePatch], room: int | None) -> list[Sequence[FilePatch]]:
    """A file that alone is too large is split between hunks, and a hunk between lines."""
    if room is None:
        return [files]
    room = max(room, LEAST_ROOM)
    pieces = (piece for file in files for piece in ([file] if size([file]) <= room else _pieces(file, room)))
    return list(_packed(pieces, lambda piece: size([piece]), room)) or [files]


def _pieces(file: FilePatch, room: int) -> Iterator[FilePatch]:
    room = max(room - len(_heading(file.path)), LEAST_ROOM // 2)
    hunks = (
        piece
        for hunk in split_hunks(file.patch)
        for piece in ([hunk] if len(hunk) < room else _stretches(hunk, room - _HEADER_CHARS))
    )
    for packed in _packed(hunks, lambda hunk: len(hunk) + 1, room):
        yield FilePatch(path=file.path, patch="\n".join(packed))


def _stretches(hunk: str, room: int) -> Iterator[str]:
    def fitted(row: Row) -> Row:
        return row if len(row.text) < room else row._replace(text=row.text[: room - len(CUT) - 1] + CUT)

    return map(as_hunk, _packed(map(fitted, rows(hunk)), lambda row: len(row.text) + 1, room))


def _packed(items: Iterable[T], weight: Callable[[T], int], room: int) -> Iterator[list[T]]:
    """In their order, as many at a time as fit."""
    packed: list[T] = []
    left = room
    for item in items:
        if packed and weight(item) > left:
            yield packed
            packed, left = [], room
        packed.append(item)
        left -= weight(item)
    if packed:
        yield packed
