"""The difference that a schedule of comparisons can detect, worked out before any call."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from evalkit.bench.ratings.intervals import ELO_PER_LOG_ODDS, MARGIN
from evalkit.bench.ratings.verdicts import rows_by_code
from evalkit.bench.settings import FEWEST_QUESTIONS
from evalkit.stats.contrasts import contrasts, laplacian
from evalkit.stats.proportions import t_quantile

_POWER = 0.8
_ROUNDED_TO = 10


def detectable_difference(comparisons: Sequence[Sequence[str]], anchor: str) -> int | None:
    """Return the Elo from the anchor that `bench compare` finds 4 times in 5, or None if none is enough.

    Each comparison is a question and two models. The figure is that of the model with the least evidence.
    It takes the worst case, in which all the noise is in the answers: a second judge of the same two answers
    then adds nothing, and two verdicts that share one answer have a correlation of a third.
    """
    columns = np.array(comparisons).T
    question = np.unique(columns[0], return_inverse=True)[1].astype(np.int32)
    names, codes = np.unique(columns[1:].ravel(), return_inverse=True)
    models, sides = len(names), np.sort(codes.reshape(2, -1), axis=0)
    spread, asked = np.zeros((models, models)), np.zeros(models, dtype=int)
    for rows in rows_by_code(question):
        pairs, repeats = np.unique(sides[:, rows], axis=1, return_counts=True)
        shared = laplacian(models, pairs, repeats.astype(float))
        spread += (shared @ shared + laplacian(models, pairs, repeats**2.0)) / 3
        asked[np.unique(pairs)] += 1
    if asked.min() < FEWEST_QUESTIONS:
        return None
    weights = contrasts(models, sides, names.tolist().index(anchor))
    error = np.sqrt(((weights @ spread) * weights).sum(axis=1).max())
    # The lead, as wins less losses for one verdict, must clear the interval with this much to spare.
    leads = np.linspace(0, 1, 1000, endpoint=False)
    spare = NormalDist().inv_cdf(_POWER) * np.sqrt(1 - leads**2)
    enough = leads[leads >= error * (MARGIN * t_quantile(int(asked.min())) + spare)]
    if not len(enough):
        return None
    return _ROUNDED_TO * int(np.ceil(2 * np.arctanh(enough[0]) * ELO_PER_LOG_ODDS / _ROUNDED_TO))
