"""The simulations of benchmarks/precision.py, with fewer trials."""

import numpy as np
import pytest

from benchmarks.precision import covers, differs
from evalkit.stats.paired import ratio_difference


@pytest.mark.parametrize(
    ("precision", "correlation", "noise"), [(0.1, 0.3, 0), (0.3, 0.15, 1), (0.6, 0.3, 1)]
)
def test_from_10_prs_the_intervals_hold_the_truth(precision, correlation, noise):
    random = np.random.default_rng(0)
    held = np.mean([covers(random, 10, precision, correlation, noise) for _ in range(1000)], axis=0)
    assert held.min() >= 0.93
    assert np.mean([differs(random, 10, precision, correlation, 0) for _ in range(1000)]) <= 0.06


def test_a_few_findings_or_one_pr_show_no_difference():
    assert ratio_difference([(0, 0)] * 3, [(1, 2)] * 3) == (None, None)
    assert ratio_difference([(4, 4), (0, 0)], [(1, 4), (1, 4)]) == (-0.75, None)
    _, (low, high) = ratio_difference([(1, 1)] * 2 + [(0, 0)] * 8, [(6, 10)] * 10)
    assert low < 0 < high
