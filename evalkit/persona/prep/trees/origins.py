"""Where a commit's files come from: the clones in turn, or GitHub."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from evalkit import limits
from evalkit.errors import EvalkitError, UsageError
from evalkit.persona.prep.trees.archive import open_archive
from evalkit.persona.prep.trees.clone import Clone
from evalkit.persona.prep.trees.snapshot import Snapshot
from evalkit.persona.records.targets import Repository, parse_repository
from evalkit.persona.settings import PrepSettings

if TYPE_CHECKING:
    from evalkit.persona.sources.github.client import GitHub

# Only a commit's id is accepted. A branch or a tag moves on, to code that may hold the fixes.
_COMMIT = re.compile("[0-9a-fA-F]{7,64}")


class Origins:
    """The places to look for a commit's files: each clone in turn, and then GitHub."""

    def __init__(self, settings: PrepSettings, repository: Repository | None) -> None:
        self._github_url, self._repository = settings.github_url, repository
        self.clones = [Clone.at(path) for path in settings.clone]
        # A dataset with a clone needs no network. A clone seldom has the commits that were pushed over.
        self.asks_github = bool(repository or not self.clones)
        self._clients: dict[str, GitHub] = {}
        self._stack = ExitStack()
        self._archive = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._last: dict[tuple[str, str], bool] = {}  # the last commit asked for, and whether it was found

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def snapshot(self, repo: str, commit: str, *, ask_github: bool) -> Iterator[Snapshot | None]:
        """Yield the commit's files from the first place that has them, or None if it is gone."""
        is_commit = _COMMIT.fullmatch(commit)
        for clone in self.clones if is_commit else ():
            with clone.snapshot(commit, f"the tree of {repo} at {commit[:7]}") as found:
                if found:
                    yield found
                    return
        if is_commit and ask_github and self.asks_github and self._fetch(repo, commit):
            with open_archive(self._archive, f"the archive of {repo} at {commit[:7]}") as found:
                yield found
        else:
            yield None

    def _fetch(self, repo: str, commit: str) -> bool:
        """Download the commit's archive, and return whether it exists.

        The last one is kept, because two PRs may share a commit, and each has its own names to scrub.
        """
        if (repo, commit) not in self._last:
            self._last = {
                (repo, commit): self._github(repo).archive(commit, self._archive, limits.TREE_BYTES)
            }
        return self._last[repo, commit]

    def _github(self, repo: str) -> "GitHub":
        from evalkit.persona.sources.github.client import open_github  # httpx is slow to import

        if repo not in self._clients:
            try:
                repository = self._repository or parse_repository(None, repo)
            except UsageError:
                raise EvalkitError(
                    f"{repo} is not on GitHub, so a reviewer that reads the repository needs a clone of it. "
                    'Pass --clone PATH, or in STUDY.toml write clone = "PATH".'
                ) from None
            self._clients[repo] = self._stack.enter_context(open_github(repository, self._github_url))
        return self._clients[repo]
