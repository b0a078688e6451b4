"""Whether the models fall into two groups that have hardly been compared with each other."""

from typing import NamedTuple

import numpy as np

from evalkit.stats.bradley_terry import Floats

# A cut is thin if fewer games cross it than this share of those that even pairing would give.
_THIN = 1 / 6
_FEWEST = 20  # with fewer expected games across, a thin cut is no more than a small sample


class ThinCut(NamedTuple):
    """A split of the models, with the number of games across it and what even pairing would give."""

    group: list[int]  # the smaller side
    across: int
    expected: float


def thin_cut(games: Floats) -> ThinCut | None:
    """Return the split that the smallest share of games cross, or None if no split is thin.

    `games` is symmetric. The cuts tried are those along the normalised Laplacian's second eigenvector.
    """
    played = games.sum(axis=1)
    if len(games) < 4 or not played.all():
        return None
    scale = played**-0.5
    order = np.argsort(np.linalg.eigh(games * scale * scale[:, None])[1][:, -2] * scale, kind="stable")
    volume = np.cumsum(played[order])[:-1]
    across = volume - 2 * np.cumsum(np.tril(games[np.ix_(order, order)]).sum(axis=1))[:-1]
    expected = volume * (played.sum() - volume) / played.sum()
    shares = np.where(expected >= _FEWEST, across / expected, np.inf)
    if shares[at := int(shares.argmin())] >= _THIN:
        return None
    group = min(
        sorted(order[: at + 1].tolist()), sorted(order[at + 1 :].tolist()), key=lambda side: (len(side), side)
    )
    return ThinCut(group, round(across[at]), float(expected[at]))
