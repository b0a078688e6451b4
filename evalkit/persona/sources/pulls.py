"""Pull requests, wherever they come from. A `Pull` as JSON is a line of a dataset."""

import re
from datetime import UTC, datetime
from typing import Annotated, NamedTuple, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticUseDefault

from evalkit.persona.records.diffs import DiffSide, span_of, without_preamble
from evalkit.persona.records.lines import ConcernKind, Evidence, TruthOrigin
from evalkit.persona.records.targets import CHANGE_CHARS, PullId, repo_path
from evalkit.store.records import Record, Version1, is_none

_REPO_PART = re.compile(r"(?!\.\.?$)[^\x00-\x1f\x7f-\x9f#!?:\\]+")
_OF_A_BUG = frozenset(("origin", "fix", "fix_patch", "evidence", "repaired"))
_SIDES = {
    "old": "LEFT",
    "left": "LEFT",
    "parent": "LEFT",
    "new": "RIGHT",
    "right": "RIGHT",
    "revision": "RIGHT",
}


def _absent_if_empty(value: object) -> object:
    """Treat null and "" as a missing key, since exports write them for what they do not have."""
    if value is None or value == "":
        raise PydanticUseDefault
    return value


def _absent_if_unfit(value: object, check: ValidatorFunctionWrapHandler) -> object:
    """Treat an invalid value as a missing key, since an export may use the key for something else."""
    try:
        return check(value)
    except ValidationError:
        raise PydanticUseDefault from None


def _not_a_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a whole number")
    return value


def _repo(text: str) -> str:
    path = repo_path(text)
    if len(path.encode()) > 200 or not all(map(_REPO_PART.fullmatch, path.split("/"))):
        raise ValueError("it must be a repository's path, such as acme/api, of at most 200 characters")
    return path


def _commit_id(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{7,64}", id_ := text.strip().lower()):
        raise ValueError("it must be a commit's id, of 7 to 64 hexadecimal digits")
    return id_


_CommitId = Annotated[str, AfterValidator(_commit_id)]
_OPTIONAL, _EXTRA = BeforeValidator(_absent_if_empty), WrapValidator(_absent_if_unfit)
_Number = Annotated[int, Field(ge=0, lt=10**10), BeforeValidator(_not_a_bool)]
_Login = Annotated[str, Field(max_length=200), AfterValidator(lambda login: login.strip().removeprefix("@"))]
_Moment = Annotated[datetime, AfterValidator(lambda at: at if at.tzinfo else at.replace(tzinfo=UTC))]
_Side = Annotated[DiffSide, BeforeValidator(lambda side: _SIDES.get(str(side).lower(), side))]
_Diff = Annotated[str, AfterValidator(without_preamble)]


class _InputRecord(Record):
    """A record that other programs write, and so may give a number where text is meant."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class ChangedFile(_InputRecord):
    """One file's part of a diff."""

    filename: str
    patch: Annotated[_Diff, _OPTIONAL] = ""  # empty for a binary file, a huge one or a bare rename


class Comment(_InputRecord):
    """An inline review comment, or a bug that a later commit fixed. A bug's `body` is the fix's message."""

    id: Annotated[int | str | None, _OPTIONAL] = None
    reviewer: Annotated[_Login | None, _OPTIONAL] = None
    bot: Annotated[bool, _OPTIONAL] = False
    reply: Annotated[bool, _EXTRA] = Field(False, exclude_if=lambda reply: not reply)
    created_at: Annotated[_Moment | None, _OPTIONAL] = None
    body: str
    substantive: Annotated[bool | None, _OPTIONAL] = Field(None, exclude_if=is_none)
    catchable: Annotated[bool | None, _OPTIONAL] = Field(None, exclude_if=is_none)
    kind: Annotated[ConcernKind | None, _EXTRA] = Field(None, exclude_if=is_none)
    url: Annotated[str | None, _EXTRA] = None
    commit: Annotated[str | None, _OPTIONAL] = None  # the revision that the comment was written on
    path: Annotated[str, _OPTIONAL] = ""
    line: Annotated[_Number | None, _OPTIONAL] = None
    start_line: Annotated[_Number | None, _OPTIONAL] = None
    side: Annotated[_Side, _OPTIONAL] = "RIGHT"
    diff_hunk: Annotated[_Diff, _OPTIONAL] = ""  # ends at the commented line; empty for a whole file
    origin: TruthOrigin = Field("comment", exclude_if=lambda origin: origin == "comment")
    # The rest is for a bug.
    fix: Annotated[str | None, _OPTIONAL] = Field(None, exclude_if=is_none)  # the id of the fix's commit
    fix_patch: Annotated[str | None, _OPTIONAL] = Field(None, exclude_if=is_none)
    evidence: Annotated[Evidence | None, _OPTIONAL] = Field(None, exclude_if=is_none)
    # The diff of the twin, which is the culprit with the fix folded in.
    repaired: Annotated[tuple[ChangedFile, ...] | None, _OPTIONAL] = Field(None, exclude_if=is_none)

    @model_validator(mode="before")
    @classmethod
    def _without_keys_of_a_bug(cls, given: object) -> object:
        """Ignore a bug's keys on a comment, since an export may use them for something else."""
        if not isinstance(given, dict) or given.get("origin") == "bug" or _OF_A_BUG.isdisjoint(given):
            return given
        origin = given.get("origin") or "comment"
        if origin != "comment" and (given.get("fix_patch") or str(origin).strip().lower() in ("bug", "bugs")):
            raise ValueError(f'"origin" is {str(origin)[:40]!r}. For a bug, write "bug"')
        return {key: value for key, value in given.items() if key not in _OF_A_BUG}

    @property
    def is_bug(self) -> bool:
        return self.origin == "bug"

    @property
    def span(self) -> int:
        """The number of lines at the hunk's end that the comment is about."""
        lines = abs(self.line - self.start_line) + 1 if self.line and self.start_line else 1
        return span_of(self.diff_hunk, lines, self.side) if lines > 1 else 1

    @property
    def by_bot(self) -> bool:
        return self.bot or (self.reviewer or "").endswith("[bot]")


class Revision(_InputRecord):
    """The whole pull request as it stood at one commit."""

    commit: str
    files: Annotated[tuple[ChangedFile, ...], _OPTIONAL] = ()


Diffs = dict[str, list[ChangedFile]]  # by commit, oldest first


class _Named(_InputRecord):
    """A line that names a pull request by its number, or a change that has none by its commit's id."""

    evalkit_version: Annotated[Version1, _OPTIONAL] = 1
    repo: Annotated[str, AfterValidator(_repo)]
    number: Annotated[Annotated[_Number, Field(ge=1)] | None, _OPTIONAL] = Field(None, exclude_if=is_none)
    change: Annotated[_CommitId | None, _EXTRA] = Field(None, exclude_if=is_none)

    @model_validator(mode="after")
    def _has_a_name(self) -> Self:
        if not (self.number or self.change):
            raise ValueError(
                'the key "number" is missing. A line without one needs "change", with 7 to 64 digits of a '
                "commit's id"
            )
        return self


class Pull(_Named):
    """A pull request, or a single commit, with its comments and its revisions."""

    author: Annotated[_Login | None, _OPTIONAL] = None
    title: Annotated[str | None, _OPTIONAL] = None
    description: Annotated[str | None, _EXTRA] = Field(
        None, validation_alias=AliasChoices("description", "body"), exclude_if=is_none
    )
    created_at: Annotated[_Moment | None, _OPTIONAL] = None
    # More names to scrub: those who took part without a comment, and the repository's name after a move.
    people: Annotated[tuple[_Login, ...], _EXTRA] = ()
    moved_to: Annotated[str | None, _EXTRA] = Field(None, exclude_if=is_none)
    comments: Annotated[tuple[Comment, ...], _OPTIONAL] = ()
    revisions: Annotated[tuple[Revision, ...], _OPTIONAL] = ()  # oldest first

    @property
    def id(self) -> PullId:
        return PullId(self.repo, self.number or (self.change or "")[:CHANGE_CHARS])


class Listed(NamedTuple):
    """A pull request that was selected."""

    id: PullId
    stamp: str | None = None  # changes with the pull request; None where only --refresh reads it again


class Posted(_InputRecord):
    """A finding that exists already. With `repo` and `number`, it is a line of a findings file."""

    body: str
    commit: Annotated[str | None, _OPTIONAL] = None
    path: Annotated[str | None, _OPTIONAL] = Field(
        None, validation_alias=AliasChoices("path", "file", "filename")
    )
    line: Annotated[_Number | None, _OPTIONAL] = None
    start_line: Annotated[_Number | None, _OPTIONAL] = None
    created_at: Annotated[_Moment | None, _EXTRA] = None
    url: Annotated[str | None, _EXTRA] = None


class BotFinding(Posted):
    """A comment of a bot that is being scored."""

    login: str | None = None  # an earlier release scored one bot at a time, and did not store it


class FiledFinding(Posted, _Named):
    """A line of the file that --findings names."""
