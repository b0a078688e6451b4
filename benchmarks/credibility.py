"""Seeded simulations: how often a reviewer at the floor is called credible, and what it takes to be.

PRs are as in coverage.py. The worst case is taken: chance and two of the built-in reviewers score nothing,
and the third is judged on a model judge's sample. Exits 1 if the test passes over 5% of those at the floor.

    PYTHONPATH=. python benchmarks/credibility.py [TRIALS]
"""

import sys

import numpy as np

from benchmarks.coverage import CORRELATIONS, chances, pulls
from evalkit.persona.judge import controls
from evalkit.stats.credibility import uncleared
from evalkit.stats.proportions import ClusteredSample

FLOORS = 0.02, 0.05, 0.1, 0.2, 0.3, 0.5


def trial(random: np.random.Generator, count: int, level: float, recall: float, correlation: float) -> str:
    """Why it was credible, or nothing. The two share no luck, which again is the worst case."""
    pr = pulls(random, count)
    ours, floors = (
        random.random(len(pr)) < chances(random, count, rate, correlation)[pr] for rate in (recall, level)
    )
    taken = random.permutation(len(pr))[: controls.SAMPLE]
    control = ClusteredSample(floors[taken].tolist(), pr[taken].tolist())
    chance = ClusteredSample([False] * len(taken), control.clusters)
    if uncleared(ClusteredSample(ours.tolist(), pr.tolist()), control, chance):
        return ""
    return "test" if control.mean else "zero"


def outcomes(count: int, level: float, recall: float, correlation: float, trials: int) -> list[str]:
    random = np.random.default_rng([count, round(100 * level), round(100 * recall)])
    return [trial(random, count, level, recall, correlation) for _ in range(trials)]


def lead_needed(count: int, level: float, trials: int) -> str:
    """The points above the floor at which four in five pass, at the middle correlation."""
    for points in range(0, round(100 * (1 - level)), 5):
        if outcomes(count, level, level + points / 100, CORRELATIONS[1], trials).count("") <= trials / 5:
            return str(points)
    return "more than there are"


def main(trials: int) -> bool:
    print(f"{trials} trials for each correlation of {CORRELATIONS}: the highest")
    print("PRs  floor  passes the test  floor measured as zero  points needed")
    worst = 0.0
    for count in (10, 40):
        for level in FLOORS:
            found = [outcomes(count, level, level, correlation, trials) for correlation in CORRELATIONS]
            test, zero = (max(each.count(way) for each in found) / trials for way in ("test", "zero"))
            print(
                f"{count:3}  {level:5.0%}  {test:15.1%}  {zero:22.1%}  "
                f"{lead_needed(count, level, trials // 4)}"
            )
            worst = max(worst, test)
    return worst <= 0.05


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 2000) else 1)
