from math import sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evalkit.stats.agreement import corrected_share, kappa
from evalkit.stats.paired import clusters_to_settle, paired_difference
from evalkit.stats.proportions import bounded_share_interval, cluster_sums, clustered_variance, share_interval

outcomes = st.sampled_from([True, False, None])
clustered = st.lists(st.tuples(outcomes, outcomes, st.integers(0, 5)), min_size=1, max_size=40)


def test_with_one_outcome_a_cluster_the_interval_is_all_but_wilson_s():
    low, high = share_interval([True] * 600 + [False] * 1400, range(2000))
    wilson = stats.binomtest(600, 2000).proportion_ci(method="wilson")
    assert (low, high) == pytest.approx((wilson.low, wilson.high), abs=1e-4)


def test_the_variance_for_clusters_of_one_size_is_that_of_their_means():
    values = np.random.default_rng(0).random((7, 3))
    found = clustered_variance(*cluster_sums(values.ravel(), np.repeat(range(7), 3)))
    assert sqrt(found) == pytest.approx(stats.sem(values.mean(axis=1)))


def test_matches_heaped_in_few_clusters_widen_the_interval():
    matched = [True] * 10 + [False] * 30
    heaped = share_interval(matched, [n // 5 for n in range(40)])
    spread = share_interval(matched, [n % 8 for n in range(40)])
    assert heaped[0] < spread[0] < spread[1] < heaped[1]


@given(clustered)
def test_an_interval_spans_both_bounds_and_takes_two_clusters(rows):
    said, _, clusters = zip(*rows, strict=True)
    interval = bounded_share_interval(said, clusters)
    if len(set(clusters)) == 1:
        assert interval is None
    else:
        assert 0 <= interval[0] <= said.count(True) / len(said) <= 1 - said.count(False) / len(said) + 1e-12
        assert 1 - said.count(False) / len(said) - 1e-12 <= interval[1] <= 1
        assert interval[0] < interval[1]


@given(clustered)
def test_swapping_two_runs_mirrors_their_difference(rows):
    a, b, clusters = zip(*rows, strict=True)
    (forth, there), (back, here) = paired_difference(a, b, clusters), paired_difference(b, a, clusters)
    assert forth == -back
    if there:
        assert there == pytest.approx((-here[1], -here[0]))
        assert there[0] <= forth <= there[1]


def test_one_gain_in_each_of_two_prs_is_not_yet_a_difference():
    difference, (low, _) = paired_difference([False, False], [True, True], [1, 2])
    assert difference == 1
    assert low < 0


def test_failed_calls_cannot_make_a_run_look_worse():
    _, (low, high) = paired_difference([True] * 40, [None] * 40, range(40))
    assert low < 0 < high


def test_the_prs_said_to_settle_a_difference_about_do():
    before, after = [True, False, False, False, False] * 5, [False, True, True, False, False] * 5
    more = clusters_to_settle(before, after, range(25))

    def settled(count):
        return paired_difference((before * 9)[:count], (after * 9)[:count], range(count))[1][0] > 0

    assert not settled(25 + more - 15)
    assert settled(25 + more + 5)
    assert clusters_to_settle(before, before, range(25)) is None
    assert clusters_to_settle(before, [None, *after[1:]], range(25)) is None


def test_the_prs_to_settle_do_not_shrink_where_the_interval_is_cut_at_one():
    before, after = [False] * 10 + [True] * 10, [True] * 5 + [False] * 8 + [True] * 7
    prs = [0] * 10 + [1] * 10
    assert paired_difference(before, after, prs) == (0.1, (-1, 1))
    # PRs of +50 and -30 points: a deviation of 0.57 against a mean of 0.1.
    assert clusters_to_settle(before, after, prs) == pytest.approx((1.96 * 0.566 / 0.1) ** 2, abs=3)


def test_kappa_is_undefined_where_both_sides_always_say_yes():
    assert kappa([True] * 4, [True] * 4, range(4)) == (None, None)


@pytest.mark.parametrize(("pairs", "least", "most"), [(4, -1, 0), (40, 0.75, 0.85), (400, 0.97, 0.99)])
def test_full_agreement_leaves_kappa_as_uncertain_as_its_pairs_are_few(pairs, least, most):
    labels = [True, False] * (pairs // 2)
    value, (low, high) = kappa(labels, labels, range(pairs))
    assert value == high == 1
    assert least <= low < most


@given(st.floats(0, 1), st.floats(0.6, 1), st.floats(0.6, 1))
def test_the_correction_undoes_a_judge_s_known_errors(true, sensitive, specific):
    seen = sensitive * true + (1 - specific) * (1 - true)
    plain = max(0, seen - 0.1), min(1, seen + 0.1)
    found, (low, high) = corrected_share(seen, plain, 1, (sensitive, (0.5, 1)), (specific, (0.5, 1)))
    assert found == pytest.approx(true, abs=1e-9)
    assert 0 <= low <= min(found, plain[0])
    assert max(found, plain[1]) <= high <= 1
