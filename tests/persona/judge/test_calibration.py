import json

import pytest

from evalkit.errors import EvalkitError
from evalkit.persona.judge.calibration import calibrate
from tests.support.cli import evalkit, evalkit_json
from tests.support.machine import shared_data
from tests.support.runs import YES, Run, judge_job, scripted_judge, write_lines

JUDGE = scripted_judge(when="AGREE")


def labels(path, counts):
    """`counts` is {(the label, what the judge will say): pairs}."""
    kinds = [kind for kind, count in counts.items() for _ in range(count)]
    return write_lines(
        path,
        (
            {
                "code": "",
                "real_comment": f"comment {n}",
                "candidate": "AGREE" if said else "no",
                "match": label,
            }
            for n, (label, said) in enumerate(kinds)
        ),
    )


@pytest.fixture
def known(tmp_path):
    counts = {(True, True): 16, (True, False): 4, (False, True): 3, (False, False): 27, (None, True): 2}
    return labels(tmp_path / "labels.jsonl", counts)


def test_the_four_figures_are_those_of_the_confusion_table(known):
    found = calibrate(known, judge_job(JUDGE)).model_dump()
    assert (found["pairs"], found["unlabelled"]) == (50, 2)
    expected = {"agreement": 0.86, "sensitivity": 0.8, "specificity": 0.9, "kappa": (0.86 - 0.524) / 0.476}
    for name, value in expected.items():
        assert found[name] == pytest.approx(value)
        assert found[f"{name}_ci"][0] < value < found[f"{name}_ci"][1]


@pytest.mark.slow
def test_a_calibration_adds_a_corrected_recall_with_a_wider_interval(known, tmp_path):
    stored = tmp_path / "calibration.json"
    assert "Kappa" in evalkit("calibrate", known, "--judge-cmd", JUDGE, "--out", stored).stdout
    run = Run(tmp_path / "run", {pr: ["a", "b", "c", "d"] for pr in range(1, 7)})
    run.review("case $(cat) in *code_?_0*) echo AGREE;; *code_?_1*) echo '(clean)';; *) echo no;; esac")
    summary = run.judge(JUDGE, calibration=stored)
    # A quarter matched. Three quarters were judged, and only those could get a wrong yes.
    assert summary.corrected.recall == pytest.approx((0.25 - 0.1 * 0.75) / 0.7)
    assert summary.corrected.recall_ci[0] < summary.recall_ci[0]
    assert summary.corrected.recall_ci[1] > summary.recall_ci[1]
    with pytest.raises(EvalkitError, match="measures another judge"):
        run.judge(YES, calibration=stored)


@pytest.mark.slow
def test_a_judge_no_better_than_a_coin_corrects_nothing(known, tmp_path):
    stored = tmp_path / "calibration.json"
    assert evalkit_json("calibrate", known, "--judge-cmd", YES, "--out", stored)["kappa"] == 0
    run = Run(tmp_path / "run", {7: ["a"]})
    run.review("echo hm")
    summary = run.judge(YES, calibration=stored)
    assert summary.corrected is None
    assert any("beats a coin" in warning for warning in summary.warnings)


@pytest.mark.slow
def test_failed_calls_are_counted_and_nothing_is_stored(tmp_path):
    few, stored = labels(tmp_path / "few.jsonl", {(True, True): 2}), tmp_path / "calibration.json"
    done = evalkit("calibrate", few, "--judge-cmd", "exit 1", "--out", stored, "--json", expect=75)
    found = json.loads(done.stdout)
    assert (found["pairs"], found["unscored"], found["agreement"], found["kappa"]) == (0, 2, None, None)
    assert not stored.exists()


@pytest.mark.parametrize(("name", "pairs"), [("match-human", 100), ("match-model-labelled", 450)])
def test_overlap_agrees_with_most_of_the_real_labels(name, pairs):
    found = calibrate(shared_data(f"reviews/calibration/{name}.jsonl"), judge_job("overlap")).model_dump()
    assert found["pairs"] == pairs
    assert found["agreement"] > 0.7
    assert found["kappa_ci"][0] > 0


def test_copies_of_a_comment_that_differ_in_spaces_are_one_unit(tmp_path):
    comments = "Close the file.", " Close\u00a0the file. "
    lines = ({"real_comment": comment, "candidate": "Close the file.", "match": True} for comment in comments)
    found = calibrate(write_lines(tmp_path / "labels.jsonl", lines), judge_job("overlap")).model_dump()
    assert (found["agreement"], found["agreement_ci"]) == (1, None)
