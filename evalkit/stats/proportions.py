"""A share of outcomes that come in clusters, with a 95% interval."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from math import hypot, sqrt
from statistics import NormalDist
from typing import NamedTuple

Interval = tuple[float, float]

# A sample often misses the few clusters that hold most successes, and then shows too little correlation
# just when it is furthest off. Without this floor, coverage falls to 92% (benchmarks/coverage.py's cases).
_LEAST_CORRELATION = 0.1


def t_quantile(clusters: int, level: float = 0.975) -> float:
    """Return the quantile of Student's t at `level`, with `clusters` - 1 degrees of freedom."""
    from scipy.special import stdtrit  # slow to import, though far quicker than scipy.stats

    return float(stdtrit(clusters - 1, level))


def share(part: int, whole: int) -> float | None:
    """Return `part` / `whole`, or None if `whole` is 0."""
    return part / whole if whole else None


def widest(intervals: Iterable[Interval | None]) -> Interval | None:
    """Return the smallest interval that holds all the known ones."""
    known = list(filter(None, intervals))
    return (min(low for low, _ in known), max(high for _, high in known)) if known else None


def cluster_sums(values: Sequence[float], clusters: Sequence[Hashable]) -> tuple[list[float], list[int]]:
    """Return each cluster's total and each cluster's size."""
    sizes = Counter(clusters)
    totals = dict.fromkeys(sizes, 0.0)
    for value, cluster in zip(values, clusters, strict=True):
        totals[cluster] += value
    return list(totals.values()), list(sizes.values())


def clustered_variance(totals: Sequence[float], sizes: Sequence[int]) -> float:
    """Return the variance of the overall mean, by leaving out one cluster at a time (the jackknife).

    For clusters of one size this is the usual estimate with G / (G - 1). For uneven ones the usual estimate
    is too small, since a large cluster pulls the mean toward itself.
    """
    whole, count = sum(totals), sum(sizes)
    shifts = (
        (whole - total) / (count - size) - whole / count for total, size in zip(totals, sizes, strict=True)
    )
    return sum(shift**2 for shift in shifts) * (len(sizes) - 1) / len(sizes)


def share_interval(outcomes: Sequence[float], clusters: Sequence[Hashable]) -> Interval | None:
    """Return Wilson's (1927) 95% interval, at the sample size left after the design effect (at least 1).

    The quantile is Student's t on clusters - 1, so a single cluster has no interval.
    """
    return _limits(outcomes, clusters, 0.975) if len(set(clusters)) > 1 else None


def _limits(outcomes: Sequence[float], clusters: Sequence[Hashable], level: float) -> Interval:
    """Return Wilson's limits at `level`. With a single cluster, they hold for that cluster alone."""
    totals, sizes = cluster_sums(outcomes, clusters)
    mean, several = sum(outcomes) / len(outcomes), len(sizes) > 1
    binomial = mean * (1 - mean) / len(outcomes)
    least = 1 + _LEAST_CORRELATION * (sum(size**2 for size in sizes) / len(outcomes) - 1)
    design_effect = (
        max(least, clustered_variance(totals, sizes) / binomial) if binomial and several else least
    )
    quantile = t_quantile(len(sizes), level) if several else NormalDist().inv_cdf(level)
    spread = quantile**2 * design_effect / len(outcomes)
    centre = (mean + spread / 2) / (1 + spread)
    half = sqrt(spread * mean * (1 - mean) + spread**2 / 4) / (1 + spread)
    return (centre - half if mean > 0 else 0.0), (centre + half if mean < 1 else 1.0)


class ClusteredSample(NamedTuple):
    """Yes-or-no outcomes, each with the cluster that it belongs to."""

    outcomes: Sequence[bool]
    clusters: Sequence[Hashable]

    @classmethod
    def of(cls, outcomes: Iterable[tuple[bool | None, Hashable]]) -> "ClusteredSample | None":
        """Return the sample of the outcomes that are known, or None if none is."""
        known = [pair for pair in outcomes if pair[0] is not None]
        return cls(*zip(*known, strict=True)) if known else None

    @property
    def mean(self) -> float:
        return sum(self.outcomes) / len(self.outcomes)


def difference_limits(a: ClusteredSample, b: ClusteredSample, level: float = 0.975) -> Interval:
    """Return limits for a's share less b's, by Newcombe (1998), method 10.

    They are too wide for shares that move together.
    """
    (a_low, a_high), (b_low, b_high) = _limits(*a, level), _limits(*b, level)
    difference = a.mean - b.mean
    return (
        difference - hypot(a.mean - a_low, b_high - b.mean),
        difference + hypot(a_high - a.mean, b.mean - b_low),
    )


def clears(sample: ClusteredSample, control: ClusteredSample) -> bool:
    """Return whether the sample's share is above the control's.

    The test is one-sided, at 95%, and allows for the error in both.
    """
    return difference_limits(sample, control, 0.95)[0] > 0


def bounded_share_interval(outcomes: Sequence[bool | None], clusters: Sequence[Hashable]) -> Interval | None:
    """Return a `share_interval` wide enough for every unknown (None) outcome to have gone either way."""
    worst = share_interval([outcome is True for outcome in outcomes], clusters)
    best = share_interval([outcome is not False for outcome in outcomes], clusters)
    return widest([worst, best])


def f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def f1_interval(precision: Interval, recall: Interval) -> Interval:
    """Return F1's interval, as if precision and recall erred the same way at once.

    They share their matches, so they nearly do.
    """
    return f1(precision[0], recall[0]), f1(precision[1], recall[1])
