"""A commit's files from GitHub's tarball. Nothing is unpacked, and all headers are checked first."""

import gzip
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import IO

from evalkit import limits
from evalkit.persona.prep.trees.snapshot import (
    Snapshot,
    TreeEntry,
    is_huge,
    is_plain,
    leads_outside,
    quoted_path,
    refusal,
    require_within_limits,
)

_HEADER_BYTES = 64 * 1024
_WITH_CLONE = "Pass --clone PATH: from a clone, such a link is left out."


class _Unpacked(gzip.GzipFile):
    """A gzip stream that limits each read, since tarfile reads as much as a header asks for."""

    most: int = _HEADER_BYTES

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= self.most or self.tell() > 2 * limits.TREE_BYTES:
            raise tarfile.ReadError("a header is too long")
        return super().read(size)


@contextmanager
def open_archive(file: IO[bytes], what: str) -> Iterator[Snapshot]:
    """Check a tarball, and yield its files as a snapshot. `what` names it in errors."""
    file.seek(0)
    try:
        with (
            _Unpacked(fileobj=file, mode="rb") as unpacked,
            tarfile.open(fileobj=unpacked, mode="r:", encoding="utf-8") as archive,
        ):
            members = _members(archive, what)
            # tarfile takes a damaged header for the end. gzip checks its sum only at the real one.
            while rest := unpacked.read(_HEADER_BYTES):
                if any(rest):
                    raise tarfile.ReadError("a header is damaged")
            unpacked.most = limits.TREE_FILE_BYTES
            contents = (_content(unpacked, member) for entry, member in members if not is_huge(entry))
            yield Snapshot([entry for entry, _ in members], contents, _made_at(members))
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RecursionError) as cause:
        raise refusal(what, f"it is no whole tarball ({cause})", "Try again, or pass --clone PATH.") from None


def _members(archive: tarfile.TarFile, what: str) -> list[tuple[TreeEntry, tarfile.TarInfo]]:
    """Check and return the files and the links. All must lie in one top folder, whose name is dropped."""
    members, links, size, top = list[tuple[TreeEntry, tarfile.TarInfo]](), dict[bytes, bytes](), 0, None
    for count, member in enumerate(archive, 1):
        name = _encoded(member.name).removeprefix(b"./")
        folder, _, path = name.partition(b"/")
        top = top or folder
        if not is_plain(name) or folder != top or not (path or member.isdir()):
            raise refusal(what, f"the path {quoted_path(name)} leads outside it, or is too long")
        if member.issym():
            links[path] = _encoded(member.linkname)
            members.append((TreeEntry(path, "link", len(links[path])), member))
        elif member.isreg() and not member.issparse() and member.size >= 0:
            members.append(
                (TreeEntry(path, "program" if member.mode & 0o100 else "file", member.size), member)
            )
        elif not member.isdir():
            raise refusal(
                what, f"{quoted_path(path)} is a hard link, a device or the like, which git never makes"
            )
        size += member.size
        require_within_limits(what, max(len(members), count - len(members)), size)
    if link := next((link for link in links if leads_outside(link, links)), None):
        raise refusal(what, f"the link {quoted_path(link)} leads outside it", _WITH_CLONE)
    return members


def _content(unpacked: _Unpacked, member: tarfile.TarInfo) -> bytes:
    if member.issym():
        return _encoded(member.linkname)
    unpacked.seek(member.offset_data)
    return unpacked.read(member.size)


def _made_at(members: list[tuple[TreeEntry, tarfile.TarInfo]]) -> datetime | None:
    """Return the commit's time, which git gives to every file."""
    with suppress(IndexError, ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(members[0][1].mtime, UTC)
    return None


def _encoded(name: str) -> bytes:
    return name.encode(errors="surrogateescape")
