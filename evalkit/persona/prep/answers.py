"""The parts of GitHub's answers that we read."""

from typing import Annotated

from pydantic import AliasChoices, AliasPath, AwareDatetime, BeforeValidator, Field

from evalkit.store.records import Record

_Text = Annotated[str, BeforeValidator(lambda value: value or "")]
_Commit = Annotated[str, Field(pattern=r"^\w+$")]


class User(Record):
    login: str
    type: str = "User"


def is_login(user: User | None, login: str) -> bool:
    return user is not None and user.login.lower() == login.lower()


class Pull(Record):
    number: int
    user: User | None = None
    created_at: AwareDatetime
    merged_at: AwareDatetime | None = None
    base: _Commit = Field(validation_alias=AliasPath("base", "sha"))
    repo: str | None = Field(None, validation_alias=AliasPath("base", "repo", "full_name"))
    fork_owner: User | None = Field(None, validation_alias=AliasPath("head", "user"))
    merged_by: User | None = None
    assignees: list[User | None] | None = None
    requested_reviewers: list[User | None] | None = None

    @property
    def people(self) -> list[User | None]:
        asked = (*(self.assignees or ()), *(self.requested_reviewers or ()))
        return [self.user, self.fork_owner, self.merged_by, *asked]


class Comment(Record):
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

    def is_top_level_by(self, login: str) -> bool:
        return self.in_reply_to_id is None and is_login(self.user, login)


class ListedComment(Comment):
    """From the list of a whole repository's comments."""

    pull_url: str = Field(
        pattern=r"/pulls?/[0-9]{1,10}(#.*)?$",
        validation_alias=AliasChoices(
            "pull_request_url", AliasPath("_links", "pull_request", "href"), "html_url"
        ),
    )

    @property
    def pr(self) -> int:
        return int(self.pull_url.partition("#")[0].rpartition("/")[2])


class ChangedFile(Record):
    filename: str
    patch: _Text = ""  # none for a binary file, a huge one or a bare rename


class Comparison(Record):
    files: tuple[ChangedFile, ...] = ()
