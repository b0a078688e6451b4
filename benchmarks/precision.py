"""Seeded simulations: how often the intervals hold the true precision and F1, and how often `compare` errs.

PRs differ in their findings (log-normal, 0 to 30, median 4) and in how many of those match (a beta
distribution with the stated correlation within a PR). With noise, a PR with more findings has worse ones.
Exits 1 if coverage is under 93% or false differences over 6%.

    PYTHONPATH=. python benchmarks/precision.py [TRIALS]
"""

import sys
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from benchmarks.coverage import CORRELATIONS, chances
from evalkit.stats.paired import ratio_difference
from evalkit.stats.proportions import Interval, f1, f1_interval, share_interval

PRECISIONS = 0.1, 0.3, 0.6
Counts = NDArray[np.int64]


def sizes(random: np.random.Generator, count: int) -> Counts:
    return np.clip(np.floor(random.lognormal(np.log(4.5), 0.9, count)), 0, 30).astype(np.int64)


def run(
    random: np.random.Generator, count: int, precision: float, correlation: float, noise: int
) -> tuple[Counts, Counts, Counts]:
    """Each PR's matches, findings and comments."""
    findings = sizes(random, count)
    rates = chances(random, count, precision, correlation) * np.minimum(1, 4 / np.maximum(findings, 1)) ** (
        noise / 2
    )
    matches = random.binomial(findings, rates)
    return matches, findings, np.maximum(matches + sizes(random, count) // 2, 1)


@cache
def truth(precision: float, correlation: float, noise: int) -> tuple[float, float]:
    matches, findings, comments = (
        one.sum() for one in run(np.random.default_rng(0), 10**6, precision, correlation, noise)
    )
    return matches / findings, f1(matches / findings, matches / comments)


def interval(hits: Counts, totals: Counts) -> Interval | None:
    outcomes = [
        turn < hit for hit, total in zip(hits.tolist(), totals.tolist(), strict=True) for turn in range(total)
    ]
    return share_interval(outcomes, np.repeat(np.arange(len(totals)), totals).tolist())


def covers(
    random: np.random.Generator, count: int, precision: float, correlation: float, noise: int
) -> list[bool]:
    """For precision, and for F1."""
    matches, findings, comments = run(random, count, precision, correlation, noise)
    ours, recall = interval(matches, findings), interval(matches, comments)
    bounds = ours, ours and recall and f1_interval(ours, recall)
    return [
        bool(found and found[0] <= true <= found[1])
        for found, true in zip(bounds, truth(precision, correlation, noise), strict=True)
    ]


def differs(
    random: np.random.Generator, count: int, precision: float, correlation: float, gain: float
) -> bool:
    """Half of a PR's difficulty is common to both reviewers. Each has its own number of findings."""
    common, counts = chances(random, count, precision, correlation), []
    for extra in (0, gain):
        findings = sizes(random, count)
        rates = np.minimum((common + chances(random, count, precision, correlation)) / 2 + extra, 1)
        counts.append(list(zip(random.binomial(findings, rates).tolist(), findings.tolist(), strict=True)))
    _, found = ratio_difference(*counts)
    return found is not None and not found[0] <= 0 <= found[1]


def main(trials: int) -> bool:
    print(
        f"{trials} trials for each precision {PRECISIONS} and correlation {CORRELATIONS}: lowest to highest"
    )
    print("PRs  precision held  F1 held         false differences  a real gain of 15 points found")
    held = True
    for count in (10, 20, 40):
        random, cases = np.random.default_rng(count), list(product(PRECISIONS, CORRELATIONS))
        coverage = np.array(
            [
                np.mean([covers(random, count, *case, noise) for _ in range(trials)], axis=0)
                for case, noise in product(cases, (0, 1))
            ]
        )
        false, power = (
            [np.mean([differs(random, count, *case, gain) for _ in range(trials)]) for case in cases]
            for gain in (0.0, 0.15)
        )
        print(
            f"{count:3}", *(f"{min(rates):6.1%}-{max(rates):<9.1%}" for rates in (*coverage.T, false, power))
        )
        held = held and bool(coverage.min() >= 0.93 and max(false) <= 0.06)
    return held


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 4000) else 1)
