"""How often a study's table is right, in seeded simulations of 12 cells.

PRs have 1 to 8 comments. Each PR and each comment has its own difficulty, which all cells share, and each
cell has its own luck with a PR. That luck stays the same in every repeat.

    python benchmarks/ranking.py
"""

from itertools import product
from statistics import NormalDist

import numpy as np

from evalkit.stats.ranking import Entrant, Standing, rank

CELLS = 12


def simulated(random: np.random.Generator, recalls: list[float], prs: int, repeats: int) -> list[Standing]:
    pulls = np.repeat(np.arange(prs), np.minimum(random.geometric(1 / 3, prs), 8))
    shared = random.normal(0, 0.2**0.5, prs)[pulls] + random.normal(0, 0.3**0.5, len(pulls))
    entrants = []
    for recall in recalls:
        own = random.normal(0, 0.1**0.5, prs)[pulls] + random.normal(0, 0.4**0.5, (repeats, len(pulls)))
        shares = (shared + own < NormalDist().inv_cdf(recall)).mean(axis=0).tolist()
        entrants.append(Entrant(shares, shares))
    return rank(entrants, pulls.tolist())


def rates(prs: int, repeats: int, lead: float, trials: int) -> tuple[float, float, float]:
    """How often there is a sole winner, the last cell is first, and that cell is tied with the best."""
    random = np.random.default_rng([prs, repeats, round(100 * lead)])
    tables = [simulated(random, [0.35] * (CELLS - 1) + [0.35 + lead], prs, repeats) for _ in range(trials)]
    return (
        sum(sum(place.tied for place in table) == 1 for table in tables) / trials,
        sum(table[0].entrant == CELLS - 1 for table in tables) / trials,
        sum(place.tied for table in tables for place in table if place.entrant == CELLS - 1) / trials,
    )


if __name__ == "__main__":
    for prs, repeats in product((10, 40, 100), (1, 3)):
        (sole, _, kept), (named, first, _) = rates(prs, repeats, 0, 2000), rates(prs, repeats, 0.2, 2000)
        print(
            f"{prs} PRs, {repeats} repeats. Equal cells: a sole winner {sole:.1%}, "
            f"a given one tied {kept:.1%}. One 20 points ahead: first {first:.1%}, a sole winner {named:.1%}"
        )
