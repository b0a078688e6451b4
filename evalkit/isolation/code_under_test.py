"""How the code under test is told from other code, without its truth or its names."""

import struct
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple
from zlib import crc32

from evalkit import limits
from evalkit.store.digests import text_digest
from evalkit.store.records import Record

SOURCE_BYTES = 4 * limits.MIB  # a larger file is not read for its lines
_SHORTEST_LINE, _LONGEST_LINE = 14, 300
_FEWEST_LINES, _MOST_LINES = 3, 100
_MARGIN = b" \t\r+-"  # with a diff's marks, so that a saved patch is known too
# Unrelated projects share their licence headers, imports, lock files and settings.
_COMMON_LINES = (b"#", b"//", b"/*", b"*", b'"', b"import ", b"from ", b"use ", b"using ", b"if __name__")
_COMMON_FILES = ("", ".cfg", ".ini", ".json", ".lock", ".mod", ".sum", ".toml", ".xml", ".yaml", ".yml")


class ChangedCode(NamedTuple):
    """A file that a pull request under test changes, with some lines by which it can be known."""

    path: str
    # Their checksums, in hexadecimal, since a large run's lines would fill the memory. It is empty if the
    # file has too few lines of its own.
    checksums: str

    @property
    def line_count(self) -> int:
        return len(self.checksums) // 8

    @classmethod
    def of(cls, path: str, patch: str) -> "ChangedCode":
        """Choose the lines from the new side of a patch."""
        rows = patch.encode(errors="replace").split(b"\n")
        stripped = dict.fromkeys(row.strip(_MARGIN) for row in rows if row.startswith((b"+", b" ")))
        own = [
            line
            for line in stripped
            if _SHORTEST_LINE <= len(line) <= _LONGEST_LINE and not line.startswith(_COMMON_LINES)
        ]
        is_telling = len(own) >= _FEWEST_LINES and PurePosixPath(path).suffix not in _COMMON_FILES
        chosen = own[:: 1 + len(own) // _MOST_LINES] if is_telling else []
        return cls(path, "".join(f"{crc32(line):08x}" for line in chosen))


class CodeUnderTest(Record):
    """What is known of one repository's pull requests under test."""

    repo_sha256: str | None = None  # from `repo_digest`
    folder_sha256: str | None = None  # from `folder_digest`
    commits: tuple[str, ...] = ()  # in lower case, and perhaps abbreviated
    files: tuple[ChangedCode, ...] = ()

    @property
    def can_be_told(self) -> bool:
        """Whether a history that holds it would show that."""
        return bool(self.commits) or any(file.checksums for file in self.files)


def repo_digest(name: str) -> str:
    """Return a digest that is the same for a repository's path and for every address of it."""
    parts = name.lower().rstrip("/").removesuffix(".git").replace(":", "/").split("/")
    return text_digest("/".join(parts[-2:]))


def folder_digest(name: str) -> str:
    """Return a digest that is the same for a repository and for the usual folder of a clone of it."""
    return text_digest(name.lower().rpartition("/")[2])


class CodeFinder:
    """A search of many files for any version of a file under test."""

    def __init__(self, code: Iterable[CodeUnderTest]) -> None:
        self._files = [file for project in code for file in project.files]
        self.paths = {file.path for file in self._files}
        self._names = {PurePosixPath(path).name for path in self.paths}

    @cached_property
    def _index(self) -> list["array[int]"]:
        """Sorted numbers that each join a checksum to its file's index, by the checksum's last byte."""
        buckets = [array("Q") for _ in range(256)]
        for index, file in enumerate(self._files):
            for (checksum,) in struct.iter_unpack(">I", bytes.fromhex(file.checksums)):
                buckets[checksum & 0xFF].append(checksum << 32 | index)
        for bucket in buckets:
            bucket[:] = array("Q", sorted(bucket))
        return buckets

    def _files_with(self, checksum: int) -> Iterator[int]:
        bucket = self._index[checksum & 0xFF]
        start, end = bisect_left(bucket, checksum << 32), bisect_left(bucket, (checksum + 1) << 32)
        return (entry & 0xFFFFFFFF for entry in bucket[start:end])

    @staticmethod
    def reads_all(sizes: Sequence[int]) -> bool:
        """Return whether files of these sizes are few enough to read. If not, go by `has_name`."""
        return sum(sizes) <= 32 * limits.MIB

    def has_name(self, name: str) -> bool:
        """Return whether a file under test has this name, in whichever folder."""
        return name in self._names

    def version_of(self, content: bytes) -> str | None:
        """Return the path of a file under test of whose lines `content` holds at least half."""
        if b"\0" in content[:1024]:
            return None
        lines = (line.strip(_MARGIN) for line in content.split(b"\n"))
        held = {crc32(line) for line in lines if len(line) >= _SHORTEST_LINE}
        for index, count in Counter(index for line in held for index in self._files_with(line)).items():
            if count >= max(_FEWEST_LINES, self._files[index].line_count / 2):
                return self._files[index].path
        return None
