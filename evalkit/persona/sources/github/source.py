"""A repository on GitHub as a source of pull requests."""

from contextlib import ExitStack
from functools import cache, cached_property
from typing import TYPE_CHECKING

from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.persona.records.jobs import Selection
from evalkit.persona.records.targets import PullId
from evalkit.persona.sources.github.client import GitHub
from evalkit.persona.sources.github.responses import GitHubPull
from evalkit.persona.sources.placing import warn_of_part
from evalkit.persona.sources.pulls import ChangedFile, Listed, Pull, Revision
from evalkit.persona.sources.reviewer_filter import ReviewerFilter


def latest_pulls(github: GitHub, whose: ReviewerFilter, count: int) -> list[GitHubPull]:
    """At most `count`, the last opened first."""
    chosen: list[GitHubPull] = []
    pull_of = cache(github.pull)
    for comment in github.latest_comments():
        full = len(chosen) == count
        # No comment is older than its PR, so every later PR has been met by now.
        if full and comment.created_at < chosen[-1].created_at:
            break
        if not whose.opened(comment.neutral) or any(pull.number == comment.pr for pull in chosen):
            continue
        if full and comment.pr < chosen[-1].number:
            continue
        pull = pull_of(comment.pr)
        if pull.merged_at and whose.opened(comment.neutral, pull.author):
            chosen = sorted([*chosen, pull], key=lambda pull: -pull.number)[:count]
    return chosen


def none_found(github: GitHub, whose: ReviewerFilter) -> EvalkitError:
    return EvalkitError(
        f"{whose.named} left no top-level comments on others' merged pull requests in {github.repository}. "
        f"See who did: evalkit persona reviewers --repo {github.repository}"
    )


if TYPE_CHECKING:
    from evalkit.persona.sources.github.client import GitHub

_MOST_FILES = 300  # that GitHub lists


class GitHubSource:
    """Each revision is a request, so only those that the reviewers commented on are read, unless `whole`."""

    def __init__(self, selection: Selection, *, whole: bool = False) -> None:
        assert selection.repository
        self._selection, self._whole = selection, whole
        self.repository = selection.repository
        self.whose = ReviewerFilter.parse(selection.reviewer, on_github=True)
        self._stack = ExitStack()

    def close(self) -> None:
        self._stack.close()

    @cached_property
    def _github(self) -> "GitHub":
        # Prepared files need no token, and do without the time that importing httpx takes.
        from evalkit.persona.sources.github.client import open_github

        return self._stack.enter_context(open_github(self.repository, self._selection.github_url))

    def listed(self) -> list[Listed]:
        numbers = [pull if isinstance(pull, int) else pull.number for pull in self._selection.prs]
        return [Listed(PullId(str(self.repository), number)) for number in numbers or self._latest()]

    def read(self, pull: PullId) -> Pull:
        given = self._github.pull(pull.number)
        found = given.neutral(pull.repo, self._github.comments(pull.number))
        comments = (
            [one for one in found.comments if not one.reply] if self._whole else self.whose.comments(found)
        )
        revisions = []
        for commit in dict.fromkeys(filter(None, (comment.commit for comment in comments))):
            files = self._files(pull, given.base, commit)
            revisions += [Revision(commit=commit, files=files)] if files else []
        return found.replace(revisions=tuple(revisions))

    def _files(self, pull: PullId, base: str, commit: str) -> tuple[ChangedFile, ...]:
        if (diff := self._github.compare(base, commit)) is None:
            # This raises if GitHub is down altogether, which must not be kept as a PR without a diff.
            self._github.pull(pull.number)
            again = "delete its line and pass --append" if self._whole else "pass --refresh"
            log.warning(
                f"GitHub kept failing to make the diff of {pull} at {commit[:7]}, as it does for a slow one. "
                f"The comments there have no context or decoys, and --task pr leaves them out. "
                f"To ask again, {again}."
            )
            return ()
        if len(diff.files) >= _MOST_FILES:
            warn_of_part(pull, commit, len(diff.files))
        return diff.files

    def _latest(self) -> list[int]:

        last = self._selection.last
        assert last
        numbers = sorted(pull.number for pull in latest_pulls(self._github, self.whose, last))
        if not numbers:
            raise none_found(self._github, self.whose)
        if len(numbers) < last:
            log.warning(
                f"{self.whose.named} commented on only {len(numbers)} of others' merged pull requests."
            )
        return numbers
