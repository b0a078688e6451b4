"""From a trait's refitted strengths to the Elo between two models, with its 95% interval."""

from dataclasses import dataclass

import numpy as np

from evalkit.stats import bootstrap
from evalkit.stats.bradley_terry import Floats

ELO_PER_LOG_ODDS = 400 / np.log(10)
MARGIN = 1.08  # without it, the bench's benchmarks find designs with over 6% of false alarms
_NO_WIDTH = 1e-4  # in log odds, about the error of a refit


@dataclass(frozen=True)
class Refits:
    """One trait's strengths in log odds, and those of its resamples."""

    strengths: Floats
    resampled: Floats | None  # by resample and model; None if there were too few
    questions: int | None  # how many were resampled; None if verdicts were
    redraws: int = 0
    mostly_ties: bool = False

    def leads(self, base: int) -> Floats:
        """Return each model's Elo less that of the model `base`."""
        leads: Floats = ELO_PER_LOG_ODDS * (self.strengths - self.strengths[base])
        return leads

    def bounds(self, base: int, margin: float = 1) -> Floats | None:
        """Return the lower and the upper bounds of `leads`, each moved outward by the factor `margin`."""
        if self.resampled is None:
            return None
        leads = self.strengths - self.strengths[base]
        low, high = bootstrap.interval(self.resampled - self.resampled[:, [base]], leads, self.questions)
        low, high = leads + margin * (low - leads), leads + margin * (high - leads)
        if self.questions:
            too_alike = (self.mostly_ties | (high - low < _NO_WIDTH)) & (np.arange(len(leads)) != base)
            least, most = _unseen_questions(leads, self.questions)
            low = np.where(too_alike, np.minimum(low, least), low)
            high = np.where(too_alike, np.maximum(high, most), high)
        bounds: Floats = ELO_PER_LOG_ODDS * np.stack([low, high])
        return bounds


def _unseen_questions(leads: Floats, questions: int) -> tuple[Floats, Floats]:
    """Return the leads if all the questions of a kind that was never drawn went to one side, or the other.

    Resampling cannot show such questions. Of 30 ties it makes "0 to 0", yet a kind that is 12% of all
    questions is missed in 1 draw of 40.
    """
    unseen = 0.025 ** (-1 / questions) - 1  # their odds

    def raised(log_odds: Floats) -> Floats:
        found: Floats = np.logaddexp(log_odds + np.log1p(unseen), np.log(unseen))
        return found

    return -raised(-leads), raised(leads)
