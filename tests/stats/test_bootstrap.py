import numpy as np
import pytest
from scipy import stats

from evalkit.stats.bootstrap import DRAWS_PER_RESAMPLE, VerdictCells, by_cluster, by_verdict, interval, refits
from evalkit.stats.bradley_terry import fit


def outcomes(models, rows):
    first, second, points = np.array(rows).T
    return VerdictCells.of(models, first, second, points)


def test_a_tie_is_half_a_win_each():
    wins = outcomes(3, [(0, 1, 2), (1, 0, 1), (0, 1, 1), (1, 2, 0)]).wins()
    assert wins.tolist() == [[0, 2, 0], [1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize("times", [1, 100], ids=["few verdicts", "many verdicts"])
def test_resampled_verdicts_are_multinomial_and_a_tie_stays_whole(times):
    rows = [(0, 1, 2), (0, 1, 2), (0, 1, 0), (1, 2, 1), (0, 2, 0)] * times
    drawn = by_verdict(outcomes(3, rows))(np.random.default_rng(0), 20_000).astype(float)
    assert (drawn.sum(axis=(1, 2)) == len(rows)).all()
    assert (drawn[:, 1, 2] == drawn[:, 2, 1]).all()
    assert drawn.mean(axis=0) == pytest.approx(outcomes(3, rows).wins(), rel=0.02)
    assert drawn[:, 0, 1].var() == pytest.approx(len(rows) * 0.4 * 0.6, rel=0.04)


def test_a_cluster_is_drawn_with_all_its_verdicts():
    rows = [(0, 1, 2)] * 3 + [(0, 1, 0)] * 5
    drawn = by_cluster(outcomes(2, rows), np.array([0] * 3 + [1] * 5))(np.random.default_rng(0), 100)
    assert {(table[0, 1], table[1, 0]) for table in drawn} == {(6, 0), (3, 5), (0, 10)}


def drawn_from_a_chain(models, wanted):
    chain = outcomes(models, [(at, at + 1, 2) for at in range(models - 1)])
    batches = list(refits(by_verdict(chain), fit(chain.wins()), wanted, np.random.default_rng(0)))
    return sum(len(strengths) for strengths, _ in batches), sum(dropped for _, dropped in batches)


def test_a_disconnected_resample_is_drawn_again_and_counted():
    kept, dropped = drawn_from_a_chain(3, 1000)
    assert kept == 1000
    assert dropped == pytest.approx(1000, rel=0.15)  # half of all draws miss a link


def test_the_draws_run_out_where_hardly_any_is_connected():
    assert drawn_from_a_chain(30, 10) == (0, 10 * DRAWS_PER_RESAMPLE)


def test_an_interval_of_clusters_is_widened_by_t_and_the_small_sample_factor():
    samples = stats.norm.ppf(np.linspace(0, 1, 100_001)[1:-1])[:, None]
    assert np.ravel(interval(samples, np.zeros(1))) == pytest.approx([-1.96, 1.96], abs=0.001)
    wide = 2.776 * np.sqrt(5 / 4)
    assert np.ravel(interval(samples, np.zeros(1), clusters=5)) == pytest.approx([-wide, wide], abs=0.002)


def test_an_interval_holds_its_estimate():
    assert np.ravel(interval(np.ones((10, 1)), np.array([3.0]))).tolist() == [1, 3]
