"""`--example-bugs`: its file is what mining gives, and its figures are earned."""

import json
from collections import Counter

import pytest

from evalkit import api
from evalkit.persona.example import BUGS
from evalkit.store.answer_files import fixed_places, recognised
from tests.support.cli import evalkit, evalkit_json
from tests.support.example_history import mine_example
from tests.support.providers import provider
from tests.support.runs import read_lines
from tests.support.whole import same_bug

LINES = read_lines(BUGS)


@pytest.fixture
def example(tmp_path):
    return "persona-eval", "--example-bugs", "--outdir", tmp_path / "run"


@pytest.mark.slow
def test_the_bundled_file_is_what_mining_makes_of_the_example_s_history(tmp_path):
    assert read_lines(mine_example(tmp_path)) == LINES, "run: python -m tests.support.example_history"


def test_the_example_has_every_kind_of_bug():
    bugs = [bug for line in LINES for bug in line["comments"]]
    evidence = Counter(bug["evidence"] for bug in bugs)
    assert min(evidence[kind] for kind in ("named", "revert", "blame")) >= 3
    assert len(bugs) / 2 < sum(bool(bug.get("repaired")) for bug in bugs) < len(bugs)
    assert sum("path" not in bug for bug in bugs) >= 2
    assert all(name.startswith("example-") for line in LINES for name in (line["author"], *line["people"]))


def test_the_guard_knows_the_bundled_file_by_its_place_and_by_its_content(tmp_path):
    assert any(BUGS.is_relative_to(place) for place in fixed_places())
    (copy := tmp_path / "notes").write_bytes(BUGS.read_bytes())
    assert recognised(copy) == "a dataset, which holds the truth"


@pytest.mark.slow
def test_the_example_s_reviewer_finds_some_bugs_and_none_on_their_twins(example, tmp_path):
    summary = evalkit_json(*example, env={"REPO": "acme/api", "REVIEWER": "alice", "PRS": "12"})
    assert (summary["task"], summary["matched"], summary["substantive"]) == ("pr", 11, 18)
    assert (summary["controls"]["twins"], summary["controls"]["twin_recall"]) == (14, 0)
    assert (summary["credible"], summary["isolation"], summary["warnings"]) == (True, "sandboxed", [])

    # The twins' zero is the reviewer's silence, and not the judge's failure to match.
    scores = json.loads((tmp_path / "run" / "run.json").read_text(encoding="utf-8"))["scores"]
    found = [score for score in scores if score["match"] and score["bug"]["twin"]]
    assert len(found) == 9
    for score in found:
        assert score["review"] not in [finding["body"] for finding in score["bug"]["twin"]["findings"]]


@pytest.mark.slow
def test_a_reviewer_that_says_the_same_of_every_change_fails_on_the_twins(example):
    remarks = "This request has no timeout.", "SQL injection: bind a parameter.", "The file handle leaks."
    findings = json.dumps({"findings": [{"body": remark} for remark in remarks]})
    summary = evalkit_json(*example, "--review-cmd", f"echo '{findings}'")
    assert summary["controls"]["twin_recall"] >= summary["recall"] > 0
    assert summary["credible"] is False


@pytest.mark.slow
def test_a_judge_model_confirms_the_bugs_that_rest_on_blame(example):
    with provider(same_bug) as judge:
        named = "--judge-model", judge.spec("openai"), "--no-check-judge"
        assert evalkit_json(*example, *named, "--controls", "none", "--no-grade")["substantive"] == 22


@pytest.mark.slow
def test_the_api_runs_the_example_on_chosen_changes(tmp_path):
    changes = [line["change"][:7] for line in LINES[:2]]
    result = api.persona_eval(example_bugs=True, prs=changes, outdir=tmp_path)
    assert (result.matched, result.substantive) == (1, 2)


@pytest.mark.slow
def test_the_example_s_reviewer_and_judge_serve_a_corrected_copy(example, tmp_path):
    line = next(line for line in LINES if "failing silently" in line["comments"][0]["body"])
    confirmed = line | {"comments": [line["comments"][0] | {"substantive": True}]}
    (dataset := tmp_path / "bugs.jsonl").write_text(json.dumps(confirmed), encoding="utf-8")
    summary = evalkit_json(*example, "--dataset", dataset)
    assert (summary["task"], summary["substantive"]) == ("pr", 1)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [("--example", "--example and --example-bugs each say"), ("--tree", "the example has no repository")],
)
def test_a_flag_that_the_example_cannot_take_is_refused(example, flag, cause):
    assert cause in evalkit(*example, flag, expect=2).stderr
