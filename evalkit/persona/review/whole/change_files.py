"""The change in the forms that real tools read: a diff that `git apply` takes, and a list of its files."""

import re
from collections.abc import Iterable, Sequence

from evalkit.isolation.sandbox import CHANGE
from evalkit.models.spec import ModelSpec
from evalkit.persona.records.diffs import HunkHeader, as_hunk, hunk_header, rows, split_hunks
from evalkit.persona.records.lines import FilePatch
from evalkit.persona.tools.script import CHANGED_FILES

_NEEDS_QUOTES = re.compile(r'[\0-\x1f"\\\x7f]')
_SUBMODULE = re.compile(r"@@ .*(?:\n[-+]Subproject commit [0-9a-f]+(?:-dirty)?)+\n?")


def change_files(files: Sequence[FilePatch], model: ModelSpec) -> dict[str, str]:
    """Return the files that this reviewer's folder holds besides pull.json, by their names."""
    if not model.is_command:
        return {}
    listed = {CHANGED_FILES: "".join(f"{file.path}\0" for file in files)} if model.tool else {}
    return {CHANGE: git_diff(files), **listed}


def git_diff(files: Iterable[FilePatch]) -> str:
    """Return these patches as `git diff` would print them.

    A file with no lines to show, such as an image or a submodule, is left out.
    """
    return "".join(_file_diff(file) for file in files if not _SUBMODULE.fullmatch(file.patch))


def _file_diff(file: FilePatch) -> str:
    hunks = [_counted(hunk) for hunk in split_hunks(file.patch) if hunk_header(hunk) and "\n" in hunk]
    if not (hunks and (first := hunk_header(hunks[0]))):
        return ""
    old, new = _quoted(f"a/{file.path}"), _quoted(f"b/{file.path}")
    lines = [f"diff --git {old} {new}"]
    end = "\t" if " " in file.path else ""  # this tells `patch` and git where such a name ends
    old, new = old + end, new + end
    if len(hunks) == 1 and _is_whole(first.old_start, first.old_count, first.new_start):
        lines, old = [*lines, "new file mode 100644"], "/dev/null"
    elif len(hunks) == 1 and _is_whole(first.new_start, first.new_count, first.old_start):
        lines, new = [*lines, "deleted file mode 100644"], "/dev/null"
    return "\n".join([*lines, f"--- {old}", f"+++ {new}", *hunks, ""])


def _is_whole(start: int, count: int, other_start: int) -> bool:
    """Return whether a hunk has nothing on one side, and the file from its first line on the other."""
    return (start, count, other_start) == (0, 0, 1)


def _counted(hunk: str) -> str:
    """Return the hunk under a header whose counts are true. An export may have cut it short."""
    recounted = as_hunk(list(rows(hunk)))
    return hunk if _counts(hunk_header(hunk)) == _counts(hunk_header(recounted)) else recounted


def _counts(header: HunkHeader | None) -> tuple[int, int] | None:
    return header and (header.old_count, header.new_count)


def _quoted(path: str) -> str:
    escaped = _NEEDS_QUOTES.sub(lambda found: f"\\{ord(found[0]):03o}", path)
    return path if escaped == path else f'"{escaped}"'
