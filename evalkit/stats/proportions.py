"""A share of outcomes that come in clusters, with a 95% interval."""

from collections import Counter
from collections.abc import Hashable, Sequence
from math import sqrt

from evalkit.stats.student import t_quantile

Interval = tuple[float, float]

# A sample often misses the few clusters that hold most successes, and then shows too little correlation
# just when it is furthest off. Without this floor, coverage falls to 92% (benchmarks/coverage.py's cases).
_LEAST_CORRELATION = 0.1


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def cluster_sums(values: Sequence[float], clusters: Sequence[Hashable]) -> tuple[list[float], list[int]]:
    """Each cluster's total and size."""
    sizes = Counter(clusters)
    totals = dict.fromkeys(sizes, 0.0)
    for value, cluster in zip(values, clusters, strict=True):
        totals[cluster] += value
    return list(totals.values()), list(sizes.values())


def clustered_variance(totals: Sequence[float], sizes: Sequence[int]) -> float:
    """Of the overall mean, by leaving out one cluster at a time (the jackknife).

    For clusters of one size this is the usual estimate with G / (G - 1). For uneven ones the usual
    estimate is too small, since a large cluster pulls the mean toward itself.
    """
    whole, count = sum(totals), sum(sizes)
    shifts = (
        (whole - total) / (count - size) - whole / count for total, size in zip(totals, sizes, strict=True)
    )
    return sum(shift**2 for shift in shifts) * (len(sizes) - 1) / len(sizes)


def share_interval(outcomes: Sequence[bool], clusters: Sequence[Hashable]) -> Interval | None:
    """Wilson's (1927) interval, at the sample size that is left after the design effect (at least 1).

    The quantile is Student's t on clusters - 1, so a single cluster has no interval.
    """
    totals, sizes = cluster_sums(outcomes, clusters)
    if len(sizes) < 2:
        return None
    mean = sum(outcomes) / len(outcomes)
    binomial = mean * (1 - mean) / len(outcomes)
    least = 1 + _LEAST_CORRELATION * (sum(size**2 for size in sizes) / len(outcomes) - 1)
    design_effect = max(least, clustered_variance(totals, sizes) / binomial) if binomial else least
    spread = t_quantile(len(sizes)) ** 2 * design_effect / len(outcomes)
    centre = (mean + spread / 2) / (1 + spread)
    half = sqrt(spread * mean * (1 - mean) + spread**2 / 4) / (1 + spread)
    return (centre - half if mean > 0 else 0.0), (centre + half if mean < 1 else 1.0)


def bounded_share_interval(outcomes: Sequence[bool | None], clusters: Sequence[Hashable]) -> Interval | None:
    """The same, wide enough for every unknown (None) outcome to have gone either way."""
    worst = share_interval([outcome is True for outcome in outcomes], clusters)
    best = share_interval([outcome is not False for outcome in outcomes], clusters)
    return (min(worst[0], best[0]), max(worst[1], best[1])) if worst and best else None
