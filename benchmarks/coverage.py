"""Seeded simulations: how often the 95% interval holds the true recall, and how often `compare` errs.

PRs are uneven in size (log-normal, 1 to 60 comments, median 4) and in difficulty (a beta distribution
with the stated correlation within a PR). Exits 1 if coverage is under 93% or false findings over 6%.

    python benchmarks/coverage.py [TRIALS]
"""

import sys
from itertools import product

import numpy as np
from numpy.typing import NDArray

from evalkit.stats.paired import paired_difference
from evalkit.stats.proportions import share_interval

RECALLS = 0.1, 0.3, 0.5
CORRELATIONS = 0.05, 0.15, 0.3


def pulls(random: np.random.Generator, count: int) -> NDArray[np.int64]:
    """The PR of each comment."""
    sizes = np.clip(np.rint(random.lognormal(np.log(4), 0.9, count)), 1, 60).astype(np.int64)
    return np.repeat(np.arange(count), sizes)


def chances(
    random: np.random.Generator, count: int, recall: float, correlation: float
) -> NDArray[np.float64]:
    weight = 1 / correlation - 1
    return random.beta(recall * weight, (1 - recall) * weight, count)


def covers(random: np.random.Generator, count: int, recall: float, correlation: float) -> bool:
    pr = pulls(random, count)
    matched = random.random(len(pr)) < chances(random, count, recall, correlation)[pr]
    interval = share_interval(matched.tolist(), pr.tolist())
    return interval is not None and interval[0] <= recall <= interval[1]


def differs(random: np.random.Generator, count: int, recall: float, correlation: float, gain: float) -> bool:
    """Half of a PR's difficulty is common to both personas, and half is each one's own luck with it."""
    pr = pulls(random, count)
    common = chances(random, count, recall, correlation)
    a, b = (
        random.random(len(pr)) < (common + chances(random, count, recall, correlation))[pr] / 2 + extra
        for extra in (0, gain)
    )
    _, interval = paired_difference(a.tolist(), b.tolist(), pr.tolist())
    return interval is not None and not interval[0] <= 0 <= interval[1]


def main(trials: int) -> bool:
    print(f"{trials} trials for each of recall {RECALLS} and correlation {CORRELATIONS}: lowest to highest")
    print("PRs  coverage       false differences  a real gain of 15 points found")
    held = True
    for count in (5, 10, 40):
        random = np.random.default_rng(count)
        cases = list(product(RECALLS, CORRELATIONS))
        coverage = [np.mean([covers(random, count, *case) for _ in range(trials)]) for case in cases]
        false, power = (
            [np.mean([differs(random, count, *case, gain) for _ in range(trials)]) for case in cases]
            for gain in (0.0, 0.15)
        )
        print(f"{count:3}", *(f"{min(rates):6.1%}-{max(rates):<9.1%}" for rates in (coverage, false, power)))
        held = held and bool(min(coverage) >= 0.93 and max(false) <= 0.06)
    return held


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 4000) else 1)
