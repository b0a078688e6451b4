"""The Bradley-Terry model with Firth's penalty, fitted to many tables of wins at once.

`wins[..., i, j]` is how often i beat j, a tie being half a win each. Strengths are natural log odds.
The fit maximises the log-likelihood plus half the log-determinant of the information (Firth, 1993).
Its gradient is the plain one after adding each pair's leverage to that pair, as a tie.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAX_STEPS = 20_000
_CHEAP_STEPS = 6
# Where one verdict has more leverage than this, a resample is too unlike the full table for cheap steps.
_STEADY_LEVERAGE = 0.25


class NoConvergenceError(ArithmeticError):
    """The fit did not settle."""


@dataclass(frozen=True)
class Fit:
    """The fit of one table, with what makes refitting a similar table cheap."""

    strengths: Floats  # the first is 0
    leverages: Floats
    inverse: Floats  # of the information, leverages included
    steady: bool


def fit(wins: Floats) -> Fit:
    """Fit one table whose models are all connected."""
    strengths = _climb(wins[None], np.zeros((1, len(wins))), tolerance=1e-9)
    games = (wins + wins.T)[None]
    chances = _chances(strengths)
    variances = chances * chances.mT
    leverages = _leverages(games * variances)
    inverse = np.linalg.inv(_information((games + leverages) * variances))
    return Fit(strengths[0], leverages[0], inverse[0], bool((leverages <= _STEADY_LEVERAGE * games).all()))


def refit(wins: Floats, near: Fit) -> Floats:
    """Strengths for a stack of connected tables that resemble the one behind `near`."""
    strengths = np.tile(near.strengths, (len(wins), 1))
    if near.steady:
        padded = wins + near.leverages / 2
        games, won = padded + padded.mT, _row_sums(padded)
        for _ in range(_CHEAP_STEPS):
            gradient = won - np.vecdot(games, _chances(strengths))
            strengths += (gradient @ near.inverse).clip(-0.5, 0.5)
    return _climb(wins, strengths, tolerance=1e-5)


def reached(wins: Floats, start: int = 0) -> NDArray[np.bool_]:
    """For each table of a stack, the models that a chain of verdicts joins to model `start`."""
    games = wins + wins.mT
    found: NDArray[np.bool_] = games[:, start] > 0
    found[:, start] = True
    while not found.all():
        wider = found | (np.vecdot(games, found[:, None].astype(float)) > 0)
        if (wider == found).all():
            break
        found = wider
    return found


def groups(wins: Floats) -> list[list[int]]:
    """The sets of models that have met, directly or through others."""
    left, found = set(range(len(wins))), []
    while left:
        found.append(np.flatnonzero(reached(wins[None], min(left))).tolist())
        left.difference_update(found[-1])
    return found


def _climb(wins: Floats, strengths: Floats, tolerance: float) -> Floats:
    """Step each table until it stands still.

    The log-determinant is convex in the log weights, so the likelihood with the present leverages as ties
    lies below the objective and touches it here. A Newton step on that likelihood gains as long as it moves
    no pair's log odds by more than 1. So no step loses, and no line search is needed.
    """
    games, won = wins + wins.mT, _row_sums(wins)
    settled, moving = np.empty_like(strengths), np.arange(len(wins))
    for _ in range(MAX_STEPS):
        chances = _chances(strengths)
        variances = chances * chances.mT
        leverages = _leverages(games * variances)
        padded = games + leverages
        gradient = won + _row_sums(leverages) / 2 - np.vecdot(padded, chances)
        step = np.linalg.solve(_information(padded * variances), gradient[..., None])[..., 0]
        size = np.ptp(step, axis=1)
        if not np.isfinite(size).all():
            break
        if size.max() > 1:
            step /= ((step[:, :, None] - step[:, None]) * (games > 0)).max(axis=(1, 2)).clip(1)[:, None]
        strengths = strengths + step
        settled[moving] = strengths
        more = size > tolerance
        if not more.any():
            return settled - settled[:, :1]
        if not more.all():
            moving, strengths, games, won = moving[more], strengths[more], games[more], won[more]
    raise NoConvergenceError


def _chances(strengths: Floats) -> Floats:
    """The chance that i beats j, at n exponentials and not n squared."""
    middle = (strengths.max(axis=1) + strengths.min(axis=1)) / 2
    worth = np.exp(strengths - middle[:, None])
    totals = worth[:, :, None] + worth[:, None]
    return np.divide(worth[:, :, None], totals, out=totals)


def _information(weights: Floats) -> Floats:
    """The weighted Laplacian. Tying the first model to 0 makes it invertible and changes no difference."""
    information = -weights
    np.einsum("bii->bi", information)[:] = _row_sums(weights)
    information[:, 0, 0] += 1
    return information


def _leverages(weights: Floats) -> Floats:
    """Each pair's weight times the variance of its difference."""
    covariance = np.linalg.inv(_information(weights))
    halves = np.einsum("bii->bi", covariance)[:, :, None] - covariance
    leverages: Floats = halves + halves.mT
    leverages *= weights
    return leverages


def _row_sums(stack: Floats) -> Floats:
    return stack @ np.ones(stack.shape[-1])  # several times quicker than sum() on short rows
