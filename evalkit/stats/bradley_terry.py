"""The Bradley-Terry model with Firth's penalty, fitted to many tables of wins at once.

`wins[..., i, j]` is how often i beat j, a tie being half a win each. Strengths are natural log odds.
The fit maximises the log-likelihood plus half the log-determinant of the information (Firth, 1993).
Its gradient is the plain one after adding each pair's leverage to that pair, as a tie.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

MAX_STEPS = 20_000
REFIT_TOLERANCE = 5e-5  # about 0.01 Elo
_STEADY_SPREAD = 0.2  # above this spread, resamples differ too much for `_fast_refit` to save time
_SINGLE_PRECISION_RANGE = 50
_CHEAP_STEPS = 5
_INVERSE_STEPS = 6


class NoConvergenceError(ArithmeticError):
    """The fit did not converge."""


@dataclass(frozen=True)
class TableFit:
    """The fit of one table, with what makes refitting a similar table cheap."""

    strengths: Floats  # the first is 0
    leverages: Floats
    covariance: Floats
    spread: float  # the largest variance of a difference


def fit(wins: Floats) -> TableFit:
    """Fit one table whose models are all connected."""
    strengths = _newton_fit(wins[None], np.zeros((1, len(wins))), tolerance=1e-9)
    chances = _chances(strengths)
    weights = (wins + wins.T) * chances * chances.mT
    covariance = np.linalg.inv(_information(weights))
    spreads = _pair_variances(covariance)
    return TableFit(strengths[0], (weights * spreads)[0], covariance[0], float(spreads.max()))


def refit(wins: Floats, near: TableFit) -> Floats:
    """Return strengths for a stack of connected tables that resemble the one that `near` was fitted to."""
    if near.spread > _STEADY_SPREAD or np.ptp(near.strengths) > _SINGLE_PRECISION_RANGE:
        return _newton_fit(wins, np.tile(near.strengths, (len(wins), 1)), REFIT_TOLERANCE)
    strengths, unsure = _fast_refit(wins.astype(np.float32, copy=False), near)
    if unsure.any():
        strengths[unsure] = _newton_fit(wins[unsure], strengths[unsure], REFIT_TOLERANCE)
    return strengths - strengths[:, :1]


def reached(wins: Floats, start: int = 0) -> NDArray[np.bool_]:
    """Return, for each table of a stack, which models a chain of verdicts joins to model `start`."""
    found: NDArray[np.bool_] = wins[:, start] + wins[:, :, start] > 0
    found[:, start] = True
    while not found.all():
        inside = found[:, None].astype(wins.dtype)
        wider = found | (inside @ wins + inside @ wins.mT > 0)[:, 0]
        if (wider == found).all():
            break
        found = wider
    return found


def groups(wins: Floats) -> list[list[int]]:
    """Return the sets of models that have been compared, directly or through others."""
    left, found = set(range(len(wins))), []
    while left:
        found.append(np.flatnonzero(reached(wins[None], min(left))).tolist())
        left.difference_update(found[-1])
    return found


@np.errstate(all="ignore")  # an overflow ends as NoConvergenceError
def _newton_fit(wins: Floats, strengths: Floats, tolerance: float) -> Floats:
    """Return each table's strengths, taking Newton steps until they converge.

    The log-determinant is convex in the log weights, so the likelihood with the present leverages as ties
    lies below the objective and touches it here. A Newton step on that likelihood gains as long as it moves
    no pair's log odds by more than 1. So no step loses, and no line search is needed.
    """
    games = np.add(wins, wins.mT, dtype=float)
    settled, moving = np.empty_like(strengths), np.arange(len(wins))
    for _ in range(MAX_STEPS):
        chances = _chances(strengths)
        variances = chances * chances.mT
        weights = games * variances
        spreads = _pair_variances(np.linalg.inv(_information(weights)))
        leverages = weights * spreads
        # Wins less expected wins would cancel to noise in a lopsided pair.
        surprises = (wins + leverages / 2) * chances.mT
        gradient = _row_sums(surprises - surprises.mT)
        step = np.linalg.solve(_information(weights + leverages * variances), gradient[..., None])[..., 0]
        size = np.ptp(step, axis=1)
        if not np.isfinite(size).all():
            break
        if size.max() > 1:
            step /= ((step[:, :, None] - step[:, None]) * (games > 0)).max(axis=(1, 2)).clip(1)[:, None]
        strengths = strengths + step
        settled[moving] = strengths
        more = _error_after(size, spreads.max(axis=(1, 2))) > tolerance
        if not more.any():
            return settled - settled[:, :1]
        if not more.all():
            moving, strengths, games, wins = moving[more], strengths[more], games[more], wins[more]
    raise NoConvergenceError


def _fast_refit(wins: Floats, near: TableFit) -> tuple[Floats, NDArray[np.bool_]]:
    """Return strengths found in single precision without factorising, and which tables need a full fit."""
    strengths = np.tile(near.strengths.astype(np.float32), (len(wins), 1))
    covariance: Floats = near.covariance.astype(np.float32)
    leverages: Floats = near.leverages.astype(np.float32)
    games, won = wins + wins.mT, _row_sums(wins)
    padded, padded_won = games + leverages, won + _row_sums(leverages) / 2
    for _ in range(_CHEAP_STEPS):
        worth, totals = _worths(strengths)
        gradient = padded_won - worth * _row_sums(np.divide(padded, totals, out=totals))
        strengths += (gradient @ covariance).clip(-0.5, 0.5)

    chances = _chances(strengths)
    weights = games * chances * chances.mT
    pull = near.spread / 8  # about how far the whole penalty moves a strength
    with np.errstate(all="ignore"):  # a table whose inverse runs away ends as unsure
        covariance, inverted = _invert_near(_information(weights), covariance, REFIT_TOLERANCE / pull)
        spreads = _pair_variances(covariance)
        leverages = weights * spreads
        gradient = won + _row_sums(leverages) / 2 - np.vecdot(games + leverages, chances)
        step = (covariance @ gradient[..., None])[..., 0]
        spread = spreads.max(axis=(1, 2))
        rounding = np.finfo(np.float32).eps * _row_sums(games).max(axis=1) * spread
        sure = inverted & (_error_after(np.ptp(step, axis=1), spread) + rounding < REFIT_TOLERANCE)
    strengths[inverted] += step[inverted].clip(-0.5, 0.5)
    return strengths.astype(float), ~sure


def _invert_near(stack: Floats, inverse: Floats, tolerance: float) -> tuple[Floats, NDArray[np.bool_]]:
    """Invert a stack of matrices by Newton-Schulz steps from the `inverse` of a similar one.

    The second result says which inverses came within a relative `tolerance`.
    """
    twice = 2 * np.eye(stack.shape[-1], dtype=stack.dtype)
    for done in range(_INVERSE_STEPS):
        correction = stack @ inverse
        np.subtract(twice, correction, out=correction)
        inverse = inverse @ correction
        if done:
            # What is still missing is the square of this residual. Its diagonal costs no product.
            correction -= twice / 2
            close = np.abs(np.einsum("bij,bji->bi", correction, correction)).max(axis=1) < tolerance
            if close.all():
                break
    return inverse, close


def _error_after(step: Floats, spread: Floats) -> Floats:
    """Estimate the error left after a step, which ignores the penalty's curvature and the weights' change."""
    return step * np.minimum(spread / 2 + step, 1)


def _worths(strengths: Floats) -> tuple[Floats, Floats]:
    """Return each model's worth, which is exp(strength), and the sum of the worths of each pair."""
    worth = np.exp(strengths - (_row_sums(strengths) / strengths.shape[1])[:, None])
    beside_ones = np.ones((len(worth), 3, worth.shape[1]), dtype=worth.dtype)
    beside_ones[:, 1] = worth
    return worth, beside_ones[:, 1:].mT @ beside_ones[:, :2]  # a product is quicker than a broadcast sum


def _chances(strengths: Floats) -> Floats:
    """Return the chance that i beats j, for each pair of each table."""
    worth, totals = _worths(strengths)
    np.divide(worth[:, :, None], totals, out=totals)
    return totals


def _information(weights: Floats) -> Floats:
    """Return the information matrix, which is the weighted Laplacian.

    Tying the first model to 0 makes it invertible and changes no difference.
    """
    information = -weights
    diagonal = np.einsum("bii->bi", information)
    diagonal[:] = _row_sums(weights)
    diagonal[:, 0] *= 2
    return information


def _pair_variances(covariance: Floats) -> Floats:
    """Return the variance of each pair's difference. Times the pair's weight, it is the pair's leverage."""
    halves = np.einsum("bii->bi", covariance)[:, :, None] - covariance
    spreads: Floats = halves + halves.mT
    return spreads


def _row_sums(stack: Floats) -> Floats:
    """Sum each row. On short rows, this is several times quicker than sum()."""
    length = stack.shape[-1]
    sums: Floats = stack.reshape(-1, length) @ np.ones(length, dtype=stack.dtype)
    return sums.reshape(stack.shape[:-1])
