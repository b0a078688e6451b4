from random import Random
from statistics import fmean

import pytest

from evalkit.stats.prediction_powered import Unit, corrected_count, corrected_rate
from tests.support.label_simulation import JUDGES, count_covers, rate_trial


def units(*groups):
    """Each group is (how many, predicted, actual). They are dealt out to 20 clusters."""
    dealt = [(predicted, actual) for count, predicted, actual in groups for _ in range(count)]
    return [Unit(at % 20, *unit) for at, unit in enumerate(dealt)]


@pytest.mark.parametrize(
    "judge", ["wrong 15% of the time", "lenient: 30% of misses match", "all labels agree, 3% wrong"]
)
def test_fifty_labels_give_an_interval_that_covers_and_is_of_use(judge):
    random, case = Random(0), (JUDGES[judge], 30, 0.3, 0.15, 50)
    trials = [rate_trial(random, *case) for _ in range(200)]
    assert fmean(trial.covers for trial in trials) >= 0.93
    assert fmean(trial.width for trial in trials) < 0.4
    assert fmean(count_covers(random, *case) for _ in range(200)) >= 0.93


def test_each_verdict_is_corrected_by_its_own_share_of_errors():
    found = units((5, "yes", "yes"), (5, "yes", "no"), (90, "yes", None), (10, "no", "no"), (90, "no", None))
    assert corrected_rate(found)[0] == pytest.approx(0.25)
    assert corrected_count(found, dict.fromkeys(range(25), 1))[0] == pytest.approx(50 / 25 + 1)


def test_units_that_the_judge_left_out_or_failed_on_count_as_their_sample_does():
    dropped = units(
        (10, "yes", "yes"), (5, "left out", "no"), (5, "left out", "left out"), (10, "left out", None)
    )
    assert corrected_rate(dropped)[0] == pytest.approx(0.5)
    assert corrected_rate(units((3, None, "yes"), (9, None, "no"), (88, None, None)))[0] == pytest.approx(
        0.25
    )
    assert corrected_rate(units((10, "yes", "left out"), (10, "yes", None))) is None


def test_labels_that_all_agree_leave_doubt_which_shrinks_with_their_number():
    def lowest(labels):
        return corrected_rate(units((labels, "yes", "yes"), (2000 - labels, "yes", None)))[1][0]

    assert lowest(10) < 0.75 < lowest(50) < 0.93 < lowest(1000) < 1


def test_certain_units_say_nothing_of_the_judge_and_one_cluster_gives_no_interval():
    certain = [Unit(0, "no", "no", is_certain=True)] * 50
    doubtful = [Unit(0, "no", "yes")] * 10 + [Unit(0, "no")] * 40
    assert corrected_rate(certain + doubtful) == (0.5, None)
