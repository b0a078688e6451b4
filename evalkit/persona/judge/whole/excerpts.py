"""The part of a diff that a run keeps for its page."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from evalkit.persona.records.diffs import as_hunk, rows, split_hunks
from evalkit.persona.records.lines import FilePatch

_AROUND = 3
_LINE_CHARS = 1000

Mark = tuple[str | None, tuple[int, int] | None]  # a path, and a first and a last line


def excerpt(files: Sequence[FilePatch], marks: Iterable[Mark], room: int) -> tuple[list[FilePatch], int]:
    """Return the part of a diff to keep, and the number of lines left out.

    That is the whole diff if it fits in `room` characters, and otherwise the lines near the marks.
    """
    if sum(len(file.patch) for file in files) <= room:
        return list(files), 0
    near: dict[str | None, set[int]] = {}
    for path, lines in marks:
        near.setdefault(path, set()).update(
            line + step for line in lines or () for step in range(-_AROUND, _AROUND + 1)
        )
    kept = [
        FilePatch(path=file.path, patch=_near(file.patch, near[file.path]))
        for file in files
        if file.path in near
    ]
    return kept, _lines(files) - _lines(kept)


def _near(patch: str, wanted: set[int]) -> str:
    return "\n".join(
        as_hunk([row._replace(text=row.text[:_LINE_CHARS]) for row in stretch])
        for hunk in split_hunks(patch)
        for is_near, stretch in groupby(rows(hunk), lambda row: row.new in wanted)
        if is_near
    )


def _lines(files: Iterable[FilePatch]) -> int:
    return sum(hunk.count("\n") for file in files for hunk in split_hunks(file.patch))
