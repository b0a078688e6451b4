"""Seeded simulations: how often the interval holds the true noise for each PR, and how often `compare` errs.

A PR's noise is a Poisson count around that PR's own level, which two reviewers share. The levels are
log-normal, with a sigma of 0.5 where PRs are alike, and of 1 where a few have most of the noise.

    python benchmarks/noise.py [TRIALS]
"""

import sys
from itertools import product

import numpy as np

from evalkit.stats.counts import count_difference, mean_count_interval

MEANS, SIGMAS = (0.3, 2, 6), (0.5, 1)


def simulated(prs: int, mean: float, sigma: float, trials: int) -> tuple[float, float, float]:
    """The shares of trials that hold the mean, find a false difference, and find the noise halved."""
    random = np.random.default_rng(0)
    levels = random.lognormal(np.log(mean) - sigma**2 / 2, sigma, (trials, prs))
    first, same, half = (random.poisson(levels * factor).tolist() for factor in (1, 1, 0.5))
    covered = sum(low <= mean <= high for low, high in map(mean_count_interval, first))
    false = sum(not low <= 0 <= high for _, (low, high) in map(count_difference, first, same))
    found = sum(high < 0 for _, (_, high) in map(count_difference, first, half))
    return covered / trials, false / trials, found / trials


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 2000
    for prs in (10, 20, 40):
        cases = {case: simulated(prs, *case, trials) for case in product(MEANS, SIGMAS)}
        covered, false, _ = zip(*cases.values(), strict=True)
        halved = [cases[2, sigma][2] for sigma in SIGMAS]
        print(
            f"{prs} PRs: covered {min(covered):.1%} to {max(covered):.1%}, a false difference in at most "
            f"{max(false):.1%}, a drop from 2 to 1 found in {min(halved):.0%} to {max(halved):.0%}"
        )
