import pytest

from tests.support.cli import evalkit, evalkit_json
from tests.support.histories import BUGGY, FIXED, History, lines_in


@pytest.fixture
def repo(tmp_path):
    repo = History(tmp_path / "widgets")
    culprit = repo.add("Add a mean", {"stats.py": BUGGY})
    repo.add(f"::error::\x1b[2J The mean is one off\n\nFixes: {culprit}", {"stats.py": FIXED})
    repo.add("Fix the page", {"README.md": "Mean\n"})
    return repo


def test_the_counts_come_as_json_and_the_file_is_a_dataset(repo):
    printed = evalkit_json("dataset", "mine", ".", "--out", "../bugs.jsonl", cwd=repo.path)
    assert [printed[key] for key in ("commits", "bugs", "twins")] == [4, 1, 1]
    assert printed["by_evidence"] == {"named": 1, "revert": 0, "blame": 0}
    assert printed["dropped"] == {"blame_no_product_code": 1}
    assert evalkit_json("dataset", "show", "../bugs.jsonl", cwd=repo.path)["prs"] == 1


def test_the_summary_gives_each_reason_and_nothing_that_a_terminal_obeys(repo, tmp_path):
    repo.git("remote", "add", "origin", "host:\x1b[2J##[error]/api")
    done = evalkit("dataset", "mine", repo.path, "--out", tmp_path / "bugs.jsonl", "-v")
    assert "Added 1 bug in 1 change" in done.stdout
    assert "the fix changes no product code" in done.stdout
    assert not [text for text in ("\x1b", "::error", "##[") if text in done.stdout + done.stderr]


@pytest.mark.parametrize("flags", [("--since", "May"), ("--evidence", "guess"), ("--last", "0")])
def test_a_wrong_value_is_a_usage_error(repo, tmp_path, flags):
    done = evalkit("dataset", "mine", repo.path, "--out", tmp_path / "bugs.jsonl", *flags, expect=2)
    assert flags[0] in done.stderr


def test_triage_is_stored_but_overlap_leaves_blame_s_candidates_to_a_model(repo, tmp_path):
    repo.add("Add more", {"more.py": BUGGY})
    repo.add("Fix more", {"more.py": FIXED})
    out = tmp_path / "bugs.jsonl"
    printed = evalkit_json("dataset", "mine", repo.path, "--out", out, "--judge-model", "overlap")
    assert printed["triaged"] == 1
    assert [line["comments"][0].get("substantive") for line in lines_in(out)] == [True, None]
