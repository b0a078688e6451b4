from evalkit.bench.ratings.diagnostics import diagnose, judge_warnings
from evalkit.bench.ratings.verdicts import Verdict, verdict_table


def judged(judge, winners, a="long", b="short"):
    return [Verdict("t", "q", a, b, winner, judge) for winner in winners.split()]


def test_picks_of_the_first_and_the_longer_answer_leave_out_ties():
    rows = judged("one", "A A B tie") + judged("one", "B", "short", "long") + judged("two", "tie tie")
    found = diagnose(verdict_table(rows), {("long", "q"): 90, ("short", "q"): 5})
    assert found["one"].model_dump() == {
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
    assert [warning.split()[2] for warning in judge_warnings(diagnose(table, subjects={"alias"}))] == [
        "Long",
        "alias",
    ]


def test_a_position_bias_draws_a_warning_only_once_it_is_beyond_chance():
    assert judge_warnings(diagnose(verdict_table(judged("one", "A A A B " * 2)))) == []
    (warning,) = judge_warnings(diagnose(verdict_table(judged("one", "A A A B " * 20))))
    assert "picks the first answer 75% of the time" in warning
