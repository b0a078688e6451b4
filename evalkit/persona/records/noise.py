"""Count what a run's graded findings are worth, PR by PR."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from evalkit.persona.records.grades import Worth
from evalkit.persona.records.results import ReviewedRevision
from evalkit.persona.records.targets import PullNumber

PullName = tuple[str, PullNumber | None]  # the repository in lower case, and the PR


@dataclass
class PullWorth:
    """What the findings on one PR are worth. It is not `whole` if one of its reviews failed."""

    worths: Counter[Worth] = field(default_factory=Counter)
    over_budget: int = 0
    whole: bool = True

    @classmethod
    def of(cls, revisions: Iterable[ReviewedRevision]) -> "PullWorth":
        pull = cls()
        for revision in revisions:
            pull.add(revision)
        return pull

    def add(self, revision: ReviewedRevision) -> None:
        self.worths.update(finding.worth for finding in revision.findings)
        self.over_budget += revision.over_budget
        self.whole &= not revision.error

    @property
    def noise(self) -> int:
        return self.worths["noise"] + self.over_budget

    @property
    def noise_if_unlucky(self) -> int:
        """The noise, had every failed call found some."""
        return self.noise + self.worths["unknown"]

    @property
    def noise_upper(self) -> int:
        return self.noise_if_unlucky + self.worths["unsure"]


def worth_by_pull(revisions: Iterable[ReviewedRevision]) -> dict[PullName, PullWorth]:
    """Return what the findings on each PR are worth."""
    found: dict[PullName, PullWorth] = {}
    for revision in revisions:
        found.setdefault(((revision.repo or "").lower(), revision.pr), PullWorth()).add(revision)
    return found
