import random
import runpy

import pytest

from evalkit.stats.paired import contrast, paired_difference
from evalkit.stats.ranking import Entrant, rank
from tests.support.machine import CHECKOUT

rates = runpy.run_path(str(CHECKOUT / "benchmarks/ranking.py"))["rates"]
PULLS = [at // 2 for at in range(40)]


def matching(count, unscored=0, **more):
    """Of 40 comments, spread over the PRs."""
    order = sorted(range(40), key=lambda at: at % 2)
    low, high = ([float(at in order[:hits]) for at in range(40)] for hits in (count, count + unscored))
    return Entrant(low, high, **more)


@pytest.mark.parametrize("repeats", [1, 3])
def test_among_12_equal_cells_a_sole_winner_is_rare_and_a_real_lead_comes_first(repeats):
    sole, _, kept = rates(40, repeats, 0, 300)
    assert (sole <= 0.05, kept >= 0.95) == (True, True)
    assert rates(40, repeats, 0.2, 300)[1] >= 0.9


def test_two_cells_get_compare_s_test_and_more_get_a_stricter_one():
    best, other = matching(20), matching(13)
    _, two = rank([best, other], PULLS)
    assert (two.tied, two.interval) == (
        False,
        paired_difference(*(list(map(bool, entrant.low)) for entrant in (other, best)), PULLS)[1],
    )
    many = rank([best, *[other] * 11], PULLS)[1]
    assert many.tied
    times = -(-(20 + many.more_clusters) // 20)
    larger = [Entrant(entrant.low * times, entrant.high * times) for entrant in (best, *[other] * 11)]
    assert not rank(larger, [at // 2 for at in range(40 * times)])[1].tied


def test_failed_calls_never_lead_and_never_make_a_cell_look_worse():
    places = rank(
        [matching(39, 1, whole=False), matching(0, 30, whole=False), matching(30), matching(0)], PULLS
    )
    assert [(place.entrant, place.tied) for place in places] == [(2, True), (3, False), (0, True), (1, True)]


def test_with_no_credible_cell_there_is_no_best():
    assert [place.tied for place in rank([matching(30, credible=False)] * 2, PULLS)] == [False, False]


def test_a_contrast_between_like_groups_seldom_clears_zero():
    draw, clear = random.Random(0), 0
    for _ in range(500):
        luck = [draw.random() for _ in range(12)]
        sides = (
            [(float(draw.random() < luck[pull]), pull) for pull in draw.choices(range(12), k=size)]
            for size in (15, 40)
        )
        low, high = contrast(*sides)[1]
        clear += not low <= 0 <= high
    assert clear <= 0.06 * 500
