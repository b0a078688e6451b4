"""What a judge is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from evalkit.models.runner import Failure
from evalkit.persona.judge.verdicts import Match, Triage
from evalkit.runs.usage import Spent, Usage


@dataclass(frozen=True)
class Remark:
    """A real comment as a judge sees it."""

    code: str
    body: str


Pair = tuple[Remark, str]  # and a review


class Judge(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...

    @property
    def usage(self) -> Usage: ...

    @property
    def spent(self) -> Spent: ...

    @property
    def warnings(self) -> Sequence[str]: ...

    def triage(self, comments: Sequence[Remark]) -> Sequence[Triage | Failure]:
        """Verdicts are shared between runs, so that every persona has the same denominator."""

    def match(self, pairs: Sequence[Pair], label: str, *, shared: bool = False) -> Sequence[Match | Failure]:
        """`shared` keeps the verdicts beyond this run."""
