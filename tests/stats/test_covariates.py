import numpy as np
import pytest
from scipy.optimize import minimize

from evalkit.stats import bootstrap, bradley_terry, covariates
from evalkit.stats.covariates import Design

ELO = np.log(10) / 400


def made_up(models, rows, effects=(0.6, -0.3), seed=0):
    """A design, and its matrix without the first model."""
    random = np.random.default_rng(seed)
    first = random.integers(models, size=rows)
    pairs = np.sort([first, (first + random.integers(1, models, size=rows)) % models], axis=0)
    first, second = pairs[:, np.lexsort(pairs[::-1])]
    values = random.normal(size=(len(effects), rows))
    matrix = np.hstack([(np.eye(models)[first] - np.eye(models)[second])[:, 1:], values.T])
    won = random.logistic(size=rows) < matrix @ [*random.normal(0, 0.8, models - 1), *effects]
    scores = np.where((random.random(rows) < 0.1) & (max(effects) < 10), 0.5, won)
    return Design(models, first, second, values, scores), matrix


def firth(matrix, scores, counts):
    """Maximise the objective as defined, with none of the product's algebra."""

    def loss(coefficients):
        odds = matrix @ coefficients
        lost, won = np.logaddexp(0, odds), np.logaddexp(0, -odds)
        information = matrix.T * (counts * np.exp(-lost - won)) @ matrix
        return counts @ (scores * won + (1 - scores) * lost) - np.linalg.slogdet(information)[1] / 2

    return minimize(loss, np.zeros(matrix.shape[1]), jac="3-point", options={"gtol": 1e-8}).x


def from_the_first(design, coefficients):
    return np.r_[coefficients[1 : design.models] - coefficients[0], coefficients[design.models :]]


@pytest.mark.parametrize(("models", "rows"), [(2, 20), (5, 40), (8, 1500)])
def test_the_fit_and_its_resamples_agree_with_a_plain_firth_regression(models, rows):
    design, matrix = made_up(models, rows)
    full = covariates.fit(design, np.ones(rows))
    expected = firth(matrix, design.margins + 0.5, np.ones(rows))
    assert from_the_first(design, full.coefficients) == pytest.approx(expected, abs=0.01 * ELO)

    drawn = bootstrap.rows_by_verdict(np.ones(rows, dtype=np.intp))(np.random.default_rng(0), 3)
    refitted, determined = covariates.refit(design, drawn, full)
    assert determined.all()
    for counts, found in zip(drawn, refitted, strict=True):
        expected = firth(matrix, design.margins + 0.5, counts)
        assert from_the_first(design, found) == pytest.approx(expected, abs=0.1 * ELO)


def test_a_covariate_that_decides_every_verdict_has_a_finite_effect():
    design, matrix = made_up(3, 300, effects=(1e6,))
    found = from_the_first(design, covariates.fit(design, np.ones(300)).coefficients)
    assert found == pytest.approx(firth(matrix, design.margins + 0.5, np.ones(300)), abs=0.1 * ELO)


def chain():
    """Models 0 and 1 meet, and 1 and 2. Only the last row differs in the covariate."""
    first, second = np.array([0, 0, 1, 1, 1]), np.array([1, 1, 2, 2, 2])
    design = Design(3, first, second, np.array([[0, 0, 0, 0, 1.0]]), np.array([1, 0, 1, 0, 1.0]))
    return design, covariates.fit(design, np.array([5, 3, 2, 4, 1.0]))


def test_a_resample_that_lacks_the_covariate_gets_the_plain_fit():
    design, full = chain()
    (found,), determined = covariates.refit(design, np.array([[6, 1, 3, 5, 0.0]]), full)
    plain = bradley_terry.fit(np.array([[0, 6, 0], [1, 0, 3], [0, 5, 0.0]]))
    assert determined.all()
    assert found[:3] - found[0] == pytest.approx(plain.strengths, abs=0.1 * ELO)


def test_a_resample_that_is_disconnected_or_confounded_is_undetermined():
    design, full = chain()
    counts = np.array([[0, 0, 3, 3, 1], [4, 4, 0, 0, 0], [4, 4, 0, 0, 3], [4, 4, 1, 0, 3.0]])
    assert covariates.refit(design, counts, full)[1].tolist() == [False, False, False, True]


def test_the_draws_run_out_where_none_can_be_fitted():
    design, full = chain()

    def draw(_, resamples):
        return np.tile([4, 4, 0, 0, 0.0], (resamples, 1))

    batches = list(covariates.refits(design, draw, full, 2, np.random.default_rng(0)))
    assert sum(len(strengths) for strengths, _ in batches) == 0
    assert sum(dropped for _, dropped in batches) == 2 * bootstrap.DRAWS_PER_RESAMPLE


def test_rows_are_drawn_by_their_counts_and_clusters_whole():
    counts, random = np.array([1, 3, 6]), np.random.default_rng(0)
    drawn = bootstrap.rows_by_verdict(counts)(random, 2000)
    assert (drawn.sum(axis=1) == 10).all()
    assert drawn.mean(axis=0) == pytest.approx(counts, abs=0.1)
    drawn = bootstrap.rows_by_cluster(counts, np.array([0, 1, 0]))(random, 50)
    assert set(map(tuple, drawn.tolist())) == {(2, 0, 12), (1, 3, 6), (0, 6, 0)}
