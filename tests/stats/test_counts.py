import numpy as np
import pytest
from scipy.stats import chi2

from evalkit.stats.counts import count_difference, mean_count_interval


def test_many_even_counts_get_the_exact_poisson_interval():
    expected = chi2.ppf(0.025, 2 * 3000) / 2000, chi2.ppf(0.975, 2 * 3001) / 2000
    assert mean_count_interval([3] * 1000) == pytest.approx(expected, rel=1e-3)


def test_counts_that_agree_still_leave_doubt_and_one_gives_no_interval():
    assert mean_count_interval([0] * 10)[1] > 0.3
    assert count_difference([1, 1, 1], [2, 2, 2])[1][0] < 0
    assert (mean_count_interval([4]), count_difference([1], [3])) == (None, (2, None))


@pytest.mark.parametrize(("mean", "shape", "size"), [(0.3, 1, 10), (2, 1, 20), (6, 2, 10)])
def test_the_intervals_hold_the_truth_for_skewed_counts(mean, shape, size):
    draws = np.random.default_rng(0).negative_binomial(shape, shape / (shape + mean), (500, 2, size)).tolist()
    means = [mean_count_interval(first) for first, _ in draws]
    differences = [count_difference(*pair)[1] for pair in draws]
    assert sum(low <= mean <= high for low, high in means) >= 0.93 * 500
    assert sum(low <= 0 <= high for low, high in differences) >= 0.93 * 500
