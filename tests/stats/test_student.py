import pytest
from scipy.stats import t

from evalkit.stats.student import t_quantile


@pytest.mark.parametrize("level", [0.8, 0.95, 0.975])
def test_the_quantiles_are_scipy_s(level):
    clusters = [*range(2, 60), 299, 300, 301, 302, 2000, 10**6]
    expected = t.ppf(level, [count - 1 for count in clusters])
    assert [t_quantile(count, level) for count in clusters] == pytest.approx(list(expected), rel=1e-9)
