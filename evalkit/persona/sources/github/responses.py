"""The parts of GitHub's answers that we read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

from pydantic import AliasChoices, AliasPath, AwareDatetime, BeforeValidator, Field

from evalkit.persona.records.diffs import DiffSide, numbered_lines
from evalkit.persona.sources.pulls import ChangedFile, Comment, Pull
from evalkit.store.records import Record

_Text = Annotated[str, BeforeValidator(lambda value: value or "")]
_Commit = Annotated[str, Field(pattern=r"^\w+$")]


class User(Record):
    """A GitHub account, of a person or a bot."""

    login: str
    type: str = "User"


class GitHubPull(Record):
    """A pull request as GitHub gives it."""

    number: int
    user: User | None = None
    title: str | None = None
    body: str | None = None
    created_at: AwareDatetime
    merged_at: AwareDatetime | None = None
    base: _Commit = Field(validation_alias=AliasPath("base", "sha"))
    head: _Commit | None = Field(None, validation_alias=AliasPath("head", "sha"))
    repo: str | None = Field(None, validation_alias=AliasPath("base", "repo", "full_name"))
    fork_owner: User | None = Field(None, validation_alias=AliasPath("head", "user"))
    merged_by: User | None = None
    assignees: list[User | None] | None = None
    requested_reviewers: list[User | None] | None = None

    @property
    def author(self) -> str | None:
        return self.user.login if self.user else None

    def neutral(self, repo: str, comments: Sequence["GitHubComment"]) -> Pull:
        """Return it as a dataset's `Pull`, without revisions. `repo` is the name that the user gave."""
        users = (self.fork_owner, self.merged_by, *(self.assignees or ()), *(self.requested_reviewers or ()))
        repliers = (comment.user for comment in comments if comment.in_reply_to_id is not None)
        people = {user.login for user in (*users, *repliers) if user and user.type != "Bot"}
        return Pull(
            repo=repo,
            number=self.number,
            author=self.author,
            title=self.title,
            description=self.body or None,
            created_at=self.created_at,
            people=tuple(sorted(people)),
            moved_to=self.repo if self.repo != repo else None,
            comments=tuple(comment.neutral for comment in comments),
        )


class GitHubComment(Record):
    """An inline review comment as GitHub gives it."""

    id: int
    user: User | None = None
    in_reply_to_id: int | None = None
    body: _Text
    path: str
    diff_hunk: _Text = ""
    # Never `commit_id`: GitHub moves that forward, to code that may hold the fix.
    original_commit_id: _Commit | None = None
    created_at: AwareDatetime
    updated_at: AwareDatetime | None = None
    html_url: str | None = None
    side: str | None = None
    original_line: int | None = None
    original_start_line: int | None = None

    @cached_property
    def neutral(self) -> Comment:
        """The same comment as a dataset's `Comment`."""
        side: DiffSide = "LEFT" if self.side == "LEFT" else "RIGHT"
        # GitHub's own numbers move with later pushes. Only their difference holds.
        line = max((number for _, number in numbered_lines(self.diff_hunk, side)), default=None)
        span = (self.original_line or 0) - (self.original_start_line or self.original_line or 0)
        return Comment(
            id=self.id,
            reviewer=self.user.login if self.user else None,
            bot=bool(self.user and self.user.type == "Bot"),
            reply=self.in_reply_to_id is not None,
            created_at=self.created_at,
            body=self.body,
            url=self.html_url,
            commit=self.original_commit_id,
            path=self.path,
            line=line,
            start_line=max(1, line - span) if line and span > 0 else None,
            side=side,
            diff_hunk=self.diff_hunk,
        )


class ListedComment(GitHubComment):
    """A comment from the list of a whole repository's comments, which also names its pull request."""

    pull_url: str = Field(
        pattern=r"/pulls?/[0-9]{1,10}(#.*)?$",
        validation_alias=AliasChoices(
            "pull_request_url", AliasPath("_links", "pull_request", "href"), "html_url"
        ),
    )

    @property
    def pr(self) -> int:
        return int(self.pull_url.partition("#")[0].rpartition("/")[2])


class Diff(Record):
    """GitHub's comparison of two commits."""

    files: tuple[ChangedFile, ...] = ()
