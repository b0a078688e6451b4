import pytest

from benchmarks.credibility import outcomes
from evalkit.stats.credibility import uncleared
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
        (1, 0, 0, []),
        (0, 0, 0, []),
    ],
)
def test_a_recall_must_clear_both_controls_unless_both_are_zero(recall, floor, chance, short):
    assert uncleared(sample(recall), sample(floor), sample(chance)) == short


def test_one_pull_request_is_judged_on_its_own_comments():
    assert uncleared(sample(9, 10, 10), sample(1, 10, 10), None) == []
    assert uncleared(sample(4, 10, 10), sample(1, 10, 10), None) == ["floor"]


def test_without_clusters_the_limits_are_close_to_newcombe_s_own_example():
    """56 of 70 against 48 of 80. He gives 0.0524 to 0.3339, with the normal quantile in place of t."""
    a, b = (
        ClusteredSample([n < hits for n in range(size)], range(size)) for hits, size in ((56, 70), (48, 80))
    )
    assert difference_limits(a, b) == pytest.approx((0.0524, 0.3339), abs=0.005)


@pytest.mark.parametrize("prs", [10, 40])
def test_a_reviewer_at_the_floor_is_seldom_credible_and_one_far_above_it_mostly(prs):
    assert sum(map(bool, outcomes(prs, 0.3, 0.3, 0.3, 400))) <= 20
    assert sum(map(bool, outcomes(prs, 0.1, 0.6, 0.15, 100))) >= 80
