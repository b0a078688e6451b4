"""What a judge is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from evalkit.models.runner import Failure
from evalkit.models.usage import Spending, Usage
from evalkit.persona.judge.verdicts import Match, Triage


@dataclass(frozen=True)
class JudgeInput:
    """A real comment as a judge sees it."""

    code: str
    body: str
    span: int = 1  # how many of the code's last lines it is about
    path: str = ""
    in_context: frozenset[str] = frozenset()  # its words that the reviewer could copy from the rest of the PR
    review_offset: int = 0  # how many lines below those the review was left; above, if negative


Pair = tuple[JudgeInput, str]  # and a review


class Judge(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...

    @property
    def first_fingerprint(self) -> str:
        """What it was under the first release's rules."""

    @property
    def usage(self) -> Usage: ...

    @property
    def spent(self) -> Spending: ...

    @property
    def paid(self) -> float:
        """As a Purse counts it."""

    @property
    def warnings(self) -> Sequence[str]: ...

    def anew(self) -> "Judge":
        """The same for one more run, with counts of its own. This one's `spent` takes in all of them."""

    def triage(self, comments: Sequence[JudgeInput]) -> Sequence[Triage | Failure]:
        """Verdicts are shared between runs, so that every persona has the same denominator."""

    def match(self, pairs: Sequence[Pair], label: str, *, shared: bool = False) -> Sequence[Match | Failure]:
        """`shared` keeps the verdicts beyond this run."""
