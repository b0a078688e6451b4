from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.models.model import Isolation
from evalkit.report.render import charts, figures
from evalkit.report.render.settings import PROMISES


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (0.001, "<1%"), (0.29, "29%"), (0.999, ">99%"), (1, "100%"), (None, "–")]
)
def test_only_none_is_0_percent_and_only_all_is_100(share, text):
    assert figures.percent(share) == text


@pytest.mark.parametrize(
    ("tally", "text"),
    [
        ((2, 5, 0), "40%"),
        ((2, 5, 3), "40–100%"),
        ((0, 5, 1), "0–20%"),
        ((0, 5, 5), "not scored"),
        ((0, 0, 0), "–"),
    ],
)
def test_unscored_comments_make_recall_a_range(tally, text):
    assert figures.recall(*tally) == text


def test_a_difference_keeps_its_sign_even_where_it_rounds_to_zero():
    assert figures.points_interval((-0.0001, 0.281)) == "−0.0 to +28.1 points"
    assert figures.signed_points(0.0) == "0 points"


@given(st.lists(st.floats(-5000, 9000), max_size=5))
def test_an_axis_holds_every_value_and_its_reference_in_few_ticks(values):
    ticks = charts.axis_around(1000, values, 50, str).ticks
    assert 1000 in ticks
    assert 3 <= len(ticks) <= 7
    assert all(ticks[0] - 1e-6 <= value <= ticks[-1] + 1e-6 for value in values)


def test_every_isolation_label_has_its_promise():
    assert PROMISES.keys() == set(get_args(Isolation))
