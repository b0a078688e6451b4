"""Whether a set of players falls into two groups that have hardly met."""

from typing import NamedTuple

import numpy as np

from evalkit.stats.bradley_terry import Floats

_THIN = 1 / 6  # of the games that even pairing would put across
_FEWEST = 20  # such games, below which a thin link is no more than a small sample


class ThinCut(NamedTuple):
    group: list[int]  # the smaller side
    across: int
    expected: float


def thin_cut(games: Floats) -> ThinCut | None:
    """`games` is symmetric. It tries the cuts along the normalised Laplacian's second eigenvector."""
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
