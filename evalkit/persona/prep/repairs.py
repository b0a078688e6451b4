"""From a culprit's files to its twin's. Both diffs start from the same parent, which we need not have."""

from collections.abc import Sequence
from io import BytesIO

from evalkit.persona.records.diffs import hunk_header, split_hunks
from evalkit.persona.sources.pulls import ChangedFile
from evalkit.store.records import Record


class Repair(Record):
    """One file that differs between a culprit and its twin, with the unscrubbed patch of each."""

    path: str
    culprit: str
    twin: str

    def applied_to(self, content: bytes) -> bytes | None:
        """Return the twin's file, given the culprit's. Return None if the patches do not fit it."""
        parent = _patched(content, self.culprit, backwards=True)
        return None if parent is None else _patched(parent, self.twin, backwards=False)


def repairs_between(culprit: Sequence[ChangedFile], twin: Sequence[ChangedFile]) -> tuple[Repair, ...]:
    """Return the files in which the two diffs differ."""
    patches = {file.filename: file.patch for file in twin}
    found = (
        Repair(path=file.filename, culprit=file.patch, twin=patches.get(file.filename, ""))
        for file in culprit
    )
    return tuple(repair for repair in found if repair.culprit != repair.twin)


def _patched(content: bytes, patch: str, *, backwards: bool) -> bytes | None:
    lines, pieces, done = BytesIO(content).readlines(), list[bytes](), 0
    for hunk in split_hunks(patch):
        if not (header := hunk_header(hunk)):
            return None
        before, after = (_side(hunk, without) for without in (("-", "+") if backwards else ("+", "-")))
        start = (header.new_start if backwards else header.old_start) - bool(before)
        if start < done or lines[start : start + len(before)] != before:
            return None
        pieces += [*lines[done:start], *after]
        done = start + len(before)
    return b"".join([*pieces, *lines[done:]])


def _side(hunk: str, without: str) -> list[bytes]:
    """Return the lines of one side of a hunk, with their line ends. `without` marks the other side's."""
    rows = hunk.split("\n")[1:]
    return [
        (row[1:] if following.startswith("\\") else f"{row[1:]}\n").encode(errors="surrogatepass")
        for row, following in zip(rows, [*rows[1:], ""], strict=True)
        if not row.startswith((without, "\\"))
    ]
