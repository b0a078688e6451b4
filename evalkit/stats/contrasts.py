"""The gap between two models as a weighted sum of verdicts, and a test of it that holds far out in the tail.

Resamples cannot give a chance of 1 in 5,000, which a claim about the largest of many gaps needs. So the
verdicts, counted as +1, 0 and -1, are fitted by least squares. That fit is linear, which makes the evidence
of each question a single number.
"""

from math import erfc, sqrt

import numpy as np

from evalkit.stats.bootstrap import Codes
from evalkit.stats.bradley_terry import Floats

_MOST_EXACT = 60  # with more terms, the normal curve is close, and errs on the safe side in the tail
_STEPS = 100  # the largest term is rounded to this whole number


def laplacian(models: int, sides: Codes, weights: Floats | None = None) -> Floats:
    """Return the information matrix of comparisons between `sides[0]` and `sides[1]`."""
    games = np.bincount(sides[0] * models + sides[1], weights, models**2).reshape(models, models)
    found: Floats = np.diag((games + games.T).sum(axis=1, dtype=float)) - games - games.T
    return found


def contrasts(models: int, sides: Codes, base: int) -> Floats:
    """Return a matrix whose row m turns each model's net points into model m's lead over `base`.

    The comparisons must connect all the models.
    """
    inverse = np.linalg.inv(laplacian(models, sides) + 1)  # the 1 fixes the mean, and changes no difference
    found: Floats = inverse - inverse[base]
    return found


def evidence_by_cluster(rows: Floats, model: int, sides: Codes, scores: Floats, cluster: Codes) -> Floats:
    """Return what each cluster adds to one model's lead, given the `rows` that `contrasts` returned.

    The scores are taken as they differ from a fit in which the model equals the base. So if the two are
    equal, each cluster's sum is as likely to be negative as positive.
    """
    net = np.bincount(sides[0], scores, len(rows)) - np.bincount(sides[1], scores, len(rows))
    leads, weights = rows @ net, rows[model, sides[0]] - rows[model, sides[1]]
    expected = leads[sides[0]] - leads[sides[1]] - weights * leads[model] / (weights @ weights)
    return np.bincount(cluster, weights * (scores - expected)).astype(float)


def sign_flip_chance(terms: Floats) -> float:
    """Return the chance of a sum at least this far from zero, if each term's sign were a coin's toss."""
    if (largest := np.abs(terms).max()) < 1e-12:
        return 1
    steps = np.rint(terms / largest * _STEPS).astype(int)
    if np.count_nonzero(steps) > _MOST_EXACT:
        return erfc(abs(terms.sum()) / sqrt(2 * terms @ terms))
    chances = np.ones(1)  # of each total of the positive terms
    for size in np.abs(steps[steps != 0]):
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    lesser_side = min(steps[steps > 0].sum(), -steps[steps < 0].sum())
    return min(1, 2 * float(chances[: lesser_side + 1].sum()))
