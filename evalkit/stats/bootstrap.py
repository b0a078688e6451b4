"""Resampling pairwise verdicts, one by one or in clusters, and the intervals that follow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from evalkit.stats.bradley_terry import Fit, Floats, reached, refit

Codes = NDArray[np.intp]
Draw = Callable[[np.random.Generator, int], Floats]  # that many resampled tables of wins

DRAWS_PER_RESAMPLE = 50
_BATCH_CELLS = 40_000  # a batch's arrays stay in the processor's cache
_BINOMIAL_COST = 12  # of one binomial draw, in index draws


@dataclass(frozen=True)
class Outcomes:
    """Verdicts among `models` models. Each is two half wins, given as cells of the flat table of wins."""

    models: int
    halves: Codes  # of shape (2, verdicts)

    @classmethod
    def of(cls, models: int, first: Codes, second: Codes, points: NDArray[np.int8]) -> "Outcomes":
        """`points` is 2 where `first` won, 1 for a tie and 0 where `second` won."""
        won, lost = first * models + second, second * models + first
        halves = np.stack([np.where(points > 0, won, lost), np.where(points > 1, won, lost)])
        return cls(models, np.sort(halves, axis=0))

    def wins(self) -> Floats:
        return np.bincount(self.halves.ravel(), minlength=self.models**2).reshape(self.models, -1) / 2


def by_verdict(outcomes: Outcomes) -> Draw:
    """Draw as many verdicts as there are, with replacement. Their order has no effect."""
    cells, total = outcomes.models**2, outcomes.halves.shape[1]
    kinds, counts = np.unique(outcomes.halves[0] * cells + outcomes.halves[1], return_counts=True)
    halves = np.concatenate(np.divmod(kinds, cells))
    kind_of = np.repeat(np.arange(len(kinds)), counts)

    def draw(random: np.random.Generator, tables: int) -> Floats:
        if total > _BINOMIAL_COST * len(kinds):
            drawn = random.multinomial(total, counts / total, size=tables)
        else:
            picks = kind_of.take(random.integers(total, size=(tables, total)))
            drawn = np.stack([np.bincount(row, minlength=len(kinds)) for row in picks])
        return _tables(outcomes.models, halves, np.tile(drawn / 2, 2))

    return draw


def by_cluster(outcomes: Outcomes, cluster: Codes) -> Draw:
    """Draw as many clusters as there are, each with all its verdicts. `cluster` counts from 0."""
    cells, total = outcomes.models**2, int(cluster.max()) + 1
    kinds, counts = np.unique(cluster * cells + outcomes.halves, return_counts=True)
    cluster_of, halves = np.divmod(kinds, cells)
    weights = counts / 2

    def draw(random: np.random.Generator, tables: int) -> Floats:
        drawn = (np.bincount(random.integers(total, size=total), minlength=total) for _ in range(tables))
        return _tables(outcomes.models, halves, (times[cluster_of] * weights for times in drawn))

    return draw


def _tables(models: int, cells: Codes, weights: Floats | Iterator[Floats]) -> Floats:
    flat = np.stack([np.bincount(cells, row, minlength=models**2) for row in weights], dtype=np.float64)
    return flat.reshape(-1, models, models)


def refits(draw: Draw, full: Fit, wanted: int, random: np.random.Generator) -> Iterator[tuple[Floats, int]]:
    """Yield batches of strengths, each with the number of draws dropped because they were disconnected.

    Fewer than `wanted` come in all if the draws run out.
    """
    models = len(full.strengths)
    batch, draws_left = min(max(_BATCH_CELLS // models**2, 1), 200), DRAWS_PER_RESAMPLE * wanted
    while wanted and draws_left:
        wins = draw(random, min(batch, wanted, draws_left))
        whole = reached(wins).all(axis=1)
        kept = int(whole.sum())
        wanted, draws_left = wanted - kept, draws_left - len(wins)
        yield refit(wins[whole], full) if kept else np.empty((0, models)), len(wins) - kept


def interval(samples: Floats, estimate: Floats, clusters: int | None = None) -> tuple[Floats, Floats]:
    """95% percentile bounds for each column, stretched where needed to hold the estimate.

    A bootstrap of few clusters is too narrow, so it is widened by Student's t and by sqrt(Q / (Q - 1)).
    """
    low, middle, high = np.quantile(samples, [0.025, 0.5, 0.975], axis=0)
    if clusters is not None:
        from scipy.special import stdtrit  # slow to import, and only this kind of interval needs it

        factor = stdtrit(clusters - 1, 0.975) / NormalDist().inv_cdf(0.975) / np.sqrt(1 - 1 / clusters)
        low, high = middle - factor * (middle - low), middle + factor * (high - middle)
    return np.minimum(low, estimate), np.maximum(high, estimate)
