"""The user's clone, read through an empty repository of ours that borrows its objects.

Only `git rev-parse` runs in the clone itself. So the clone is never written to, and its hooks, filters,
drivers, attributes, replacements and grafts have no effect.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.store.git import GitFailed, git, init_borrowing, locate_history, rev_parse
from evalkit.store.scratch import locked_folder

OLDEST_GIT = (2, 38)  # the first with `merge-tree --write-tree`

# The first four bound the memory of each git process. The user signs the commit that a twin is merged from.
_SETTINGS = """
[core]
    bigFileThreshold = 16m
    deltaBaseCacheLimit = 8m
    packedGitLimit = 16m
    packedGitWindowSize = 4m
    looseCompression = 0
    quotePath = false
    fsync = none
[merge]
    directoryRenames = false
[user]
    name = evalkit
    email = evalkit@invalid
"""
_REMOTE = re.compile(r"(?:(?!file:)[\w+.-]+://(?:.*@)?[^/]*/|(?:[^/]*@)?[^/:]+:(?!//))(?P<path>[^?#]*)")
_UNFIT_IN_NAME = re.compile(r"[\x00-\x20\x7f-\x9f#!?:\\\ud800-\udfff]+")


@dataclass(frozen=True)
class Repository:
    """A clone that is open for reading."""

    path: Path  # as the user gave it
    ours: Path  # where git runs
    name: str  # the dataset's `repo`
    head: str
    tags: tuple[str, ...]  # the ids of the tags, or of the commits that they name
    is_partial: bool  # it was made with --filter, and so may lack files


@contextmanager
def open_repository(path: Path) -> Iterator[Repository]:
    """Open the clone at `path`, or refuse it with the cause and the next step."""
    _require_git()
    try:
        history, hashing = locate_history(path)
    except GitFailed as cause:
        raise EvalkitError(f"{path} is not a git repository ({cause}). Name the folder of a clone.") from None
    if (shallow := history / "shallow").is_file() and shallow.stat().st_size:
        raise EvalkitError(
            f"{path} is a shallow clone, and mining needs the whole history. "
            "Run `git fetch --unshallow` in it. In GitHub Actions, check out with `fetch-depth: 0`."
        )
    try:
        head = rev_parse(path, "--verify", "HEAD")
    except GitFailed:
        raise EvalkitError(
            f"{path} has no commits on its current branch, so there is nothing to mine. "
            "Check out a branch that has some, or name another clone."
        ) from None
    with borrowed(path, history, hashing, head, tuple(rev_parse(path, "--tags").split())) as repository:
        yield repository


@contextmanager
def borrowed(
    path: Path, history: Path, hashing: str, head: str, tags: tuple[str, ...] = ()
) -> Iterator[Repository]:
    """Make the repository of ours through which a clone is read. It lasts as long as the block."""
    with locked_folder("evalkit-mining-") as folder:
        (folder / "git").mkdir()
        ours = init_borrowing(folder / "git", hashing, history / "objects")
        with (ours / "config").open("a") as config:
            config.write(_SETTINGS)
        yield Repository(
            path=path,
            ours=ours,
            name=repository_name(_origin_url(ours, history), history),
            head=head,
            tags=tags,
            is_partial=any((history / "objects" / "pack").glob("*.promisor")),
        )


def unreadable(repository: Repository, cause: str) -> str:
    """Return the message for a clone in which git could not read what it needed."""
    if repository.is_partial:
        return (
            f"{repository.path} is a partial clone that lacks files of its history ({cause}). "
            "evalkit fetches nothing: clone it again without --filter."
        )
    return f"git cannot read all of {repository.path} ({cause}). Run `git fsck` in it, or clone it again."


def repository_name(url: str, history: Path) -> str:
    """Return the path in a remote's URL, such as acme/api. Without such a URL, return the folder's name."""
    folder = history.parent if history.name.startswith(".") else history
    remote = _REMOTE.match(url)
    for name in (remote["path"] if remote else "", folder.name):
        parts = _UNFIT_IN_NAME.sub("-", name).strip("/").removesuffix(".git").split("/")
        if fit := "/".join(part.lstrip("~") for part in parts if part.strip(".~")):
            return fit.encode()[-200:].decode(errors="ignore").lstrip("/")
    return "repository"


def _origin_url(ours: Path, history: Path) -> str:
    asked = "config", "--file", str(history / "config"), "--no-includes", "--get-all", "remote.origin.url"
    return git(ours, *asked, may_say_no=True).decode(errors="replace").partition("\n")[0]


def _require_git() -> None:
    needed = f"mining needs git {'.'.join(map(str, OLDEST_GIT))} or later"
    try:
        found = re.search(rb"(\d+)\.(\d+)", git(Path("/"), "--version"))
    except GitFailed as cause:
        raise EvalkitError(f"{needed} ({cause}). Install it, and put it on the PATH.") from None
    if found and (int(found[1]), int(found[2])) < OLDEST_GIT:
        raise EvalkitError(f"{needed}, and this is git {found[0].decode()}. Upgrade git.")
