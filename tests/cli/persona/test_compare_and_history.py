import json
import os
from pathlib import Path

import pytest

from tests.support.cli import evalkit, evalkit_json
from tests.support.machine import CHECKOUT
from tests.support.runs import YES, read_lines, write_lines

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Runs of the example that share one history."""
    root = tmp_path_factory.mktemp("runs")
    variants = {
        "careful": [],
        "tidy": ["--persona", CHECKOUT / "personas" / "tidy.md"],
        "silent": ["--review-cmd", "echo '(clean)'"],
        "crashing": ["--review-cmd", "exit 1"],
        "one-pr": ["--prs", "101"],
        "other-judge": ["--review-cmd", "echo '(clean)'", "--judge-cmd", YES],
    }
    cache = root / "cache"
    cache.mkdir()
    (cache / "downloads").symlink_to(f"{os.environ['EVALKIT_CACHE']}/downloads")
    for name, flags in variants.items():
        run = "persona-eval", "--example", "--controls", "none", "--jobs", 4, "--outdir", root / name, *flags
        evalkit(*run, env={"EVALKIT_CACHE": cache}, expect=75 if name == "crashing" else 0)
    return root


@pytest.fixture(autouse=True)
def among_the_runs(runs, own_cache, monkeypatch):
    monkeypatch.chdir(runs)
    monkeypatch.setenv("EVALKIT_CACHE", str(runs / "cache"))


def summary(name):
    return json.loads((Path(name) / "run.json").read_text())["summary"]


def test_the_example_s_two_personas_gain_and_lose_different_comments():
    found = evalkit_json("compare", "tidy", "careful")
    assert found["difference"] == pytest.approx(summary("careful")["recall"] - summary("tidy")["recall"])
    assert found["difference"] == (len(found["gained"]) - len(found["lost"])) / found["substantive"]
    assert any("SQL injection" in change["body"] for change in found["gained"])
    assert any("magic number" in change["body"] for change in found["lost"])


def test_only_a_worse_run_fails_the_gate():
    assert evalkit_json("compare", "silent", "careful", "--fail-if-worse")["verdict"] == "better"
    assert evalkit_json("compare", "careful", "careful", "--fail-if-worse")["verdict"] == "cannot tell"
    assert evalkit_json("compare", "careful", "silent")["verdict"] == "worse"
    assert " is worse than " in evalkit("compare", "careful", "silent", "--fail-if-worse", expect=3).stdout


def test_failed_calls_are_neither_a_loss_nor_a_pass():
    found = evalkit_json("compare", "careful", "crashing", "--fail-if-worse", expect=75)
    assert (found["verdict"], found["lost"]) == ("cannot tell", [])


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("one-pr", "different comments"),
        ("other-judge", "different judges"),
        ("nowhere", "neither a run folder"),
    ],
)
def test_runs_that_cannot_be_paired_are_refused(other, words):
    assert words in evalkit("compare", "careful", other, expect=1).stderr


def test_the_history_counts_persona_versions_and_its_ids_name_runs(tmp_path):
    history = evalkit_json("history", "--repo", "Shelfmark")
    assert len(history["runs"]) == 6
    assert {use["persona_versions"] for use in history["uses"]} == {2}
    assert (summary("careful")["persona_versions"], summary("tidy")["persona_versions"]) == (1, 2)
    careful, tidy = (run["run"] for run in history["runs"][:2])
    assert evalkit_json("compare", tidy[:6], careful) == evalkit_json("compare", "tidy", "careful")
    listed = evalkit("history", "--persona", "tidy", "--out", tmp_path / "h.html").stdout
    assert tidy in listed
    assert listed.startswith("example-reviewer on example-org/shelfmark, PRs 101 ")
    assert tidy in (tmp_path / "h.html").read_text()
    assert evalkit_json("history", "--reviewer", "nobody") == {"runs": [], "uses": []}


def test_exported_pairs_once_labelled_calibrate_the_run_s_judge(tmp_path):
    labels = tmp_path / "labels.jsonl"
    evalkit("pairs", "careful", "--out", labels)
    assert "no labelled pair" in evalkit("calibrate", labels, "--judge-model", "overlap", expect=1).stderr
    pairs = [pair | {"match": True} for pair in read_lines(labels)]
    write_lines(labels, pairs)
    evalkit("pairs", "careful", "--out", labels, expect=1)
    found = evalkit_json("calibrate", labels, "--judge-model", "overlap")
    assert found["sensitivity"] == summary("careful")["matched"] / len(pairs)
