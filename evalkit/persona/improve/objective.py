"""What the search raises. Neither silence nor listing everything scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalkit.persona.judge.result_warnings import FALSE_ALARM_LIMIT
from evalkit.persona.records.results import Score
from evalkit.stats.proportions import share

_NOISIER = 0.25  # a rise in false alarms that a few PRs do not show by chance


@dataclass(frozen=True)
class Needless:
    """A review of a decoy, or a finding that matched nothing."""

    path: str | None
    code: str | None
    review: str


@dataclass(frozen=True)
class PullOutcome:
    """How one persona did on one PR."""

    comments: tuple[Score, ...]  # the substantive ones
    needless: tuple[Needless, ...]
    chances: int  # to be needless: decoys, or findings

    @property
    def matched(self) -> int:
        return sum(score.match is True for score in self.comments)


def recall(outcomes: Sequence[PullOutcome]) -> float | None:
    return share(
        sum(outcome.matched for outcome in outcomes), sum(len(outcome.comments) for outcome in outcomes)
    )


def noise(outcomes: Sequence[PullOutcome]) -> float | None:
    """Return the false-alarm rate, or the share of findings that are unmatched."""
    return share(
        sum(len(outcome.needless) for outcome in outcomes), sum(outcome.chances for outcome in outcomes)
    )


@dataclass(frozen=True)
class Objective:
    """The score that the search tries to raise."""

    has_findings: bool  # as in `Task`
    usual_noise: float | None  # the first persona's, on dev

    def scores(self, outcomes: Sequence[PullOutcome]) -> list[float]:
        """Return a score for each PR, weighted by its comments."""
        if self._is_flooding(noise(outcomes)):
            return [0.0] * len(outcomes)
        return [
            len(outcome.comments) * self._merit(outcome) if outcome.comments else 0.0 for outcome in outcomes
        ]

    def _merit(self, outcome: PullOutcome) -> float:
        if self.has_findings:
            return (
                2 * outcome.matched / (len(outcome.comments) + outcome.matched + len(outcome.needless))
            )  # F1
        rise = len(outcome.needless) / outcome.chances - (self.usual_noise or 0) if outcome.chances else 0
        return outcome.matched / len(outcome.comments) * (1 - rise)

    def _is_flooding(self, found: float | None) -> bool:
        if found is None:
            return False
        if self.has_findings:
            return self.usual_noise is not None and 1 - found < (1 - self.usual_noise) / 2
        return found >= FALSE_ALARM_LIMIT and found > (self.usual_noise or 0) + _NOISIER
