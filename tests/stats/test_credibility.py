from random import Random

import pytest

from benchmarks.credibility import share_credible
from evalkit.stats.credibility import clears_in_pairs, uncleared
from evalkit.stats.proportions import ClusteredSample, difference_limits


def sample(hits, size=40, each=4):
    return ClusteredSample([n % size < hits for n in range(0, 7 * size, 7)], [n // each for n in range(size)])


@pytest.mark.parametrize(
    ("recall", "floor", "chance", "short"),
    [
        (24, 2, 1, []),
        (24, 20, 1, ["floor"]),
        (24, 0, 20, ["chance"]),
        (2, 1, 0, ["floor", "chance"]),
        (40, 40, 40, ["floor", "chance"]),
        (0, 0, 0, ["floor", "chance"]),
        (1, 0, 0, ["floor", "chance"]),
        (16, 0, 0, []),
    ],
)
def test_a_recall_must_clear_every_control_also_one_that_is_zero(recall, floor, chance, short):
    assert uncleared(sample(recall), {"floor": sample(floor), "chance": sample(chance)}) == short


def test_a_control_that_was_not_measured_is_not_cleared():
    assert uncleared(sample(40), {"floor": sample(0), "chance": None}) == ["chance"]


@pytest.mark.parametrize(("matched", "size", "short"), [(9, 10, []), (4, 10, ["floor"]), (1, 1, ["floor"])])
def test_one_pull_request_is_judged_on_its_own_comments(matched, size, short):
    assert uncleared(sample(matched, size, 10), {"floor": sample(size // 10, size, 10)}) == short


def test_without_clusters_the_limits_are_close_to_newcombe_s_own_example():
    """56 of 70 against 48 of 80. He gives 0.0524 to 0.3339, with the normal quantile in place of t."""
    a, b = (
        ClusteredSample([n < hits for n in range(size)], range(size)) for hits, size in ((56, 70), (48, 80))
    )
    assert difference_limits(a, b) == pytest.approx((0.0524, 0.3339), abs=0.005)


@pytest.mark.parametrize("prs", [10, 40])
@pytest.mark.parametrize("floor", [0, 0.02, 0.1, 0.3])
def test_a_reviewer_at_the_floor_is_seldom_credible(prs, floor):
    assert share_credible(prs, floor, floor, 0.3, 200) <= 0.05


def test_a_reviewer_far_above_the_floor_is_mostly_credible():
    assert share_credible(10, 0.1, 0.6, 0.15, 100) >= 0.8


@pytest.mark.parametrize(
    ("both", "own_only", "control_only", "is_cleared"),
    [(30, 0, 0, False), (30, 8, 0, True), (0, 8, 6, False), (0, 2, 0, False), (0, 0, 8, False)],
)
def test_in_pairs_only_the_items_that_differ_count(both, own_only, control_only, is_cleared):
    outcomes = [(True, True)] * both + [(False, True)] * own_only + [(True, False)] * control_only
    outcomes += [(False, False)] * (40 - len(outcomes))
    assert clears_in_pairs([(*pair, at) for at, pair in enumerate(outcomes)], 0.975) == is_cleared


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.4])
def test_a_reviewer_as_good_as_its_transplant_seldom_clears_it(rate):
    random = Random(1)
    runs = ([(random.random() < rate, random.random() < rate, at) for at in range(40)] for _ in range(400))
    assert sum(clears_in_pairs(pairs, 0.975) for pairs in runs) <= 20
