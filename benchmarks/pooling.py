"""How the pooling of a study's graded bugs grows with the findings. The judge answers at once.

Five reviewers report the same bugs in their own words. Findings grow tenfold by more PRs, or within each PR.

    PYTHONPATH=. python benchmarks/pooling.py
"""

import time

from evalkit.persona.judge.grading.pooling import pool_bugs
from tests.persona.judge.test_pooling import SameNumber, found, on_pull

REVIEWERS = 5


def measured(prs: int, bugs: int) -> tuple[float, float]:
    """Return the calls for each finding, and the seconds of this process."""
    runs = [
        [
            on_pull(*(found(f"bug{bug} says{run}", 40 * bug + run + 1) for bug in range(bugs)), pr=pr)
            for pr in range(1, prs + 1)
        ]
        for run in range(REVIEWERS)
    ]
    began, judge = time.process_time(), SameNumber()
    assert len(pool_bugs(judge, runs).bugs) == prs * bugs
    return len(judge.asked) / (REVIEWERS * prs * bugs), time.process_time() - began


if __name__ == "__main__":
    calls, seconds = measured(20, 10)
    print(f"1,000 findings: {calls:.2f} calls for each, {seconds:.2f} s")
    for how, size in {"ten times the PRs": (200, 10), "ten times the bugs in each": (20, 100)}.items():
        calls, longer = measured(*size)
        print(f"{how}: {calls:.2f} calls for each, {longer / seconds:.1f}x the time")
