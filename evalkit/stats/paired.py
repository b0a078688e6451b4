"""The difference between two shares measured on the same items, which come in clusters."""

from collections.abc import Hashable, Sequence
from math import hypot, sqrt
from statistics import NormalDist, fmean

from evalkit.stats.proportions import Interval, cluster_sums, clustered_variance, t_quantile, widest

CountPair = tuple[int, int]  # successes and trials
OutcomeCounts = tuple[int, int, int]  # successes, unknown outcomes and trials


def paired_difference(
    before: Sequence[bool | None], after: Sequence[bool | None], clusters: Sequence[Hashable]
) -> tuple[float | None, Interval | None]:
    """Return the share `after` less the share `before`, with a 95% interval.

    The interval lets each unknown (None) outcome go either way. An item with an unknown outcome adds nothing
    to the estimate itself.
    """
    if not before:
        return None, None
    pairs = list(zip(before, after, strict=True))
    difference = sum(b - a for a, b in pairs if a is not None and b is not None) / len(pairs)
    worst = _interval([(b is True) - (a is not False) for a, b in pairs], clusters)
    best = _interval([(b is not False) - (a is True) for a, b in pairs], clusters)
    return difference, widest([worst, best])


def mean_difference(
    before: Sequence[float], after: Sequence[float], clusters: Sequence[Hashable], level: float = 0.975
) -> tuple[float, Interval | None]:
    """Return the mean `after` less the mean `before`, with an interval.

    Outcomes lie between 0 and 1, such as the share of an item's samples that succeeded.
    """
    changes = [b - a for a, b in zip(before, after, strict=True)]
    return round(fmean(changes), 12), _interval(changes, clusters, level)


def _interval(
    changes: Sequence[float], clusters: Sequence[Hashable], level: float = 0.975
) -> Interval | None:
    count = len(set(clusters))
    if count < 2:
        return None
    mean, half = sum(changes) / len(changes), t_quantile(count, level) * _standard_error(changes, clusters)
    return max(-1.0, mean - half), min(1.0, mean + half)


def _standard_error(changes: Sequence[float], clusters: Sequence[Hashable]) -> float:
    # The floor is Agresti and Min's (2005) variance for independent pairs, with half an item added to each
    # cell. A few clusters that happen to agree would otherwise give an interval of no width.
    count = len(changes) + 2
    floor = ((sum(change * change for change in changes) + 1) / count - (sum(changes) / count) ** 2) / count
    return sqrt(max(floor, clustered_variance(*cluster_sums(changes, clusters))))


def clusters_to_settle(
    before: Sequence[float | None],
    after: Sequence[float | None],
    clusters: Sequence[Hashable],
    level: float = 0.975,
) -> int | None:
    """Return how many more clusters would move the interval off zero, if the difference stayed as it is."""
    changes = [b - a for a, b in zip(before, after, strict=True) if a is not None and b is not None]
    count = len(set(clusters))
    if len(changes) < len(before) or not round(sum(changes), 9) or count < 2:
        return None
    difference = sum(changes) / len(changes)
    deviation = _standard_error(changes, clusters) * sqrt(count)
    needed = max(count + 1, int((NormalDist().inv_cdf(level) * deviation / difference) ** 2))
    while t_quantile(needed, level) * deviation / sqrt(needed) >= abs(difference):
        needed += 1
    return needed - count


def contrast(
    ours: Sequence[tuple[float, Hashable]], theirs: Sequence[tuple[float, Hashable]]
) -> tuple[float, Interval | None]:
    """Return the mean of `ours` less that of `theirs`, with a 95% interval.

    Both are changes, each with its cluster, and their clusters may overlap. The interval takes the larger of
    two errors: the jackknife's over all clusters, and that of two unrelated means.
    """
    sides = [([value for value, _ in side], [cluster for _, cluster in side]) for side in (ours, theirs)]
    means, fewest = [fmean(values) for values, _ in sides], min(len(set(clusters)) for _, clusters in sides)
    difference = means[0] - means[1]
    if fewest < 2:
        return difference, None
    shifts: dict[Hashable, float] = {}
    for (values, clusters), mean, sign in zip(sides, means, (1, -1), strict=True):
        for cluster, total, size in zip(
            dict.fromkeys(clusters), *cluster_sums(values, clusters), strict=True
        ):
            shifts[cluster] = shifts.get(cluster, 0) + sign * (mean * size - total) / (len(values) - size)
    together = sqrt(sum(shift**2 for shift in shifts.values()) * (len(shifts) - 1) / len(shifts))
    half = t_quantile(fewest) * max(together, hypot(*(_standard_error(*side) for side in sides)))
    return difference, (difference - half, difference + half)


def smallest_gain(sizes: Sequence[int], lost_share: float = 0) -> float | None:
    """Return the least difference whose interval clears zero, in clusters of these sizes.

    The changes are spread evenly over the clusters, which is the best case. `lost_share` of the items change
    for the worse, and as many more for the better.
    """
    turns = sorted(
        ((rank + 0.5) / size, cluster) for cluster, size in enumerate(sizes) for rank in range(size)
    )
    clusters, lost = [cluster for _, cluster in turns], round(lost_share * len(turns))

    def shows(net: int) -> bool:
        changes = [1] * (net + lost) + [0] * (len(turns) - net - 2 * lost) + [-1] * lost
        return bool((interval := _interval(changes, clusters)) and interval[0] > 0)

    return next((net / len(turns) for net in range(1, len(turns) - 2 * lost + 1) if shows(net)), None)


def ratio_difference(
    before: Sequence[CountPair], after: Sequence[CountPair]
) -> tuple[float | None, Interval | None]:
    """Return the share `after` less the share `before`, where the two count different items.

    Both list the same clusters in the same order. The 95% interval leaves out a cluster at a time (the
    jackknife).
    """
    (hits_a, size_a), (hits_b, size_b) = _total(before), _total(after)
    if not (size_a and size_b):
        return None, None
    difference = hits_b / size_b - hits_a / size_a
    pairs = [(a, b) for a, b in zip(before, after, strict=True) if a[1] or b[1]]
    if any(a[1] == size_a or b[1] == size_b for a, b in pairs):
        return difference, None
    shifts = (
        (hits_b - b[0]) / (size_b - b[1]) - (hits_a - a[0]) / (size_a - a[1]) - difference for a, b in pairs
    )
    variance = sum(shift**2 for shift in shifts) * (len(pairs) - 1) / len(pairs)
    # The floor is Agresti and Caffo's (2000) variance for independent shares, in so far as the items differ.
    changed = sum(abs(b[0] - a[0]) + abs((b[1] - b[0]) - (a[1] - a[0])) for a, b in pairs)
    apart = sum(
        (hits + 1) * (size - hits + 1) / (size + 2) ** 3 for hits, size in map(_total, (before, after))
    )
    floor = apart * min(1, 2 * (changed + 1) / (size_a + size_b))
    half = t_quantile(len(pairs)) * sqrt(max(variance, floor))
    return difference, (max(-1.0, difference - half), min(1.0, difference + half))


def bounded_ratio_difference(
    before: Sequence[OutcomeCounts], after: Sequence[OutcomeCounts]
) -> tuple[float | None, Interval | None]:
    """Return `ratio_difference`, with an interval that lets each unknown outcome go either way."""

    def counts(clusters: Sequence[OutcomeCounts], *, lucky: bool) -> list[CountPair]:
        return [(hits + unknown * lucky, size) for hits, unknown, size in clusters]

    difference, _ = ratio_difference(counts(before, lucky=False), counts(after, lucky=False))
    _, worst = ratio_difference(counts(before, lucky=True), counts(after, lucky=False))
    _, best = ratio_difference(counts(before, lucky=False), counts(after, lucky=True))
    return difference, widest([worst, best])


def _total(counts: Sequence[CountPair]) -> CountPair:
    return sum(hits for hits, _ in counts), sum(size for _, size in counts)
