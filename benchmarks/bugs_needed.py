"""Seeded simulations: how many shipped bugs it takes to measure a recall, to show a gain, and to clear twins.

The intervals and tests are the product's own. These are the assumptions:

- A bug is one that triage kept, and the judge makes no mistake.
- 15% of the bugs share their change with an earlier one. Among the fixes that name a culprit, 12% do in
  liburing, 14% in aerc and 30% in iproute2.
- A reviewer finds a bug where a normal score lies under a threshold, which its recall sets. Two reviewers'
  scores on one bug have the stated correlation, since a bug that is hard for one is hard for the other. Half
  of what they share is common to all the bugs of the change.
- The weaker reviewer's recall is 40%, and the stronger one is credible.
- 60% of the bugs have a twin, and all twins are reviewed. A report on a twin is independent of the report on
  its bug. The other controls are not simulated.

Exits 1 if over 6% of the comparisons find a difference that is not there, or over 6% of the reviewers that
report as much on twins as on bugs clear the twins.

    python benchmarks/bugs_needed.py [TRIALS]
"""

import sys
from collections.abc import Callable
from functools import partial
from math import sqrt
from statistics import NormalDist, fmean

import numpy as np
from numpy.typing import NDArray

from evalkit.stats.credibility import clears_in_pairs
from evalkit.stats.paired import paired_difference
from evalkit.stats.proportions import share_interval

RECALL = 0.4
FURTHER_BUG = 0.15
WITH_TWIN = 0.6
TWIN_LEVEL = 0.95  # as in persona/judge/controls.py
CORRELATIONS = 0.5, 0.8
COUNTS = *range(10, 50, 5), *range(50, 200, 10), *range(200, 1001, 20)

Trial = Callable[[np.random.Generator, int], float]  # one simulated run on this many bugs


def changes(random: np.random.Generator, count: int) -> NDArray[np.int64]:
    """Return the change that brought each bug."""
    return np.cumsum(random.random(count) >= FURTHER_BUG)


def found(
    random: np.random.Generator, change: NDArray[np.int64], correlation: float, *recalls: float
) -> list[list[bool]]:
    """Return, for a reviewer of each recall, whether it finds each bug."""
    shared = (random.normal(size=change[-1] + 1)[change] + random.normal(size=len(change))) / sqrt(2)
    scores = (
        sqrt(correlation) * shared + sqrt(1 - correlation) * random.normal(size=len(change)) for _ in recalls
    )
    return [
        (score < NormalDist().inv_cdf(recall)).tolist() for score, recall in zip(scores, recalls, strict=True)
    ]


def half_width(random: np.random.Generator, count: int) -> float:
    """Return half the width of a recall's 95% interval."""
    change = changes(random, count)
    (matched,) = found(random, change, CORRELATIONS[0], RECALL)
    low, high = share_interval(matched, change.tolist()) or (0, 1)
    return (high - low) / 2


def finds_gain(random: np.random.Generator, count: int, *, gain: float, correlation: float) -> bool:
    """Return whether `compare` calls the second reviewer better, or, with no gain, either of them."""
    change = changes(random, count)
    before, after = found(random, change, correlation, RECALL, RECALL + gain)
    low, high = paired_difference(before, after, change.tolist())[1] or (-1, 1)
    return low > 0 or (not gain and high < 0)


def clears_twins(random: np.random.Generator, count: int, *, recall: float, twin_recall: float) -> bool:
    """Return whether the recall on the bugs that have a twin is clearly above the twins'."""
    change = changes(random, count)
    (matched,) = found(random, change, CORRELATIONS[0], recall)
    pairs = zip((random.random(count) < twin_recall).tolist(), matched, change.tolist(), strict=True)
    return clears_in_pairs([pair for pair in pairs if random.random() < WITH_TWIN], TWIN_LEVEL)


def mean_of(trial: Trial, count: int, trials: int) -> float:
    """Return a trial's mean outcome on this many bugs."""
    random = np.random.default_rng(count)
    return fmean(trial(random, count) for _ in range(trials))


def bugs_needed(trial: Trial, trials: int) -> int | None:
    """Return the first of COUNTS at which four in five trials succeed. A tenth of them rule out the rest."""
    hopeful = (count for count in COUNTS if mean_of(trial, count, trials // 10) >= 0.65)
    return next((count for count in hopeful if mean_of(trial, count, trials) >= 0.8), None)


def main(trials: int) -> bool:
    print(f"{trials} trials for each figure\n\nThe 95% interval of a recall of {RECALL:.0%}")
    for count in (20, 50, 100, 200, 400):
        print(f"{count:5} bugs  ±{100 * mean_of(half_width, count, trials):.0f} points")

    print(f"\nBugs at which compare finds a gain four times in five, at correlations of {CORRELATIONS}")
    for gain in (0.1, 0.2, 0.3):
        cases = (partial(finds_gain, gain=gain, correlation=correlation) for correlation in CORRELATIONS)
        print(f"{100 * gain:5.0f} points", *(f"{bugs_needed(case, trials)!s:>5}" for case in cases))

    print("\nBugs at which four in five reviewers clear the twins, at a twin recall of 0% and of 10%")
    for recall in (0.2, 0.4, 0.6):
        cases = (partial(clears_twins, recall=recall, twin_recall=rate) for rate in (0, 0.1))
        print(f"{recall:5.0%} recall", *(f"{bugs_needed(case, trials)!s:>5}" for case in cases))

    false_rates = {
        "compare finds a difference that is not there": partial(finds_gain, gain=0, correlation=0.5),
        "A reviewer that guesses clears the twins": partial(clears_twins, recall=RECALL, twin_recall=RECALL),
    }
    print("\nOn 20, 50 and 200 bugs")
    worst = 0.0
    for name, trial in false_rates.items():
        rates = [mean_of(trial, count, trials) for count in (20, 50, 200)]
        print(f"{name}:", *(f"{rate:.1%}" for rate in rates))
        worst = max(worst, *rates)
    return worst <= 0.06


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 4000) else 1)
