import numpy as np
import pytest

from benchmarks.bench_defaults import Design, excluding_anchor
from evalkit.bench.ratings.blind_verdicts import why_blind
from evalkit.bench.ratings.conclusion import conclude
from evalkit.bench.ratings.differences import differences, pair_differences, pairs_to_show
from evalkit.bench.ratings.power import detectable_difference
from evalkit.bench.ratings.verdicts import Verdict, verdict_table
from evalkit.stats.contrasts import sign_flip_chance
from tests.support.verdicts import simulated


def record(trait, wins, losses, repeats=1):
    """The model b against the anchor a, with one result on each question."""
    results = enumerate(["B"] * wins + ["A"] * losses)
    return [Verdict(trait, f"q{n}", "a", "b", winner) for n, winner in results for _ in range(repeats)]


def concluded(rows):
    table = verdict_table(rows)
    return conclude(table, "a", pair_differences(table, "a", [("a", "b")], 200, 0))


def test_a_gap_that_is_clear_alone_is_not_claimed_among_30_traits():
    others = [row for n in range(28) for row in record(f"t{n}", 15, 15)]
    assert [gap.trait for gap in concluded(record("fair", 23, 7)).gaps] == ["fair"]
    found = concluded(record("fair", 23, 7) + record("strong", 3, 27) + others)
    assert ([gap.trait for gap in found.gaps], found.tests, found.unconfirmed) == (["strong"], 30, 1)


def test_judging_the_same_answers_again_makes_no_gap_clearer():
    others = [row for n in range(5) for row in record(f"t{n}", 4, 3)]
    assert concluded(record("lucky", 7, 0, repeats=20) + others).gaps == ()


@pytest.mark.parametrize(
    ("terms", "chance"),
    [
        ([1] * 6, 2 / 64),
        ([1] * 9 + [-1], 22 / 1024),
        ([3, 1, 1, 0], 2 / 8),
        ([0, 0], 1),
        ([1] * 60 + [-1] * 40, 0.0455),
    ],
)
def test_the_chance_of_a_sum_under_random_signs(terms, chance):
    assert sign_flip_chance(np.array(terms, dtype=float)) == pytest.approx(chance, abs=1e-4)


def test_a_run_s_differences_are_those_of_bench_compare():
    rows = simulated({"a": 1000, "b": 1100, "c": 1300}, 150)
    found = pair_differences(verdict_table(rows), "a", pairs_to_show(["a", "b", "c"], "a"), 200, 0)
    assert [pair.traits for pair in found] == [differences(rows, a, b, 200, 0) for a, b in ("ab", "ac", "bc")]


@pytest.mark.parametrize(
    ("judges", "checked", "reason"),
    [
        ({"j": "T" * 30}, "", "30 of 30 verdicts are ties"),
        ({"j": "T" * 27 + "ABA"}, "", "27 of 30 verdicts are ties"),
        ({"j": "A" * 6}, "", "6 of 6 picks went to the answer that was shown first"),
        ({"j": "B" * 26 + "AAAA"}, "", "26 of 30 picks went to the answer that was shown second"),
        ({"j": "A" * 15, "k": "B" * 15}, "", "under the judge j"),
        ({"j": "AB" * 10, "k": "T" * 20}, "j", "under the judge k"),
        ({"j": "T" * 30}, "j", None),
        ({"j": "A" * 30}, "j", None),
        ({"j": "AAB" * 10}, "", None),
        ({"j": "T" * 20 + "AB" * 5}, "", None),
        ({"j": "AB" * 50, "k": "A" * 6}, "", None),
    ],
)
def test_verdicts_show_nothing_if_an_unchecked_judge_ties_or_keeps_to_one_side(judges, checked, reason):
    rows = [
        Verdict("t", f"q{n}", "a", "b", winner.replace("T", "tie"), judge)
        for judge, winners in judges.items()
        for n, winner in enumerate(winners)
    ]
    found = why_blind(rows, list(checked))
    assert reason in found if reason else found is None


def test_questions_add_power_and_a_second_judge_of_the_same_answers_adds_none():
    def detectable(judges, questions):
        return detectable_difference([pair[:3] for pair in Design(2, judges, questions).pairs()], "m0")

    assert [detectable(1, questions) for questions in (5, 30, 120)] == [None, 210, 100]
    assert detectable(2, 30) == 210


@pytest.mark.slow
def test_ten_equal_models_seldom_differ_by_default_and_often_if_verdicts_are_resampled():
    design = Design(10, 2, 30)
    assert excluding_anchor(design, None, 270) <= 0.06 < 0.1 < excluding_anchor(design, "verdicts", 270)
