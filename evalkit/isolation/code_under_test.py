"""How the code under test is told from other code, without its truth or its names."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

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


class ChangedCode(Record):
    """A file that a pull request under test changes, with some lines by which it can be known."""

    path: str
    lines: tuple[str, ...]  # empty if it has too few of its own

    @classmethod
    def of(cls, path: str, patch: str) -> "ChangedCode":
        """Choose the lines from the new side of a patch."""
        rows = patch.encode(errors="replace").split(b"\n")
        stripped = dict.fromkeys(row.strip(_MARGIN) for row in rows if row.startswith((b"+", b" ")))
        own = [
            line.decode()
            for line in stripped
            if _SHORTEST_LINE <= len(line) <= _LONGEST_LINE and not line.startswith(_COMMON_LINES)
        ]
        is_telling = len(own) >= _FEWEST_LINES and PurePosixPath(path).suffix not in _COMMON_FILES
        return cls(path=path, lines=tuple(own[:: 1 + len(own) // _MOST_LINES]) if is_telling else ())


class CodeUnderTest(Record):
    """What is known of one repository's pull requests under test."""

    repo_sha256: str | None = None  # from `repo_digest`
    folder_sha256: str | None = None  # from `folder_digest`
    commits: tuple[str, ...] = ()  # in lower case, and perhaps abbreviated
    files: tuple[ChangedCode, ...] = ()

    @property
    def can_be_told(self) -> bool:
        """Whether a history that holds it would show that."""
        return bool(self.commits) or any(file.lines for file in self.files)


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
        self._by_line: dict[bytes, list[int]] = {}
        for index, file in enumerate(self._files):
            for line in file.lines:
                self._by_line.setdefault(line.encode(), []).append(index)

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
        held = self._by_line.keys() & {line.strip(_MARGIN) for line in content.split(b"\n")}
        for index, count in Counter(index for line in held for index in self._by_line[line]).items():
            if count >= max(_FEWEST_LINES, len(self._files[index].lines) / 2):
                return self._files[index].path
        return None
