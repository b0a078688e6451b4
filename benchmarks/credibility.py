"""Seeded simulations: how often a reviewer at the floor is called credible, and what it takes to be.

PRs are as in coverage.py. The worst case is taken: only one control is as good as the reviewer, it is judged
on a model judge's sample, and the others score nothing. Exits 1 if over 5% of such reviewers are credible.

    PYTHONPATH=. python benchmarks/credibility.py [TRIALS]
"""

import sys

import numpy as np

from benchmarks.coverage import CORRELATIONS, chances, pulls
from evalkit.persona.judge import controls
from evalkit.stats.credibility import uncleared
from evalkit.stats.proportions import ClusteredSample

FLOORS = 0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4


def is_credible(
    random: np.random.Generator, count: int, floor: float, recall: float, correlation: float
) -> bool:
    """Simulate one run. The reviewer and its control share no luck, which again is the worst case."""
    pr = pulls(random, count)
    ours, floors = (
        random.random(len(pr)) < (chances(random, count, rate, correlation)[pr] if rate else 0)
        for rate in (recall, floor)
    )
    taken = random.permutation(len(pr))[: controls.SAMPLE]
    best = ClusteredSample(floors[taken].tolist(), pr[taken].tolist())
    others = ClusteredSample([False] * len(taken), best.clusters)
    return not uncleared(ClusteredSample(ours.tolist(), pr.tolist()), {"best": best, "others": others})


def share_credible(count: int, floor: float, recall: float, correlation: float, trials: int) -> float:
    random = np.random.default_rng([count, round(100 * floor), round(100 * recall)])
    return sum(is_credible(random, count, floor, recall, correlation) for _ in range(trials)) / trials


def lead_needed(count: int, floor: float, trials: int) -> str:
    """Return the points above the floor at which four in five are credible, at the middle correlation."""
    for points in range(5, round(100 * (1 - floor)), 5):
        if share_credible(count, floor, floor + points / 100, CORRELATIONS[1], trials) >= 0.8:
            return str(points)
    return "more than there are"


def main(trials: int) -> bool:
    print(f"{trials} trials for each correlation of {CORRELATIONS}: the highest")
    print("PRs  floor  credible at the floor  points needed")
    worst = 0.0
    for count in (3, 10, 40, 100):
        for floor in FLOORS:
            found = max(share_credible(count, floor, floor, each, trials) for each in CORRELATIONS)
            print(f"{count:3}  {floor:5.0%}  {found:21.1%}  {lead_needed(count, floor, trials // 8)}")
            worst = max(worst, found)
    return worst <= 0.05


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 2000) else 1)
