"""A clone's changes, as the pull request that they would be."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.persona.branch.clone import Clone, find_base
from evalkit.persona.branch.results import NotShown
from evalkit.persona.branch.snapshot import Snapshot, size_on_disk
from evalkit.persona.mining.changes import DiffTooLarge, read_change
from evalkit.persona.mining.commits import Commit, names_of, read_commits
from evalkit.persona.mining.messages import without_trailers
from evalkit.persona.mining.repository import Repository, borrowed, unreadable
from evalkit.persona.sources.pulls import ChangedFile, Pull, Revision
from evalkit.store.git import GitFailed, git

_MOST_COMMITS = 250  # of a branch, whose authors and messages are read


@dataclass(frozen=True)
class LocalChange:
    """What has changed in a clone since `base`."""

    clone: Clone
    ours: Path  # a repository that has the pull request's commit, and so its tree
    base: str | None
    pull: Pull  # it has one revision, and no comment
    not_shown: dict[str, NotShown]

    @property
    def scratch(self) -> Path:
        """A private folder that lasts as long as the change is open, and is never part of it."""
        return self.ours.parent

    @property
    def paths(self) -> tuple[str, ...]:
        """The files that have a diff to show."""
        return tuple(file.filename for file in self.pull.revisions[0].files)

    def all_paths(self) -> list[str]:
        """Return every file that the repository has with this change."""
        return _paths(git(self.ours, "ls-tree", "-r", "-z", "--name-only", self.pull.revisions[0].commit))


@contextmanager
def open_change(folder: Path, base: str | None, *, staged: bool) -> Iterator[LocalChange]:
    """Read the changes of the clone that `folder` lies in, since its branch left `base`."""
    clone = Clone.around(folder)
    with borrowed(clone.root, clone.history, clone.hashing, clone.commit("HEAD") or "") as repository:
        if clone.is_shallow:
            shutil.copyfile(clone.history / "shallow", repository.ours / "shallow")
        try:
            start = find_base(clone, repository, "HEAD" if staged and base is None else base)
            change = _read(clone, repository, start, staged=staged)
        except GitFailed as cause:
            raise EvalkitError(unreadable(repository, str(cause))) from None
        except DiffTooLarge:
            raise EvalkitError(
                f"the change has a diff of more than {limits.MINED_DIFF_BYTES // limits.MIB} MiB. Name a "
                "nearer --base, or add generated files to .gitignore. `git status` lists the new ones."
            ) from None
        yield change


def _read(clone: Clone, repository: Repository, base: str | None, *, staged: bool) -> LocalChange:
    snapshot = Snapshot(clone, repository.ours)
    commit = snapshot.commit(staged=staged)
    # Such a file was most likely taken out of git to be ignored, and its removal would show all its text.
    untracked = [path for path in _removed(repository, base, commit) if size_on_disk(clone.root, path)]
    files = read_change(repository, base, commit, without=untracked)
    not_shown: dict[str, NotShown] = dict.fromkeys(untracked, "no_longer_tracked")
    not_shown.update((file.path, "no_text") for file in files if not file.patch)
    not_shown.update(snapshot.not_shown)
    commits = _commits(repository, base)
    messages = [without_trailers(commit.message) for commit in commits]
    user = clone.config.get("user.name", ""), clone.config.get("user.email", "")
    authors = [*((commit.author, commit.email) for commit in commits), user]
    shown = tuple(ChangedFile(filename=file.filename, patch=file.patch) for file in files if file.patch)
    pull = Pull(
        repo=repository.name,
        change=commit,
        title=commits[0].subject if commits else None,
        description="\n\n".join(messages).partition("\n")[2].strip() or None,
        people=tuple(dict.fromkeys(_text(name) for author in authors for name in names_of(*author))),
        revisions=(Revision(commit=commit, files=shown),),
    )
    return LocalChange(
        clone, repository.ours, base, pull, {_text(path): why for path, why in sorted(not_shown.items())}
    )


def _removed(repository: Repository, base: str | None, commit: str) -> list[str]:
    asked = "diff-tree", "-r", "-z", "--name-only", "--diff-filter=D"
    return _paths(git(repository.ours, *asked, base, commit)) if base else []


def _commits(repository: Repository, base: str | None) -> list[Commit]:
    """Return the branch's own commits, oldest first."""
    if not (base and repository.head) or base == repository.head:
        return []
    order = "--no-merges", "--reverse", f"--max-count={_MOST_COMMITS}"
    return list(read_commits(repository, *order, f"{base}..{repository.head}"))


def _paths(listing: bytes) -> list[str]:
    return os.fsdecode(listing).split("\0")[:-1]


def _text(name: str) -> str:
    """Return a name as the system spells it, with the bytes replaced that are not UTF-8."""
    return os.fsencode(name).decode(errors="replace")
