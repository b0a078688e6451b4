"""Seeded simulations: how often the interval of a figure that labels have corrected holds the true one.

A rate is a recall or a useful rate, and a count is the noise for each PR. In the whole-PR task several labels
decide one comment or finding, so smaller samples are tried too. Exits 1 if any coverage is under 93%.

    PYTHONPATH=. python benchmarks/labels.py [TRIALS]
"""

import sys
from itertools import product
from random import Random
from statistics import fmean

from tests.support.label_simulation import JUDGES, count_covers, rate_trial

PULLS = 15, 60
RATES_AND_CORRELATIONS = (0.1, 0.05), (0.3, 0.3), (0.5, 0.15)


def main(trials: int) -> bool:
    print(f"{trials} trials for each of {PULLS} PRs and (rate, correlation) in {RATES_AND_CORRELATIONS}.")
    print(f"{'Judge':30} Sample  Lowest coverage: rate  count  uncorrected  Mean width")
    held = True
    for name, sample in (*product(JUDGES, [50]), *product([next(iter(JUDGES))], (20, 10))):
        random = Random(f"{name} {sample}")
        cases = [(JUDGES[name], pulls, *case, sample) for pulls in PULLS for case in RATES_AND_CORRELATIONS]
        rates = [[rate_trial(random, *case) for _ in range(trials)] for case in cases]
        rate = min(fmean(trial.covers for trial in found) for found in rates)
        uncorrected = min(fmean(trial.judge_covers for trial in found) for found in rates)
        count = min(fmean(count_covers(random, *case) for _ in range(trials)) for case in cases)
        width = fmean(trial.width for found in rates for trial in found)
        print(f"{name:30} {sample:6} {rate:22.1%} {count:6.1%} {uncorrected:12.1%} {width:11.0%}", flush=True)
        held = held and min(rate, count) >= 0.93
    return held


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 500) else 1)
