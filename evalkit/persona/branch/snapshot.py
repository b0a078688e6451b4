"""The files of a work tree, or of its index, as a commit in a repository of ours.

git works on a copy of the index, with our settings. So no filter or hook of the clone runs, and nothing in it
is written. Files that git ignores are never opened.
"""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.persona.branch.clone import Clone
from evalkit.persona.branch.results import NotShown
from evalkit.store import home
from evalkit.store.answer_files import recognised
from evalkit.store.git import git
from evalkit.store.locks import FOLDER_LOCK

_SUBMODULE = "160000"
_RULES = ("exclude", "attributes")  # the files in .git/info that say what is ignored, and what is filtered


@dataclass
class Snapshot:
    """The maker of one commit. `not_shown` gathers the changed files that it leaves as they were."""

    clone: Clone
    ours: Path
    not_shown: dict[str, NotShown] = field(default_factory=dict)

    def commit(self, *, staged: bool) -> str:
        """Commit what is staged or, by default, what `git add --all` would stage. Return the commit's id."""
        with self._copied_index():
            if self._git("ls-files", "--unmerged"):
                raise EvalkitError(
                    f"{self.clone.root} has unresolved conflicts. Resolve them, and `git add` the files."
                )
            gone, present = ([], []) if staged else self._differences()
            with self._not_borrowing():
                self._git("update-index", "--force-remove", "-z", "--stdin", paths=gone)
                self._git("update-index", "--add", "--replace", "-z", "--stdin", paths=present)
                tree = self._git("write-tree", "--missing-ok").strip()
                return self._git("commit-tree", "-m", "The change under review", tree).strip()

    def _differences(self) -> tuple[list[str], list[str]]:
        """Return the tracked files that are gone from the disk, and the changed and new files to read."""
        modified = set(self._listed("ls-files", "--modified", "-z"))
        entries = (line.partition("\t") for line in self._listed("ls-files", "--stage", "-z"))
        blobs = {
            path: facts.split()[1]
            for facts, _, path in entries
            if path in modified and not facts.startswith(_SUBMODULE)
        }
        # git reads a file's last version to decide about its line ends, and will not be borrowing by then.
        if blobs:
            wanted = "".join(f"{blob}\n" for blob in blobs.values()).encode()
            git(self.ours, "pack-objects", "--quiet", "--window=0", "objects/pack/pack", stdin=wanted)
        sizes = {path: size_on_disk(self.clone.root, path) for path in (*blobs, *self._new_files())}
        present = {path: size for path, size in sizes.items() if size is not None}
        self._leave_out(
            (path for path, size in present.items() if size > limits.TREE_FILE_BYTES), "too_large"
        )
        # A filter may encrypt a file or replace it by a pointer. What is on disk is then not for sharing.
        answers = self._listed("check-attr", "-z", "--stdin", "filter", paths=present)
        filters = dict(zip(answers[::3], answers[2::3], strict=True))
        self._leave_out(
            (path for path in present if filters[path] not in ("unspecified", "unset")), "filtered"
        )
        kept = [path for path in present if path not in self.not_shown]
        if sum(present[path] for path in kept) > limits.TREE_BYTES:
            raise self._too_much(f"{limits.TREE_BYTES // limits.MIB:,} MiB of changed and new files")
        return [path for path in blobs if path not in present], kept

    def _new_files(self) -> list[str]:
        """Return the files that git neither tracks nor ignores, without those that evalkit wrote."""
        root, paths = self.clone.root, self._listed("ls-files", "--others", "--exclude-standard", "-z")
        own = (self.ours.parent.resolve(), home.cache_home().resolve())
        folders = [
            *(f"{place.relative_to(root)}/" for place in own if place.is_relative_to(root)),
            *(path.removesuffix(FOLDER_LOCK) for path in paths if path.endswith(f"/{FOLDER_LOCK}")),
        ]
        self._leave_out((run for run in folders if (root / run / FOLDER_LOCK).exists()), "evalkit")
        paths = [path for path in paths if not path.startswith(tuple(folders))]
        if len(paths) > limits.TREE_FILES:
            raise self._too_much(f"{limits.TREE_FILES:,} new files")
        self._leave_out((path for path in paths if path.endswith("/")), "repository")
        plain = (path for path in paths if (root / path).is_file() and not (root / path).is_symlink())
        self._leave_out((path for path in plain if recognised(root / path)), "evalkit")
        return [path for path in paths if path not in self.not_shown]

    def _leave_out(self, paths: Iterable[str], why: NotShown) -> None:
        self.not_shown |= dict.fromkeys(paths, why)

    def _too_much(self, what: str) -> EvalkitError:
        return EvalkitError(
            f"{self.clone.root} has more than {what}. Add generated files to .gitignore, or pass --staged."
        )

    @contextmanager
    def _copied_index(self) -> Iterator[None]:
        """Give our repository the clone's index, and for the length of the block its rules too."""
        if self.clone.index.exists():
            # By the index's own time, git knows for which files an unchanged time proves nothing.
            shutil.copy2(self.clone.index, self.ours / "index")
            for shared in self.clone.own.glob("sharedindex.*"):
                shutil.copy2(shared, self.ours)
        (self.ours / "info").mkdir(exist_ok=True)
        for name in _RULES:
            if (rules := self.clone.history / "info" / name).is_file():
                shutil.copyfile(rules, self.ours / "info" / name)
        self._git("update-index", "--no-split-index", "--force-write-index")  # a sparse one becomes whole
        yield
        shutil.rmtree(self.ours / "info")

    @contextmanager
    def _not_borrowing(self) -> Iterator[None]:
        """Hide the clone's objects. Asked to write one of those, git would renew its file's time."""
        alternates = self.ours / "objects" / "info" / "alternates"
        hidden = alternates.rename(alternates.with_suffix(".hidden"))
        yield
        hidden.rename(alternates)

    def _git(self, *words: str, paths: Iterable[str] = ()) -> str:
        place = f"--git-dir={self.ours}", "--work-tree=.", *self.clone.reading_options
        listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
        return os.fsdecode(git(self.clone.root, *place, *words, stdin=listed))

    def _listed(self, *words: str, paths: Iterable[str] = ()) -> list[str]:
        return self._git(*words, paths=paths).split("\0")[:-1]


def size_on_disk(root: Path, path: str) -> int | None:
    """Return the size of a work tree's file or link. It is None for all else, and behind a linked folder."""
    file = root / path
    try:
        status = file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
    return status.st_size if is_file and file.parent.resolve() == file.parent else None
