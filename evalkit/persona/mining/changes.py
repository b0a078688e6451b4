"""Diffs, file by file. The culprit's, the twin's and the fix's all come from `read_change`."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalkit import limits
from evalkit.persona.mining.product import is_product
from evalkit.persona.mining.repository import Repository
from evalkit.persona.records.diffs import DiffRow, rows, split_hunks
from evalkit.store.git import git_stream

FIX_PATCH_CHARS = 24_000

_OPTIONS = "-r", "-z", "--raw", "--patch", "--unified=3", "-M", "-l1000", "--no-ext-diff", "--no-textconv"
_ENTRY = re.compile(rb":(\d+) (\d+) \w+ (\w+) (?:(R)\d*\0([^\0]+)|(\w))\0([^\0]+)\0")
_FILE_START = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_SUBMODULE = b"160000"


class DiffTooLarge(Exception):
    """A diff is over the limit on input."""


class FileChange(NamedTuple):
    """One file's part of a diff."""

    status: str  # git's letter: A, D, M, R or T
    old_path: str
    path: str  # as the system spells it, so it may not be valid Unicode
    blob: str  # the id of its new content
    header: str  # from `diff --git` to the first hunk
    patch: str  # from the first `@@`, without the last line end; empty if there is no text to show
    is_exact: bool  # its name and its patch are UTF-8, so no byte was replaced

    @property
    def filename(self) -> str:
        return os.fsencode(self.path).decode(errors="replace")

    def hunks(self) -> list[list[DiffRow]]:
        """Return the numbered lines of each hunk."""
        return [[row for row in rows(hunk) if row.text[:1] != "\\"] for hunk in split_hunks(self.patch)]

    def lines(self, sign: str) -> list[str]:
        """Return the lines that start with one of the characters in `sign`, without it."""
        return [line[1:] for line in self.patch.split("\n") if line and line[0] in sign]


Change = Sequence[FileChange]


def read_change(repository: Repository, parent: str | None, new: str, without: Sequence[str] = ()) -> Change:
    """Return the diff from `parent` to a commit or a tree, in git's order. A root commit has no parent.

    The paths in `without` are left out, also as the origins of renames.
    """
    sides = (parent, new) if parent else ("--root", "--no-commit-id", new)
    paths = (f":(exclude,literal){path}" for path in without)
    with git_stream(repository.ours, "diff-tree", *_OPTIONS, *sides, "--", *paths) as stream:
        if len(output := stream.read(limits.MINED_DIFF_BYTES + 1)) > limits.MINED_DIFF_BYTES:
            raise DiffTooLarge
    return list(_parsed(output))


def fix_patch(change: Change) -> str:
    """Return a fix as one unified diff, with the product's code first. A long one is cut at a line's end."""
    files = sorted(change, key=lambda file: not is_product(file.path))
    text = "".join(file.header + (f"{file.patch}\n" if file.patch else "") for file in files)
    if len(text) <= FIX_PATCH_CHARS:
        return text
    note = "\n(The rest of the fix is left out.)\n"
    return text[: FIX_PATCH_CHARS - len(note)].rpartition("\n")[0] + note


def _parsed(output: bytes) -> Iterator[FileChange]:
    """Parse the list of files that git prints first, and the patches that follow in the same order."""
    entries, end = [], 0
    while entry := _ENTRY.match(output, end):
        entries.append(entry.groups())
        end = entry.end()
    sections = iter(_FILE_START.split(output[end + 1 :])[1:])
    for old_mode, new_mode, blob, renamed, old_path, status, path in entries:
        # A file that became a link, or the reverse, is printed as a removal and an addition.
        parts = [next(sections, b"").partition(b"\n@@ ") for _ in range(2 if status == b"T" else 1)]
        patch = b"".join(b"@@ " + hunks for _, _, hunks in parts if hunks).removesuffix(b"\n")
        text = "" if _SUBMODULE in (old_mode, new_mode) else patch.decode(errors="replace")
        header = re.sub(rb"\nindex .*", b"", parts[0][0]).removesuffix(b"\n") + b"\n"
        yield FileChange(
            status=(renamed or status).decode(),
            old_path=os.fsdecode(old_path or path),
            path=os.fsdecode(path),
            blob=blob.decode(),
            header=header.decode(errors="replace"),
            patch=text,
            is_exact=_is_utf8(path) and _is_utf8(patch),
        )


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
