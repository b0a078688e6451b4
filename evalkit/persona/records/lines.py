"""The lines of the files that join the three zones: blind hunks and diffs, the truth, and reviews."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import ConfigDict, Field, StrictInt

from evalkit import limits
from evalkit.persona.records.silence import says_nothing
from evalkit.persona.records.targets import PullNumber
from evalkit.store.records import Record, Version1, is_none

ConcernKind = Literal[
    "correctness", "security", "performance", "design", "tests", "naming", "docs", "style", "other"
]

KINDS: tuple[ConcernKind, ...] = get_args(ConcernKind)

# Where a truth comes from: a person's comment, or a later fix.
TruthOrigin = Literal["comment", "bug"]
# What ties a fix to its culprit: its message names that commit, it reverts it, or git blame points at it.
Evidence = Literal["named", "revert", "blame"]

REVIEWER_ERROR = "(reviewer error)"

# How many lines at a hunk's end a comment is about. 1 is not written, as the first release had no spans.
Span = Annotated[int, Field(ge=1, le=limits.HUNK_CHARS, exclude_if=lambda span: span == 1)]


class _Blind(Record):
    """A record that a reviewer may see. An extra key could be a leak, so it is refused."""

    model_config = ConfigDict(extra="forbid", strict=True)


class BlindHunk(_Blind):
    """A commented hunk, or a decoy. Its last `span` lines are the ones to review."""

    id: int
    path: str
    diff_hunk: str = Field(max_length=limits.HUNK_CHARS)
    span: Span = 1


class FilePatch(_Blind):
    """One file's scrubbed path and patch."""

    path: str
    patch: str


class BlindRevision(_Blind):
    """The whole PR at one commit, and the hunks and decoys that were cut from it."""

    version: Version1 = 1
    ids: list[int]
    decoy_ids: list[int]
    files: list[FilePatch]

    @property
    def text(self) -> str:
        return _text(self.files)


class BlindDiff(_Blind):
    """The whole PR at one commit, with no hint of where its comments are."""

    version: Version1 = 1
    id: int
    files: list[FilePatch]

    @property
    def text(self) -> str:
        return _text(self.files)


class BlindTwin(BlindDiff):
    """A diff with one bug repaired. Its `id` is the bug's, and it stands in for the diff `revision`."""

    revision: int


class BlindIntent(_Blind):
    """What the author says of a PR, under --intent. It is empty if there is nothing to show."""

    version: Version1 = 1
    intent: str


class BlindTree(_Blind):
    """A tree in the run's store, with the ids of the hunks, diffs, decoys and twins that it is shown with."""

    version: Version1 = 1
    tree: str = Field(pattern="^[0-9a-f]{64}$")
    ids: list[int]
    decoy_ids: list[int]
    twin_ids: list[int] = Field(default_factory=list, exclude_if=lambda ids: not ids)


def _text(files: Iterable[FilePatch]) -> str:
    return "\n".join(f"{file.path}\n{file.patch}" for file in files)


class CommentPlace(Record):
    """Where and when a comment was written, for the whole-PR task."""

    revision: int  # the id of its diff, if it has one
    commit: str | None
    lines: tuple[int, int] | None  # the first and the last commented line, on the new side
    created_at: datetime | None
    in_diff: bool  # whether a reviewer can be shown its code


class Bug(Record):
    """What is known of a bug besides its fix's message. Its texts have the same stand-ins as the code."""

    fix: str | None  # the id of the fix's commit
    fix_patch: str  # as much of the fix's diff as a judge sees
    evidence: Evidence | None
    change: str  # as much of the culprit's diff as a judge sees
    change_lines: int  # how many lines the culprit adds and removes


class Truth(Record):
    """A real comment, or a bug with its fix's message. The old scripts wrote only `id` and `body`."""

    id: StrictInt
    body: str = Field(max_length=limits.HUNK_CHARS)  # with the same stand-ins as the code
    version: Version1 = 1
    path: str | None = None
    diff_hunk: str | None = Field(None, max_length=limits.HUNK_CHARS)
    span: Span = 1
    original_body: str | None = Field(None, max_length=limits.HUNK_CHARS)
    repo: str | None = None  # owner/name
    pr: PullNumber | None = None
    reviewer: str | None = None
    url: str | None = None
    # Phrases of the comment that stood in the code before it was written. They are no leak.
    prior_runs: tuple[str, ...] = ()
    # A dataset may give these labels, and the judge then does no triage.
    substantive: bool | None = Field(None, exclude_if=is_none)
    catchable: bool | None = Field(None, exclude_if=is_none)
    kind: ConcernKind | None = Field(None, exclude_if=is_none)
    place: CommentPlace | None = Field(None, exclude_if=is_none)
    tree: str | None = Field(None, exclude_if=is_none)  # the tree that prep searched for its words
    bug: Bug | None = Field(None, exclude_if=is_none)


class Review(Record):
    """What the model said about one hunk. The old scripts wrote no `version`."""

    id: StrictInt
    review: str
    version: Version1 | None = None
    path: str | None = None
    diff_hunk: str | None = None
    span: Span = 1
    error: str | None = None
    cut_off: bool = False
    context: str | None = None  # whole, trimmed or none
    hunk_trimmed: bool = False
    declared_clean: bool = Field(False, exclude_if=lambda declared: not declared)  # by --clean

    @property
    def failed(self) -> bool:
        """Whether the call gave no review."""
        text = self.review.strip()
        # A shell script can only add the marker after whatever the failing call had printed.
        return text in ("", REVIEWER_ERROR) or (self.version is None and text.endswith(REVIEWER_ERROR))

    @property
    def clean(self) -> bool:
        """Whether the review raises nothing."""
        return self.declared_clean or says_nothing(self.review)
