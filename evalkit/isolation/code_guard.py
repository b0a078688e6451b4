"""Keeping the code under test out of a sandbox, since its later versions hold the fixes."""

import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from evalkit.isolation.code_under_test import SOURCE_BYTES, CodeFinder, CodeUnderTest, repo_digest
from evalkit.isolation.guard import USE_TREE, real, refuse, walk
from evalkit.isolation.histories import History, histories_in, history_of_folder, open_history
from evalkit.store.git import GitFailed, git

_SHORTEST_COMMIT = 7
_UNTOLD = (
    "may hold the fixes: the pull requests have no commit ids, and too little code, to tell their repository "
    "from another"
)


class CodeGuard:
    """The checks that a path holds neither the history nor the files of the code under test.

    Each raises IntegrityError if it does, or if that cannot be told. Other projects' code passes.
    """

    def __init__(self, code: Sequence[CodeUnderTest]) -> None:
        self._code, self._finder = code, CodeFinder(code)
        self._commits: dict[str, list[str]] = {}  # by their first characters
        for commit in (commit for project in code for commit in project.commits):
            self._commits.setdefault(commit[:_SHORTEST_COMMIT], []).append(commit)
        self._can_tell = all(project.can_be_told for project in code)
        self._causes: dict[tuple[Path, bool], str | None] = {}

    def check(self, path: Path) -> None:
        """Check a user's --mount, or a file that a command line names."""
        if self._code:
            self._check_histories(path, by_name=False)
            self._check_files(path)

    def check_install(self, path: Path) -> None:
        """Check a part of a program's install. Its libraries are not read, since the program needs them."""
        if self._code:
            self._check_histories(path, by_name=True)

    def _check_histories(self, path: Path, *, by_name: bool) -> None:
        place = real(path)
        for history in histories_in(place, by_name=by_name):
            self._check_history(path, history)
        for folder in place.parents:
            if not (history_around := history_of_folder(folder)):
                continue
            if place.is_relative_to(history_around.parent):
                self._check_history(path, history_around)
            # A reviewer's script may well be kept in the repository that it reviews.
            elif place.is_dir() or str(place.relative_to(folder)) in self._finder.paths:
                self._check_checkout(path, folder, history_around)

    def _check_history(self, path: Path, history: Path) -> None:
        if cause := self._cause(history, in_doubt=not self._can_tell):
            name = history.parent if history.name == "objects" else history
            _refuse(path, f"the git history {name} {cause}")

    def _check_checkout(self, path: Path, clone: Path, objects: Path) -> None:
        """Refuse a part of a clone under test, unless git ignores it or it has not changed since."""
        inner = real(path).relative_to(clone)
        try:
            asked = "-c", "safe.directory=*", "rev-parse", "--verify", "HEAD"
            head = git(clone, *asked).decode().strip()
            with open_history(objects) as history:
                if history.versions(inner, [head]) == {b""}:
                    return
                tested = self._commits_in(history)
                is_unchanged = bool(tested) and len(history.versions(inner, [head, *tested])) == 1
        except GitFailed:  # its files are still read
            return
        is_tested = any(Path(changed).is_relative_to(inner) for changed in self._finder.paths)
        if is_unchanged and not is_tested:
            return
        if cause := self._cause(objects, in_doubt=is_tested and not self._can_tell):
            _refuse(path, f"it is checked out in the clone {clone}, which {cause}")

    def _check_files(self, path: Path) -> None:
        sizes = {
            file: status.st_size
            for file, status in walk(real(path))
            if stat.S_ISREG(status.st_mode) and status.st_size <= SOURCE_BYTES
        }
        reads_all = self._finder.reads_all(list(sizes.values()))
        for file in sizes:
            if (reads_all or self._finder.has_name(file.name)) and (
                tested := self._finder.version_of(_content(file))
            ):
                _refuse(path, f"{file} is a version of {tested}, which is under test, and may hold the fixes")

    def _cause(self, place: Path, *, in_doubt: bool) -> str | None:
        """Say why a history may hold the fixes, or return None if it is another project's.

        With `in_doubt`, a lack of evidence clears only an empty one.
        """
        if (place, in_doubt) not in self._causes:
            try:
                with open_history(place) as history:
                    is_empty = not (history.commits or history.blob_sizes)
                    cause = None if is_empty else self._evidence(history) or (_UNTOLD if in_doubt else None)
            except GitFailed as failure:
                cause = f"may hold the fixes, and cannot be searched ({failure})"
            self._causes[place, in_doubt] = cause
        return self._causes[place, in_doubt]

    def _evidence(self, history: History) -> str | None:
        if tested := self._commits_in(history):
            return f"holds commit {tested[0][:_SHORTEST_COMMIT]} under test, and so may hold the later fixes"
        # A clone lacks the commits that were squashed or pushed over, and still has their fixes.
        if {project.repo_sha256 for project in self._code} & set(map(repo_digest, history.remotes)):
            return "is of the repository under test, and so may hold the later fixes"
        sizes = {blob: size for blob, size in history.blob_sizes.items() if size <= SOURCE_BYTES}
        blobs = list(sizes)
        if not self._finder.reads_all(list(sizes.values())):
            named = history.blob_names()
            blobs = [blob for blob, name in named if blob in sizes and self._finder.has_name(name)]
        if changed := next(filter(None, map(self._finder.version_of, history.contents(blobs))), None):
            return f"holds a version of {changed} under test, and so may hold the later fixes"
        return None

    def _commits_in(self, history: History) -> list[str]:
        return [
            commit
            for commit in history.commits
            if commit.startswith(tuple(self._commits.get(commit[:_SHORTEST_COMMIT], ())))
        ]


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except PermissionError:  # a sandbox has no more rights than we have
        return b""


def _refuse(path: Path, cause: str) -> NoReturn:
    refuse(path, cause, USE_TREE)
