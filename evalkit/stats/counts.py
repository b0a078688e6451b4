"""The mean of counts, one for each cluster, and the difference between two such means."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean, variance

from evalkit.stats.proportions import Interval, t_quantile


def mean_count_interval(counts: Sequence[float]) -> Interval | None:
    """Return a 95% interval for the mean of counts. It takes two.

    This is Garwood's (1936) interval for a Poisson total, on as many events as are left once the counts' own
    spread is allowed for. Counts are skewed, so the upper limit also allows for one more cluster as large as
    the largest, as in Fay and Feuer (1997).
    """
    from scipy.special import gammaincinv  # slow to import

    if (size := len(counts)) < 2:
        return None
    mean = fmean(counts)
    spread = max(1.0, variance(counts) / mean) if mean else 1.0
    spread *= (t_quantile(size) / NormalDist().inv_cdf(0.975)) ** 2
    events = mean * size / spread
    low = float(gammaincinv(events, 0.025)) if events else 0.0
    unseen = max(spread, max(counts) - mean)
    total, total_variance = mean * size + unseen, mean * size * spread + unseen**2
    high = float(gammaincinv(total**2 / total_variance, 0.975)) * total_variance / total
    return low * spread / size, high / size


def count_difference(before: Sequence[float], after: Sequence[float]) -> tuple[float, Interval | None]:
    """Return the mean of the counts `after` less that of the same clusters `before`, with a 95% interval."""
    changes = [b - a for a, b in zip(before, after, strict=True)]
    mean, size = fmean(changes), len(changes)
    if size < 2:
        return mean, None
    # The floor is a Poisson count's variance. A few clusters that agree would otherwise leave no doubt.
    floor = (sum(map(abs, changes)) + 1) / size
    half = t_quantile(size) * sqrt(max(variance(changes), floor) / size)
    return mean, (mean - half, mean + half)
