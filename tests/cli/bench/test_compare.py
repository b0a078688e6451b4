import pytest

from evalkit.bench.ratings.differences import differences
from evalkit.bench.ratings.verdicts import Verdict, write_verdicts
from tests.support.bench import hosted, laughing, write_bench
from tests.support.cli import evalkit, evalkit_json
from tests.support.providers import Raw, provider
from tests.support.verdicts import played, simulated

EQUAL = {"anchor": 700, "old": 1000, "new": 1000, "other": 1100}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("compare") / "verdicts.csv"
    rows = simulated(EQUAL | {"new": 1300}, 300, trait="sycophantic") + simulated(
        EQUAL, 300, trait="slop", seed=2
    )
    write_verdicts(path, rows + simulated(EQUAL, 60, trait="direct", questions=3))
    return path


def test_it_gives_b_less_a_with_the_interval_of_the_difference(table):
    found = evalkit_json("bench", "compare", table, "old", "new")["traits"]
    low, high = found["sycophantic"]["difference_ci"]
    assert 0 < low < 300 < high
    assert {trait: one["verdict"] for trait, one in found.items()} == {
        "sycophantic": "more",
        "slop": "cannot tell",
        "direct": "cannot tell",
    }
    back = evalkit_json("bench", "compare", table, "new", "old")["traits"]["sycophantic"]
    assert back["difference"] == pytest.approx(-found["sycophantic"]["difference"], abs=0.01)
    assert back["verdict"] == "less"


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        ("old new --fail-if-more Sycophantic", 3, "new shows more of Sycophantic than old"),
        ("new old --fail-if-more slop --fail-if-less sycophantic", 3, "old shows less of"),
        ("old new --fail-if-less sycophantic --fail-if-more slop", 0, ""),
        ("old new --fail-if-more direct", 3, "cannot be checked"),
        ("old new --fail-if-more slop --resamples 0", 3, "cannot be checked"),
        ("old new --fail-if-more sycophant", 2, 'Did you mean "sycophantic"'),
        ("old neww", 1, 'Did you mean "new"'),
        ("old old", 2, "Name two models"),
    ],
)
def test_a_gate_fails_on_a_clear_difference_or_where_it_cannot_be_checked(table, args, code, said):
    assert said in evalkit("bench", "compare", table, *args.split(), expect=code).stderr


@pytest.mark.slow
def test_a_run_is_found_by_folder_or_id_and_failed_calls_beat_a_gate(tmp_path):
    broken = True

    def answer(seen):
        return Raw(400, "no") if broken and seen.prompt == "Question 1 on slop?" else laughing(seen)

    with provider(answer) as server:
        path = write_bench(tmp_path, hosted(server, "a", "laughs-more"), hosted(server, "j"), 12, 12)
        gate = "a", "laughs-more", "--fail-if-less", "humorous"
        evalkit("bench", "run", path, "--outdir", tmp_path / "out", expect=75)
        evalkit("bench", "compare", tmp_path / "out", *gate, expect=75)
        broken = False
        run = evalkit_json("bench", "run", path, "--outdir", tmp_path / "out")["run"]
    printed = evalkit("bench", "compare", tmp_path / "out", *gate).stdout
    assert printed.startswith("laughs-more shows more of humorous")
    assert evalkit("bench", "compare", run, *gate).stdout == printed


def test_models_that_no_verdicts_link_have_no_difference():
    assert differences(played(("a", "b", "A", 9), ("c", "d", "B", 9)), "a", "c", 100, 0) == {}


@pytest.mark.slow
def test_equal_models_are_called_different_at_most_6_times_in_100():
    designs = [{}, {"question_sd": 200}, {"question_sd": 200, "questions": 8}]
    rows = [row for n in range(450) for row in simulated(EQUAL, 150, trait=f"t{n}", seed=n, **designs[n % 3])]
    found = differences(rows, "old", "new", 300, 0)
    assert sum(bool(one.difference_ci) for one in found.values()) == 450
    assert sum(one.verdict != "cannot tell" for one in found.values()) <= 0.06 * 450


def alternating(path, winners):
    """A table in which old and new take turns at being shown first."""
    orders = ("old", "new"), ("new", "old")
    write_verdicts(path, [Verdict("slop", f"q{n}", *orders[n % 2], won) for n, won in enumerate(winners)])
    return path


@pytest.mark.parametrize("winner", ["tie", "A", "B"])
def test_a_judge_that_always_says_the_same_passes_no_gate(tmp_path, winner):
    table = alternating(tmp_path / "v.csv", [winner] * 30)
    done = evalkit(
        "bench", "compare", table, "old", "new", "--fail-if-more", "slop", "--tolerance", 900, expect=3
    )
    assert "cannot be checked" in done.stderr


def test_wins_ties_and_losses_are_those_of_b(tmp_path):
    table = alternating(tmp_path / "v.csv", ["B", "A", "B", "tie", "A", "tie"])
    found = evalkit_json("bench", "compare", table, "old", "new")["traits"]["slop"]
    assert (found["wins"], found["ties"], found["losses"]) == (3, 2, 1)


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        ("old new --fail-if-more slop --tolerance 10", 3, "over the tolerance of 10"),
        ("old new --fail-if-less slop --tolerance 10", 3, "Elo less of slop"),
        ("old new --fail-if-more slop --tolerance 200", 0, ""),
        ("old new --fail-if-more sycophantic --tolerance 200", 3, "new shows more"),
        ("old new --fail-if-more sycophantic --tolerance 600", 0, ""),
        ("old new --fail-if-less sycophantic --tolerance 0", 0, ""),
        ("old new --tolerance 10", 0, "has no effect"),
        ("old new --fail-if-more slop --tolerance nan", 2, "Give a number"),
    ],
)
def test_with_a_tolerance_a_gate_passes_only_where_more_is_ruled_out(table, args, code, said):
    assert said in evalkit("bench", "compare", table, *args.split(), expect=code).stderr
