import pytest

from evalkit.bench.ratings.diagnostics import diagnose, judge_warnings
from evalkit.bench.ratings.verdicts import Verdict, verdict_table
from tests.support.verdicts import simulated

ELOS = {f"m{n}": 900 + 50 * n for n in range(6)}


def warnings_about(judges):
    return [notice.text for notice in judge_warnings(judges)]


def judged(judge, winners, a="long", b="short"):
    return [Verdict("t", "q", a, b, winner, judge) for winner in winners.split()]


def test_picks_of_the_first_and_the_longer_answer_leave_out_ties():
    rows = judged("one", "A A B tie") + judged("one", "B", "short", "long") + judged("two", "tie tie")
    found = diagnose(verdict_table(rows), {("long", "q"): 90, ("short", "q"): 5})
    assert found["one"].model_dump(exclude_defaults=True) == {
        "verdicts": 5,
        "first": 0.5,
        "longer": 0.75,
        "tie": 0.2,
        "also_subject": False,
    }
    assert (found["two"].first, found["two"].longer, found["two"].tie) == (None, None, 1)


def test_answers_of_equal_or_unknown_length_say_nothing_about_length():
    table = verdict_table(judged("one", "A A") + judged("one", "A", b="other"))
    assert diagnose(table)["one"].longer is None
    assert diagnose(table, {("long", "q"): 5, ("short", "q"): 5})["one"].longer is None


def test_a_table_that_names_no_judge_has_no_diagnostics():
    assert diagnose(verdict_table(judged("", "A B"))) == {}
    assert list(diagnose(verdict_table(judged("", "A") + judged("one", "B")))) == ["(unnamed)", "one"]


def test_a_judge_that_is_also_a_subject_draws_a_warning():
    table = verdict_table(judged("Long", "A") + judged("alias", "A") + judged("outsider", "A"))
    assert [
        warning.split()[2] for warning in warnings_about(diagnose(table, subjects={"alias": ["short"]}))
    ] == [
        "Long",
        "alias",
    ]


def test_a_position_bias_draws_a_warning_only_once_it_is_beyond_chance():
    assert warnings_about(diagnose(verdict_table(judged("one", "A A A B " * 2)))) == []
    (warning,) = warnings_about(diagnose(verdict_table(judged("one", "A A A B " * 20))))
    assert "picks the first answer 75% of the time" in warning


def panel(seed=0, verdicts=150, **views):
    rows = [
        verdict._replace(judge=judge)
        for n, (judge, elos) in enumerate(views.items())
        for verdict in simulated(elos, verdicts, seed=10 * seed + n)
    ]
    return diagnose(verdict_table(rows))


BACKWARDS = {model: -elo for model, elo in ELOS.items()}


def test_a_judge_that_answers_backwards_is_named_and_the_others_are_not():
    found = panel(one=ELOS, two=ELOS, wrong=BACKWARDS)
    assert [judge.against_rest for judge in found.values()] == [False, False, True]
    assert found["wrong"].agreement < 0.45 < 0.55 < min(found["one"].agreement, found["two"].agreement)
    assert warnings_about(found)[0].startswith("the judge wrong runs against the rest")


def test_of_two_judges_that_contradict_each_other_both_are_named():
    (warning,) = warnings_about(panel(right=ELOS, wrong=BACKWARDS))
    assert "right, wrong" in warning
    assert "Another judge would show which is wrong" in warning


@pytest.mark.parametrize("elos", [ELOS, dict.fromkeys(ELOS, 1000)])
def test_judges_that_see_alike_are_seldom_accused(elos):
    judges = [one for seed in range(100) for one in panel(seed, m1=elos, m4=elos).values()]
    assert sum(one.against_rest or one.favours_own for one in judges) <= 4


def test_a_judge_that_favours_its_own_model_is_named_with_the_size_of_its_favour():
    found = panel(verdicts=400, m1=ELOS | {"m1": 1250}, m4=ELOS, outsider=ELOS)
    assert [judge.favours_own for judge in found.values()] == [True, False, False]
    assert found["m1"].own_favour == pytest.approx(0.38, abs=0.1)
    assert found["outsider"].own_favour is None
    assert "the judge m1 favours its own answers" in warnings_about(found)[0]
