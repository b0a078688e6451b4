import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, log_expit

from evalkit.stats import bradley_terry
from evalkit.stats.bradley_terry import NoConvergenceError, fit, groups, refit

ELO = 400 / np.log(10)


def objective(free, wins):
    """The penalised log-likelihood, written from its definition with a design matrix."""
    first, second = np.triu_indices(len(wins), 1)
    design = (np.eye(len(wins))[first] - np.eye(len(wins))[second])[:, 1:]
    odds, won, lost = design @ free, wins[first, second], wins[second, first]
    information = design.T * ((won + lost) * expit(odds) * expit(-odds)) @ design
    return won @ log_expit(odds) + lost @ log_expit(-odds) + np.linalg.slogdet(information)[1] / 2


def league(random, models, games, spread=1.0):
    strengths = random.normal(0, spread, models)
    return games * expit(strengths[:, None] - strengths) * (1 - np.eye(models))


@st.composite
def tables(draw):
    models = draw(st.integers(2, 7))
    counts = st.sampled_from([0, 0, 0, 0.5, 1, 1, 2, 5, 40, 3000])
    return draw(arrays(float, (models, models), elements=counts, fill=st.nothing())) * (1 - np.eye(models))


@pytest.mark.parametrize(("models", "games"), [(2, 9), (3, 4), (6, 3), (8, 1.5), (12, 30)])
@pytest.mark.parametrize("seed", range(3))
def test_the_fit_is_what_a_general_optimiser_finds(models, games, seed):
    random = np.random.default_rng(seed)
    wins = random.poisson(league(random, models, games)) + np.diag(np.ones(models - 1), 1)
    best = minimize(lambda free: -objective(free, wins), np.zeros(models - 1), jac="3-point", tol=1e-8)
    assert fit(wins).strengths[1:] * ELO == pytest.approx(best.x * ELO, abs=0.01)


@given(tables())
def test_the_fit_of_any_connected_table_is_finite_and_has_no_slope(wins):
    assume(len(groups(wins)) == 1)
    free = fit(wins).strengths[1:]
    slopes = [
        (objective(free + h, wins) - objective(free - h, wins)) / 2e-5 for h in np.eye(len(free)) * 1e-5
    ]
    assert slopes == pytest.approx(np.zeros(len(free)), abs=1e-4)


@settings(max_examples=50)
@given(tables())
def test_reversing_every_verdict_negates_the_strengths(wins):
    assume(len(groups(wins)) == 1)
    assert fit(wins.T).strengths == pytest.approx(-fit(wins).strengths, abs=1e-6)


@given(tables())
def test_groups_are_the_connected_components(wins):
    count, labels = connected_components(wins, directed=False)
    assert sorted(groups(wins)) == sorted(np.flatnonzero(labels == at).tolist() for at in range(count))


@pytest.mark.parametrize("won", [1, 7, 2000, 1_000_000])
def test_each_link_of_a_chain_gets_half_a_win_on_both_sides(won):
    strengths = fit(np.diag(np.full(29, float(won)), -1)).strengths
    assert np.diff(strengths) == pytest.approx(np.log((won + 0.5) / 0.5))


@pytest.mark.parametrize(("models", "games"), [(2, 60), (5, 3), (5, 40), (12, 2), (40, 8), (8, 200_000)])
def test_a_refit_is_the_exact_fit_of_that_resample(models, games):
    random = np.random.default_rng(models)
    wins = random.poisson(league(random, models, games)).astype(float)
    resamples = np.array(
        [table for table in random.poisson(wins, (30, models, models)) if len(groups(table)) == 1]
    )
    exact = np.array([fit(table.astype(float)).strengths for table in resamples])
    assert refit(resamples.astype(np.float32), fit(wins)) * ELO == pytest.approx(exact * ELO, abs=0.02)


def test_a_refit_is_exact_for_a_table_that_is_nothing_like_the_first():
    random = np.random.default_rng(0)
    near = fit(league(random, 6, 100))
    others = np.array([league(random, 6, games, spread=3) for games in (1, 100, 100_000)])
    exact = np.array([fit(table).strengths for table in others])
    assert refit(others, near) * ELO == pytest.approx(exact * ELO, abs=0.02)


def test_a_fit_that_has_not_settled_raises(monkeypatch):
    monkeypatch.setattr(bradley_terry, "MAX_STEPS", 2)
    with pytest.raises(NoConvergenceError):
        fit(np.array([[0, 50.0], [0, 0]]))
