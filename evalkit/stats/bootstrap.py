"""Resampling pairwise verdicts, one by one or in clusters, and the intervals that follow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from evalkit.stats.bradley_terry import Floats, TableFit, reached, refit
from evalkit.stats.proportions import t_quantile

Codes = NDArray[np.intp]
# A Draw returns as many resamples as it is asked for. Each is a table of wins, or a count for each row.
Draw = Callable[[np.random.Generator, int], Floats]

DRAWS_PER_RESAMPLE = 50
# These keep the working arrays in the processor's cache.
_BATCH_CELLS = 160_000
_BATCH_PICKS = 40_000
_BINOMIAL_COST = 16  # one binomial draw takes as long as drawing this many indices


@dataclass(frozen=True)
class VerdictCells:
    """Verdicts among `models` models, each as a cell of two flat tables: one of wins, then one of ties."""

    models: int
    cells: Codes

    @classmethod
    def of(cls, models: int, first: Codes, second: Codes, points: NDArray[np.int8]) -> "VerdictCells":
        """Encode verdicts. `points` is 2 where `first` won, 1 for a tie and 0 where `second` won."""
        won, lost = first * models + second, second * models + first
        return cls(models, np.choose(points, [lost, models**2 + np.minimum(won, lost), won]))

    @property
    def size(self) -> int:
        return 2 * self.models**2

    def wins(self) -> Floats:
        """Return the table of wins, in which a tie is half a win for each model."""
        return _wins(self.models, np.bincount(self.cells, minlength=self.size).astype(float)).squeeze(0)


def by_verdict(outcomes: VerdictCells) -> Draw:
    """Return a Draw that picks as many verdicts as there are, with replacement and in any order."""
    cells, total = np.sort(outcomes.cells), len(outcomes.cells)
    used, counts = np.unique(cells, return_counts=True)

    def draw(random: np.random.Generator, tables: int) -> Floats:
        drawn = np.zeros((tables, outcomes.size), dtype=np.float32)
        if total > _BINOMIAL_COST * len(used):
            drawn[:, used] = random.multinomial(total, counts / total, size=tables)
        else:
            for row, picks in zip(drawn, _random_indices(total, tables, random), strict=True):
                row[:] = np.bincount(cells.take(picks), minlength=outcomes.size)
        return _wins(outcomes.models, drawn)

    return draw


def by_cluster(outcomes: VerdictCells, cluster: Codes) -> Draw:
    """Return a Draw that picks as many whole clusters as there are. `cluster` counts from 0."""
    total = int(cluster.max()) + 1
    kinds, counts = np.unique(cluster * outcomes.size + outcomes.cells, return_counts=True)
    cluster_of, cells = np.divmod(kinds, outcomes.size)

    def draw(random: np.random.Generator, tables: int) -> Floats:
        drawn = np.empty((tables, outcomes.size), dtype=np.float32)
        for row in drawn:
            times = np.bincount(random.integers(total, size=total), minlength=total)
            row[:] = np.bincount(cells, times[cluster_of] * counts, minlength=outcomes.size)
        return _wins(outcomes.models, drawn)

    return draw


def rows_by_verdict(counts: Codes) -> Draw:
    """Return a Draw that resamples single verdicts, for rows that each stand for `counts` of them.

    A resample is a new count for each row.
    """
    rows = np.repeat(np.arange(len(counts)), counts)

    def draw(random: np.random.Generator, resamples: int) -> Floats:
        drawn = np.empty((resamples, len(counts)))
        for resample, picks in zip(drawn, _random_indices(len(rows), resamples, random), strict=True):
            resample[:] = np.bincount(rows.take(picks), minlength=len(counts))
        return drawn

    return draw


def rows_by_cluster(counts: Codes, cluster: Codes) -> Draw:
    """Return a Draw that resamples whole clusters, for rows that each stand for `counts` verdicts.

    A resample is a new count for each row.
    """
    clusters = rows_by_verdict(np.ones(cluster.max() + 1, dtype=np.intp))
    return lambda random, resamples: clusters(random, resamples).take(cluster, axis=1) * counts


def _random_indices(total: int, rows: int, random: np.random.Generator) -> Iterator[NDArray[np.int64]]:
    """Yield `rows` arrays, each of `total` random numbers below `total`.

    Scaling 32 random bits takes half the time of `integers`, and is uneven by only `total` parts in 2**32.
    """
    at_once = max(_BATCH_PICKS // total, 1)
    for done in range(0, rows, at_once):
        words = random.bit_generator.random_raw((min(at_once, rows - done), (total + 1) // 2))
        picks = words.view(np.uint32)[:, :total].astype(np.int64)
        picks *= total
        picks >>= 32
        yield from picks


def _wins(models: int, counts: Floats) -> Floats:
    won, tied = counts.reshape(-1, 2, models, models).swapaxes(0, 1)
    wins: Floats = won + (tied + tied.mT) / 2
    return wins


def refits(
    draw: Draw, full: TableFit, wanted: int, random: np.random.Generator
) -> Iterator[tuple[Floats, int]]:
    """Yield batches of strengths, each with the number of draws dropped because they were disconnected.

    Fewer than `wanted` come in all if the draws run out.
    """
    # After freeing one large block glibc keeps freed memory, and batches stop faulting their pages in.
    np.empty(_BATCH_CELLS * 24)
    models = len(full.strengths)
    batch, draws_left = min(max(_BATCH_CELLS // models**2, 1), 200), DRAWS_PER_RESAMPLE * wanted
    while wanted and draws_left:
        wins = draw(random, min(batch, wanted, draws_left))
        whole = reached(wins).all(axis=1)
        kept = int(whole.sum())
        wanted, draws_left = wanted - kept, draws_left - len(wins)
        yield refit(wins[whole], full) if kept else np.empty((0, models)), len(wins) - kept


def interval(samples: Floats, estimate: Floats, clusters: int | None = None) -> tuple[Floats, Floats]:
    """Return 95% percentile bounds for each column, stretched where needed to hold the estimate.

    A bootstrap of few clusters is too narrow, so it is widened by Student's t and by sqrt(Q / (Q - 1)).
    """
    low, middle, high = np.quantile(samples, [0.025, 0.5, 0.975], axis=0)
    if clusters is not None:
        factor = t_quantile(clusters) / NormalDist().inv_cdf(0.975) / np.sqrt(1 - 1 / clusters)
        low, high = middle - factor * (middle - low), middle + factor * (high - middle)
    return np.minimum(low, estimate), np.maximum(high, estimate)
