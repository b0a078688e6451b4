"""A judge's figure, corrected by the true outcomes of a random sample: prediction-powered inference.

Units are grouped by the judge's verdict. In each group, the sample shows how often that verdict is wrong, and
the rest of the group is corrected by as much. So a poor judge gives about what the sample alone would.

An interval has two parts: the luck of which clusters were taken, which would be left with every outcome
known, and the luck of the sample. `benchmarks/labels.py` measures its coverage.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from math import hypot, inf, sqrt
from statistics import fmean, stdev
from typing import Literal, NamedTuple

from evalkit.stats.counts import mean_count_interval
from evalkit.stats.proportions import Interval, cluster_sums, share_interval, t_quantile

Outcome = Literal["yes", "no", "left out"]  # a unit that is left out is in no denominator
Estimate = tuple[float, Interval | None]

_Shares = Mapping[Outcome, float]

# What a judge gets wrong is alike within a cluster, and a small sample has too few pairs to show how much.
# So this correlation is assumed.
_HIDDEN_CORRELATION = 0.5


class Unit(NamedTuple):
    """One thing that is counted, with what the judge said of it and, if it was sampled, what is true."""

    cluster: Hashable
    predicted: Outcome | None  # None if the judge gave no verdict
    actual: Outcome | None = None
    is_certain: bool = False  # its outcome needs no judge, so it says nothing of the judge's errors


class _Groups:
    """The units by the judge's verdict, with the true outcomes of each group's sample."""

    def __init__(self, units: Sequence[Unit]) -> None:
        self._units = units
        doubtful = [unit for unit in units if not unit.is_certain]
        self._sizes = Counter(unit.predicted for unit in doubtful)
        self._seen: dict[Outcome | None, Counter[Outcome]] = defaultdict(Counter)
        for unit in doubtful:
            if unit.actual:
                self._seen[unit.predicted][unit.actual] += 1
        everywhere = sum(self._seen.values(), Counter[Outcome]())
        if not everywhere:
            raise ValueError("no unit was sampled")
        self._possible: set[Outcome] = {"yes", "no", *everywhere, *filter(None, self._sizes)}
        self._shares = {
            verdict: _shares(self._seen[verdict] or ({verdict: 1} if verdict else everywhere))
            for verdict in self._sizes
        }

    def expected(self, values: _Shares) -> list[float]:
        """Return each unit's value: that of its true outcome, or else the mean of its group's sample."""
        means = self._means(values)
        return [values[unit.actual] if unit.actual else means[unit.predicted] for unit in self._units]

    def weighted(self, values: _Shares) -> list[float]:
        """Return values in which a sampled unit's surprise also stands for the unsampled ones of its group.

        Their spread between clusters holds both parts of the error, even where the judge hides the first.
        """
        means, found = self._means(values), self.expected(values)
        for index, unit in enumerate(self._units):
            if unit.actual and not unit.is_certain:
                weight = self._sizes[unit.predicted] / self._seen[unit.predicted].total()
                found[index] = means[unit.predicted] + weight * (found[index] - means[unit.predicted])
        return found

    def margins(self, values: _Shares) -> tuple[float, float]:
        """Return how far the true total of the values may lie below and above the expected one.

        Each group's sample gets a few made-up outcomes of every kind, as in an adjusted Wald interval.
        Without them, a sample in which the judge never erred would leave no doubt.
        """
        means, shift, variance = self._means(values), 0.0, 0.0
        made_up, spreads = 2 / len(self._sizes), {}
        for verdict, size in self._sizes.items():
            seen = self._seen[verdict]
            counts = {outcome: seen[outcome] + made_up for outcome in sorted(self._possible)}
            shares, rest = _shares(counts), size - seen.total()
            mean = _mean(shares, values)
            spread = _mean(shares, {outcome: (value - mean) ** 2 for outcome, value in values.items()})
            spreads[verdict] = spread
            shift += rest * (mean - means[verdict])
            variance += rest * size * spread / sum(counts.values())
        unseen = [unit for unit in self._units if not unit.actual]
        deviations = [sqrt(spreads[unit.predicted]) for unit in unseen]
        totals, _ = cluster_sums(deviations, [unit.cluster for unit in unseen])
        variance += _HIDDEN_CORRELATION * (sum(total**2 for total in totals) - hypot(*deviations) ** 2)
        half = t_quantile(len({unit.cluster for unit in self._units})) * sqrt(max(0, variance))
        return max(0, half - shift), max(0, half + shift)

    def _means(self, values: _Shares) -> dict[Outcome | None, float]:
        return {verdict: _mean(shares, values) for verdict, shares in self._shares.items()}


def _shares(counts: _Shares) -> _Shares:
    return {outcome: count / sum(counts.values()) for outcome, count in counts.items()}


def _mean(shares: _Shares, values: _Shares) -> float:
    return sum(share * values[outcome] for outcome, share in shares.items())


_IS_YES: _Shares = {"yes": 1, "no": 0, "left out": 0}
_COUNTS: _Shares = {"yes": 1, "no": 1, "left out": 0}


def corrected_rate(units: Sequence[Unit]) -> Estimate | None:
    """Return the share of "yes" among the units that count, with a 95% interval. Return None if none counts.

    A single cluster gives no interval.
    """
    groups = _Groups(units)
    hits, weights = groups.expected(_IS_YES), groups.expected(_COUNTS)
    if not (count := sum(weights)):
        return None
    rate, least = min(1.0, sum(hits) / count), min(0.5, max(weights))
    counted = [index for index, weight in enumerate(weights) if weight >= least]
    outcomes = [min(1.0, hits[index] / weights[index]) for index in counted]
    if not (if_all_known := share_interval(outcomes, [units[index].cluster for index in counted])):
        return rate, None
    errors: _Shares = {"yes": (1 - rate) / count, "no": -rate / count, "left out": 0}
    totals, _ = cluster_sums(groups.weighted(errors), [unit.cluster for unit in units])
    of_clusters = _around(fmean(outcomes), if_all_known)
    return rate, _interval(rate, of_clusters, groups.margins(errors), totals, most=1.0)


def corrected_count(units: Sequence[Unit], besides: Mapping[Hashable, int]) -> Estimate:
    """Return the mean number of "yes" in a cluster, with a 95% interval.

    `besides` names every cluster, also those without units, with a known count that is added to its own.
    """
    groups, size = _Groups(units), len(besides)

    def by_cluster(values: Sequence[float]) -> list[float]:
        totals = {cluster: float(count) for cluster, count in besides.items()}
        for unit, value in zip(units, values, strict=True):
            totals[unit.cluster] += value
        return list(totals.values())

    mean = fmean(counts := by_cluster(groups.expected(_IS_YES)))
    if not (if_all_known := mean_count_interval(counts)):
        return mean, None
    below, above = groups.margins(_IS_YES)
    totals = [total / size for total in by_cluster(groups.weighted(_IS_YES))]
    low, high = _interval(mean, _around(mean, if_all_known), (below / size, above / size), totals)
    # A count also varies with its cluster's size, which is skewed too.
    return mean, (low, mean + _stretched(high - mean, mean))


def _around(middle: float, interval: Interval) -> tuple[float, float]:
    return middle - interval[0], interval[1] - middle


def _stretched(margin: float, room: float) -> float:
    """Return a margin that is up to half as long again, if a bound lies only `room` away on the other side.

    Totals near a bound are skewed away from it: a few clusters hold much, and are often missed.
    """
    return margin * (1 + margin / max(room, margin) / 2) if margin else 0.0


def _interval(
    estimate: float,
    of_clusters: tuple[float, float],
    of_sample: tuple[float, float],
    totals: Sequence[float],
    *,
    most: float = inf,
) -> Interval:
    """Join the two margins on each side. Neither side is narrower than the clusters' `totals` show."""
    half = t_quantile(len(totals)) * stdev(totals) * sqrt(len(totals))
    below, above = (
        max(_stretched(half, room), hypot(*margins))
        for room, *margins in zip((most - estimate, estimate), of_clusters, of_sample, strict=True)
    )
    return max(0.0, estimate - below), min(most, estimate + above)
