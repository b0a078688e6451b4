"""What a judge is asked, and the two kinds of judge."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from evalkit.models.runner import Failure
from evalkit.models.verdict import Match, Triage
from evalkit.persona.jobs import JudgeChoice
from evalkit.persona.receipt import Usage


@dataclass(frozen=True)
class Comment:
    code: str
    body: str


Pair = tuple[Comment, str]  # and a review


class Judge(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...

    @property
    def usage(self) -> Usage: ...

    def triage(self, comments: Sequence[Comment]) -> Sequence[Triage | Failure]:
        """Verdicts are shared between runs, so that every persona has the same denominator."""

    def match(self, pairs: Sequence[Pair], label: str, *, shared: bool = False) -> Sequence[Match | Failure]:
        """`shared` keeps the verdicts beyond this run."""


@contextmanager
def open_persona_judge(choice: JudgeChoice, cache: Path) -> Iterator[Judge]:
    if choice.model.kind == "overlap":
        from evalkit.persona.judge.overlap import Overlap

        yield Overlap(choice.review_chars)
    else:
        from evalkit.persona.judge.model_judge import open_model_judge

        with open_model_judge(choice, cache) as judge:
            yield judge
