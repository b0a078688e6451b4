"""The words for what a run is scored on: comments in PRs, bugs in changes, or both."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Protocol

from pydantic import Field

from evalkit.persona.records.lines import TruthOrigin
from evalkit.persona.records.targets import PullNumber

# The kinds of truth that a result rests on. A result without bugs does not store them.
ONLY_COMMENTS: tuple[TruthOrigin, ...] = ("comment",)
Origins = Annotated[tuple[TruthOrigin, ...], Field(exclude_if=lambda origins: "bug" not in origins)]
# A count that is stored only where it is not zero, so that results without bugs keep their keys.
BugCount = Annotated[int, Field(exclude_if=lambda count: not count)]


@dataclass(frozen=True)
class Noun:
    """A noun in the singular and the plural."""

    one: str
    many: str

    def counted(self, number: int, adjective: str = "") -> str:
        """Write a number with this noun, like `1 bug` or `1,200 more bugs`."""
        return " ".join(filter(None, (f"{number:,}", adjective, self.one if number == 1 else self.many)))


@dataclass(frozen=True)
class Nouns:
    """The words that a sentence about a result takes, so that it need not ask what the truth is."""

    has_bugs: bool
    has_comments: bool
    truth: Noun
    scored: Noun  # a truth that counts in recall
    pull: Noun  # what holds the truth, and is the unit of every interval
    decoy: Noun
    marked_hunks: str  # the opposite of decoys
    confirmed: str  # what triage calls a truth that counts
    found: str  # what a reviewer did with a truth that it matched
    text: str  # the name of a truth's text
    add_more: str  # how to get more truth
    unmatched: str  # the sentence that says why an unmatched finding need not be wrong


COMMENTS = Nouns(
    has_bugs=False,
    has_comments=True,
    truth=Noun("comment", "comments"),
    scored=Noun("substantive comment", "substantive comments"),
    pull=Noun("PR", "PRs"),
    decoy=Noun("uncommented hunk", "uncommented hunks"),
    marked_hunks="commented hunks",
    confirmed="substantive",
    found="raised",
    text="real comment",
    add_more="add PRs",
    unmatched="An unmatched finding may still be right: people do not comment on everything.",
)
BUGS = Nouns(
    has_bugs=True,
    has_comments=False,
    truth=Noun("bug", "bugs"),
    scored=Noun("bug", "bugs"),
    pull=Noun("change", "changes"),
    decoy=Noun("hunk with no known bug", "hunks with no known bug"),
    marked_hunks="hunks with a bug",
    confirmed="confirmed",
    found="found",
    text="later fix",
    add_more="mine more bugs",
    unmatched="Precision says little here, since an unmatched finding may be another real bug.",
)
BOTH = Nouns(
    has_bugs=True,
    has_comments=True,
    truth=Noun("comment or bug", "comments and bugs"),
    scored=Noun("comment or bug", "comments and bugs"),
    pull=Noun("PR or change", "PRs and changes"),
    decoy=Noun("hunk with no comment or known bug", "hunks with no comment or known bug"),
    marked_hunks="hunks with a comment or a bug",
    confirmed="counted",
    found="found",
    text="real comment or later fix",
    add_more="add PRs or mine more bugs",
    unmatched="An unmatched finding may still be right: nobody raises or fixes every defect.",
)
BY_ORIGIN: dict[TruthOrigin, Nouns] = {"bug": BUGS, "comment": COMMENTS}


class HasOrigins(Protocol):
    """A result that knows which kinds of truth it rests on."""

    @property
    def origins(self) -> tuple[TruthOrigin, ...]: ...


def nouns_of(result: HasOrigins) -> Nouns:
    """Return the words for a result."""
    return BOTH if len(result.origins) > 1 else BY_ORIGIN[result.origins[0]]


def origins_of(bugs: int, total: int, pulls: Iterable[PullNumber | None] = ()) -> tuple[TruthOrigin, ...]:
    """Return the kinds of truth among `total`, of which `bugs` are bugs.

    Where there is no truth to go by, a change among the `pulls` stands for a bug and a PR for a comment.
    """
    if not total and (is_change := [isinstance(pull, str) for pull in pulls]):
        bugs, total = sum(is_change), len(is_change)
    return ONLY_COMMENTS if not bugs else ("bug",) if bugs == total else ("bug", "comment")


def capital(words: str) -> str:
    """Return words with a capital first letter. Unlike `str.capitalize`, it leaves `PRs` as it is."""
    return words[:1].upper() + words[1:]
