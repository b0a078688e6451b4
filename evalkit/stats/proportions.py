"""A share of outcomes that come in clusters, with a 95% interval."""

from collections.abc import Hashable, Sequence
from math import sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Interval = tuple[float, float]


def t_quantile(clusters: int) -> float:
    return float(stdtrit(clusters - 1, 0.975))


def cluster_sums(
    values: Sequence[float], clusters: Sequence[Hashable]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each cluster's total and size."""
    numbers: dict[Hashable, int] = {}
    index = np.array([numbers.setdefault(cluster, len(numbers)) for cluster in clusters], dtype=np.intp)
    totals = np.bincount(index, weights=np.asarray(values, dtype=np.float64))
    return totals.astype(np.float64), np.bincount(index).astype(np.float64)


def clustered_variance(totals: NDArray[np.float64], sizes: NDArray[np.float64]) -> float:
    """Of the overall mean, with Bell and McCaffrey's (2002) correction for each cluster's leverage.

    For clusters of one size this is the usual estimate with G / (G - 1). For uneven ones the usual
    estimate is too small, since a large cluster pulls the mean toward itself.
    """
    count = sizes.sum()
    residuals = totals - sizes * totals.sum() / count
    return float((residuals**2 / (1 - sizes / count)).sum() / count**2)


def share_interval(outcomes: Sequence[bool], clusters: Sequence[Hashable]) -> Interval | None:
    """Wilson's (1927) interval, at the sample size that is left after the design effect (at least 1).

    The quantile is Student's t on clusters - 1, so a single cluster has no interval.
    """
    totals, sizes = cluster_sums(outcomes, clusters)
    if len(sizes) < 2:
        return None
    share = sum(outcomes) / len(outcomes)
    binomial = share * (1 - share) / len(outcomes)
    design_effect = max(1.0, clustered_variance(totals, sizes) / binomial) if binomial else 1.0
    spread = t_quantile(len(sizes)) ** 2 * design_effect / len(outcomes)
    centre = (share + spread / 2) / (1 + spread)
    half = sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return (centre - half if share > 0 else 0.0), (centre + half if share < 1 else 1.0)


def bounded_share_interval(outcomes: Sequence[bool | None], clusters: Sequence[Hashable]) -> Interval | None:
    """The same, wide enough for every unknown (None) outcome to have gone either way."""
    worst = share_interval([outcome is True for outcome in outcomes], clusters)
    best = share_interval([outcome is not False for outcome in outcomes], clusters)
    return (min(worst[0], best[0]), max(worst[1], best[1])) if worst and best else None
