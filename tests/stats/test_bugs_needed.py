"""The simulations of benchmarks/bugs_needed.py, with fewer trials, at the counts that the guide gives."""

import runpy
from functools import partial

import pytest

from tests.support.machine import CHECKOUT

simulation = runpy.run_path(str(CHECKOUT / "benchmarks/bugs_needed.py"))
mean_of = partial(simulation["mean_of"], trials=500)


def test_fifty_bugs_give_a_recall_to_fourteen_points():
    assert mean_of(simulation["half_width"], 50) == pytest.approx(0.14, abs=0.005)


def test_seventy_bugs_show_a_gain_of_twenty_points_four_times_in_five():
    trial = partial(simulation["finds_gain"], gain=0.2, correlation=0.5)
    assert mean_of(trial, 35) < 0.6 < 0.75 < mean_of(trial, 70)


def test_twenty_bugs_clear_the_twins_unless_the_reviewer_guesses():
    trial = partial(simulation["clears_twins"], recall=0.4)
    assert mean_of(partial(trial, twin_recall=0), 20) > 0.75
    assert mean_of(partial(trial, twin_recall=0.4), 20) < 0.08
