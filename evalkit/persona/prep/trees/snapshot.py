"""A commit's files as a source gives them, and what any source must keep to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.store.trees import FileKind

_LONGEST_NAME, _LONGEST_PATH = 255, 3000  # bytes; a path must fit under a temporary folder
_DEEPEST = 200
_MOST_HOPS = 40  # of links, as in Linux


class TreeEntry(NamedTuple):
    path: bytes
    kind: FileKind
    size: int


@dataclass(frozen=True)
class Snapshot:
    entries: list[TreeEntry]
    contents: Iterator[bytes]  # of the entries that are not `is_huge`, in their order
    made_at: datetime | None


def is_huge(entry: TreeEntry) -> bool:
    return entry.size > limits.TREE_FILE_BYTES


def is_plain(path: bytes) -> bool:
    """Whether it stays under the folder that it is written to, and can be written."""
    steps = path.split(b"/")
    fits = len(path) <= _LONGEST_PATH and len(steps) <= _DEEPEST and max(map(len, steps)) <= _LONGEST_NAME
    return fits and b"\0" not in path and {b"", b".", b".."}.isdisjoint(steps)


def leads_outside(link: bytes, links: Mapping[bytes, bytes]) -> bool:
    """It follows the other `links` on the way, as the kernel would. A circle leads nowhere."""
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
        raise refused(what, f"it has more than {limits.TREE_FILES:,} files")
    if size > limits.TREE_BYTES:
        raise refused(what, f"its files have more than {limits.TREE_BYTES // limits.MIB:,} MiB")


def refused(what: str, cause: str, remedy: str = "Leave that pull request out, or --tree.") -> EvalkitError:
    return EvalkitError(f"{what} is refused: {cause}. {remedy}")


def shown(path: bytes) -> str:
    return repr(path[:200].decode(errors="replace"))
