"""The Bradley-Terry model with covariates and Firth's penalty, fitted to many weightings of the same rows.

A row's log odds are its first model's strength, less its second's, plus its covariates times their effects.
That is a logistic regression, whose penalised gradient is the plain one after adding each row's leverage to
that row, as a tie (Firth, 1993). Coefficients are the strengths, then the effects, in natural log odds.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalkit.stats.bootstrap import DRAWS_PER_RESAMPLE, Codes, Draw
from evalkit.stats.bradley_terry import Floats, NoConvergenceError

MAX_STEPS = 5_000
REFIT_TOLERANCE = 2.5e-4  # about 0.04 Elo
# The ridge lets a resample lack a covariate. A strength that only the ridge holds has a variance near 1e9.
_RIDGE = 1e-9
_UNDETERMINED = 1e6
_STEADY_SPREAD = 0.5  # past this, a resample strays too far for steps with the full fit's inverse
_SMALL_LEVERAGE = 0.1
_CHEAP_STEPS = 4
_BATCH_CELLS = 40_000  # keeps the working arrays in the processor's cache


class Design:
    """The design matrix, as its products with other arrays. It is never built: a row holds only two models.

    Rows are sorted by `first`, then `second`, and `first < second`. `covariates` has a line for each
    covariate. `scores` is 1 where `first` won, 1/2 for a tie and 0 where it lost.
    """

    def __init__(self, models: int, first: Codes, second: Codes, covariates: Floats, scores: Floats) -> None:
        self.models, self.covariates, self.margins = models, covariates, scores - 0.5
        self.size = models + len(covariates)
        self._cells, self._starts, self._pair = np.unique(
            first * models + second, return_index=True, return_inverse=True
        )
        self._first, self._second = np.divmod(self._cells, models)
        self._upper = np.triu_indices(len(covariates))
        self._products = covariates[self._upper[0]] * covariates[self._upper[1]]

    def log_odds(self, coefficients: Floats) -> Floats:
        """Return each row's log odds, for each set of coefficients."""
        odds: Floats = coefficients[:, self.models :] @ self.covariates
        odds += self._gaps(coefficients).take(self._pair, axis=1)
        return odds

    def totals(self, values: Floats) -> Floats:
        """Sum a value for each row into one for each coefficient. This is the transpose of `log_odds`."""
        return np.concatenate([self._net(values), values @ self.covariates.T], axis=1)

    def information(self, weights: Floats) -> Floats:
        """Return the information matrix for each weighting of the rows.

        Tying the first model to 0 makes it invertible and changes no difference.
        """
        models, (row, column) = self.models, self._upper
        found = np.empty((len(weights), self.size, self.size))
        met = self._by_pair(weights)
        met = met + met.mT
        found[:, :models, :models] = -met
        for at, covariate in enumerate(self.covariates, models):
            found[:, at, :models] = found[:, :models, at] = self._net(weights * covariate)
        among = found[:, models:, models:]
        among[:, row, column] = among[:, column, row] = weights @ self._products.T
        diagonal = np.einsum("bii->bi", found)
        diagonal[:, :models] = met.sum(axis=2)
        diagonal[:, 0] *= 2
        diagonal += _RIDGE
        return found

    def spreads(self, covariance: Floats) -> Floats:
        """Return the variance of each row's log odds. Times the row's weight, it is the row's leverage."""
        models, (row, column) = self.models, self._upper
        own = np.einsum("bii->bi", covariance)
        gaps = own[:, self._first] + own[:, self._second] - 2 * covariance[:, self._first, self._second]
        among = covariance[:, models + row, models + column] * np.where(row == column, 1, 2)
        spreads: Floats = among @ self._products
        spreads += gaps.take(self._pair, axis=1)
        for at, covariate in enumerate(self.covariates, models):
            spreads += (2 * self._gaps(covariance[:, at])).take(self._pair, axis=1) * covariate
        return spreads

    def _gaps(self, values: Floats) -> Floats:
        gaps: Floats = values.take(self._first, axis=1) - values.take(self._second, axis=1)
        return gaps

    def _by_pair(self, values: Floats) -> Floats:
        table = np.zeros((len(values), self.models**2))
        table[:, self._cells] = np.add.reduceat(values, self._starts, axis=1)
        return table.reshape(-1, self.models, self.models)

    def _net(self, values: Floats) -> Floats:
        """Return each model's sum over the rows where it is first, less that where it is second."""
        table, ones = self._by_pair(values), np.ones(self.models)
        net: Floats = table @ ones - ones @ table
        return net


@dataclass(frozen=True)
class CovariateFit:
    """The fit of all the verdicts, with what makes refitting a resample cheap."""

    coefficients: Floats
    leverages: Floats
    covariance: Floats
    spread: float  # the largest variance of a row's log odds


def beyond_models(design: Design, counts: Floats) -> Floats:
    """Return the covariates' sums of squares and products, after taking out all that the models explain."""
    whole, models = design.information(counts[None])[0], design.models
    mixed = whole[:models, models:]
    left: Floats = whole[models:, models:] - mixed.T @ np.linalg.solve(whole[:models, :models], mixed)
    return left


def fit(design: Design, counts: Floats) -> CovariateFit:
    """Fit the rows, each taken `counts` times. They must determine every strength."""
    coefficients, determined = _newton_fit(design, counts[None], np.zeros((1, design.size)), tolerance=1e-7)
    if not determined.all():
        raise NoConvergenceError
    weights = counts * (0.25 - _centred_chances(design.log_odds(coefficients)) ** 2)
    covariance = np.linalg.inv(design.information(weights))
    spreads = design.spreads(covariance)
    return CovariateFit(coefficients[0], (weights * spreads)[0], covariance[0], float(spreads.max()))


def refit(design: Design, counts: Floats, near: CovariateFit) -> tuple[Floats, NDArray[np.bool_]]:
    """Return coefficients for a stack of resampled counts, and which resamples determine every strength."""
    coefficients = np.tile(near.coefficients, (len(counts), 1))
    if near.spread < _STEADY_SPREAD:
        won, padded = design.totals(counts * design.margins), counts + near.leverages
        for _ in range(_CHEAP_STEPS):
            centred = _centred_chances(design.log_odds(coefficients))
            centred *= padded
            coefficients += ((won - design.totals(centred)) @ near.covariance).clip(-0.5, 0.5)
    return _newton_fit(design, counts, coefficients, REFIT_TOLERANCE)


def refits(
    design: Design, draw: Draw, full: CovariateFit, wanted: int, random: np.random.Generator
) -> Iterator[tuple[Floats, int]]:
    """Yield batches of strengths, each with the number of draws dropped because they left one undetermined.

    Fewer than `wanted` come in all if the draws run out.
    """
    # After freeing one large block glibc keeps freed memory, and batches stop faulting their pages in.
    np.empty(_BATCH_CELLS * 96)
    batch = max(_BATCH_CELLS // max(len(design.margins), design.size**2), 1)
    draws_left = DRAWS_PER_RESAMPLE * wanted
    while wanted and draws_left:
        coefficients, determined = refit(design, draw(random, min(batch, wanted, draws_left)), full)
        kept = int(determined.sum())
        wanted, draws_left = wanted - kept, draws_left - len(determined)
        yield coefficients[determined, : design.models], len(determined) - kept


@np.errstate(all="ignore")  # an overflow ends as NoConvergenceError
def _newton_fit(
    design: Design, counts: Floats, coefficients: Floats, tolerance: float
) -> tuple[Floats, NDArray[np.bool_]]:
    """Take Newton steps for each weighting until it converges, or is seen to leave a strength undetermined.

    The likelihood with the present leverages as ties lies below the objective and touches it here, so a step
    that gains on that likelihood gains on the objective.
    """
    settled, moving = np.empty_like(coefficients), np.arange(len(counts))
    determined = np.ones(len(counts), dtype=np.bool_)
    for _ in range(MAX_STEPS):
        odds = design.log_odds(coefficients)
        centred, present = _centred_chances(odds), counts > 0
        variances = 0.25 - centred * centred
        covariance = np.linalg.inv(design.information(counts * variances))
        held = np.abs(np.einsum("bii->bi", covariance)[:, : design.models]).max(axis=1) < _UNDETERMINED
        spreads = design.spreads(covariance)
        spreads *= present
        leverages = variances * spreads  # for a single verdict of each row
        won, padded = counts * design.margins, counts * (1 + leverages)
        gradient = design.totals(won - padded * centred)[..., None]
        if leverages.max() < _SMALL_LEVERAGE:
            step = (covariance @ gradient)[..., 0]
        else:
            step = np.linalg.solve(design.information(padded * variances), gradient)[..., 0]
        step[~held] = 0
        shifts = design.log_odds(step)
        shifts *= present
        size = np.maximum(np.abs(shifts).max(axis=1), np.ptp(step[:, : design.models], axis=1))
        if not np.isfinite(size).all():
            break
        if (far := size > 1).any():
            step[far] *= _gaining_share(odds[far], shifts[far], won[far], padded[far])[:, None]
        coefficients = coefficients + step
        settled[moving], determined[moving] = coefficients, held
        # A step misses the curvature of the penalty, and the change in the weights.
        more = size * np.minimum(spreads.max(axis=1) / 2 + size, 1) > tolerance
        if not more.any():
            return settled, determined
        if not more.all():
            moving, coefficients, counts = moving[more], coefficients[more], counts[more]
    raise NoConvergenceError


def _gaining_share(odds: Floats, shifts: Floats, won: Floats, padded: Floats) -> Floats:
    """Halve each Newton step until it gains, as it must once it moves no log odds by more than 1.

    Always stopping at 1 would take thousands of steps where a covariate alone decides the verdicts.
    """

    def likelihood(at: Floats) -> Floats:
        size = np.abs(at)
        found: Floats = np.vecdot(won, at) - np.vecdot(padded, size / 2 + np.log1p(np.exp(-size)))
        return found

    before, reach, share = likelihood(odds), np.abs(shifts).max(axis=1), np.ones(len(odds))
    while (loses := (share * reach > 1) & (likelihood(odds + share[:, None] * shifts) < before)).any():
        share[loses] /= 2
    return share


def _centred_chances(odds: Floats) -> Floats:
    """Return the chance that the first model wins, less a half."""
    centred: Floats = odds / 2
    np.tanh(centred, out=centred)
    centred /= 2
    return centred
