"""A commit's files as a clone or an archive gives them, and the rules that both must keep to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.store.trees import FileKind

_LONGEST_NAME, _LONGEST_PATH = 255, 3000  # bytes; a path must fit under a temporary folder
_DEEPEST = 200
_MOST_HOPS = 40  # the most links that are followed in one path, as in Linux


class TreeEntry(NamedTuple):
    """A file or a link in a commit, without its content."""

    path: bytes
    kind: FileKind
    size: int


@dataclass(frozen=True)
class Snapshot:
    """The files of one commit, not yet scrubbed."""

    entries: list[TreeEntry]
    contents: Iterator[bytes]  # the content of each entry that is not huge, in the entries' order
    made_at: datetime | None


def is_huge(entry: TreeEntry) -> bool:
    return entry.size > limits.TREE_FILE_BYTES


def is_plain(path: bytes) -> bool:
    """Return whether the path can be written, and stays under the folder that it is written to."""
    steps = path.split(b"/")
    fits = len(path) <= _LONGEST_PATH and len(steps) <= _DEEPEST and max(map(len, steps)) <= _LONGEST_NAME
    return fits and b"\0" not in path and {b"", b".", b".."}.isdisjoint(steps)


def leads_outside(link: bytes, links: Mapping[bytes, bytes]) -> bool:
    """Return whether a link points outside the tree.

    The other `links` are followed on the way, as the kernel would. A circle of links does not lead outside.
    """
    place, ahead, hops = list[bytes](), link.split(b"/")[::-1], 0
    while ahead and hops <= _MOST_HOPS:
        step = ahead.pop()
        if step == b"..":
            if not place:
                return True
            place.pop()
        elif (target := links.get(b"/".join([*place, step]))) is not None:
            if target.startswith(b"/"):
                return True
            ahead += target.split(b"/")[::-1]
            hops += 1
        elif step not in (b"", b"."):
            place.append(step)
    return False


def require_within_limits(what: str, files: int, size: int) -> None:
    if files > limits.TREE_FILES:
        raise refusal(what, f"it has more than {limits.TREE_FILES:,} files")
    if size > limits.TREE_BYTES:
        raise refusal(what, f"its files have more than {limits.TREE_BYTES // limits.MIB:,} MiB")


def refusal(what: str, cause: str, remedy: str = "Leave that pull request out, or --tree.") -> EvalkitError:
    """Return the error for a tree that cannot be used."""
    return EvalkitError(f"{what} is refused: {cause}. {remedy}")


def quoted_path(path: bytes) -> str:
    return repr(path[:200].decode(errors="replace"))
