"""Git histories: finding them in whatever form they lie, and reading their objects."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from evalkit.store.git import GitFailed, git, init_borrowing

_PACK = (b"PACK\0\0\0\2", b"PACK\0\0\0\3")
_BUNDLE = (b"# v2 git bundle\n", b"# v3 git bundle\n")
_LOOSE_OBJECT = re.compile(r"[0-9a-f]{38}|[0-9a-f]{62}")
_REMOTE = re.compile(r"^\s*url\s*=\s*(\S+)", re.MULTILINE)
_BLOBS_AT_ONCE = 500


def history_of_folder(folder: Path) -> Path | None:
    """Return the folder of objects that belongs to a work tree's root, or to a git folder, if it is one."""
    for place in (folder / ".git", folder):
        with suppress(OSError):
            if place.name == ".git" and place.is_file():  # of a linked work tree, or of a submodule
                place = folder / _text(place).removeprefix("gitdir:").strip()
            if (place / "HEAD").is_file():
                common = place / _text(place / "commondir").strip()
                if (common / "objects").is_dir():
                    return (common / "objects").resolve()
    return None


def histories_in(root: Path, *, by_name: bool) -> Iterator[Path]:
    """Yield each folder of objects, each pack and each bundle within `root`.

    With `by_name`, only a file that ends in .pack or .bundle is opened.
    """
    if root.is_file() and _is_packed(root):
        yield root
    for top, folders, files in os.walk(root):
        if (".git" in folders or ".git" in files or "HEAD" in files) and (
            found := history_of_folder(Path(top))
        ):
            yield found
        if "alternates" in files and top.endswith("/info"):
            yield Path(top).parent
        if top[-3:-2] == "/" and files and _LOOSE_OBJECT.fullmatch(files[0]):
            yield Path(top).parent
        for name in files:
            if (not by_name or name.endswith((".pack", ".bundle"))) and _is_packed(path := Path(top, name)):
                is_indexed = path.match("pack/*.pack") and path.with_suffix(".idx").exists()
                yield path.parent.parent if is_indexed else path


def _is_packed(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(16).startswith(_PACK + _BUNDLE)
    return False


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""


@dataclass
class History:
    """The objects of one history, also those that no branch reaches. Any method may raise GitFailed."""

    place: Path
    _ours: Path

    @property
    def remotes(self) -> list[str]:
        """The addresses that it was cloned or fetched from."""
        return _REMOTE.findall(_text(self.place.with_name("config"))) if self.place.is_dir() else []

    @cached_property
    def _objects(self) -> list[list[str]]:
        listing = git(self._ours, "cat-file", "--batch-check", "--batch-all-objects", "--unordered")
        # git passes over what it cannot read.
        if not listing and any(any(self.place.glob(stored)) for stored in ("pack/*.pack", "??/*")):
            raise GitFailed("git finds no object in it")
        objects = [line.split() for line in listing.decode().splitlines()]
        if any(len(facts) != 3 for facts in objects):
            raise GitFailed("it is damaged")
        return objects

    @cached_property
    def commits(self) -> list[str]:
        return [id_ for id_, kind, _ in self._objects if kind == "commit"]

    @cached_property
    def blob_sizes(self) -> dict[str, int]:
        return {id_: int(size) for id_, kind, size in self._objects if kind == "blob"}

    def blob_names(self) -> Iterator[tuple[str, str]]:
        """Yield the id of each version of each file, with the file's name."""
        asked = "rev-list", "--objects", "--no-walk", "--missing=allow-any", "--stdin"
        for line in os.fsdecode(git(self._ours, *asked, stdin=_lines(self.commits))).split("\n"):
            id_, _, path = line.partition(" ")
            if id_ in self.blob_sizes:
                yield id_, path.rpartition("/")[2]

    def contents(self, blobs: Sequence[str]) -> Iterator[bytes]:
        """Yield the content of each blob."""
        for start in range(0, len(blobs), _BLOBS_AT_ONCE):
            some = blobs[start : start + _BLOBS_AT_ONCE]
            output, at = git(self._ours, "cat-file", "--batch", "--buffer", stdin=_lines(some)), 0
            for blob in some:
                at = output.index(b"\n", at) + 1
                yield output[at : at + self.blob_sizes[blob]]
                at += self.blob_sizes[blob] + 1

    def versions(self, path: Path, commits: Sequence[str]) -> set[bytes]:
        """Return the distinct ids that a file or folder has in these commits. Its absence counts as one."""
        asked = _lines(f"{commit}:{path}" for commit in commits)
        found = git(self._ours, "cat-file", "--batch-check=%(objectname)", stdin=asked)
        return {b"" if line.endswith(b" missing") else line for line in found.splitlines()}


def _lines(texts: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(text) + b"\n" for text in texts)


@contextmanager
def open_history(place: Path) -> Iterator[History]:
    """Open a folder of objects, a pack or a bundle. It is only read, through a repository of ours."""
    with TemporaryDirectory(prefix="evalkit-git-") as name:
        if place.is_dir():
            is_long = re.search(r"(?i)objectformat\s*=\s*sha256", _text(place.with_name("config")))
            init_borrowing(Path(name), "sha256" if is_long else "sha1", place)
        else:
            _unpack(place, Path(name))
        yield History(place, Path(name))


def _unpack(packed: Path, ours: Path) -> None:
    with packed.open("rb", buffering=0) as file:  # git reads on from where we stop
        is_bundle = file.read(16) in _BUNDLE
        file.seek(0)
        header = list(iter(lambda: file.readline().strip(), b"")) if is_bundle else []
        init_borrowing(ours, "sha256" if b"@object-format=sha256" in header else "sha1", None)
        git(ours, "index-pack", "--stdin", stdin=file)
