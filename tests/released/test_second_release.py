"""What 994453c stored opens whole, and its runs resume without a call to their reviewers."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from evalkit import api
from evalkit.persona.review.whole.prompt import read_prompt
from evalkit.settings import flag
from evalkit.store import home
from tests.support.cli import evalkit, evalkit_json
from tests.support.released import FROZEN, changed

RELEASE = FROZEN / "994453c"
PRINTED = json.loads((RELEASE / "printed.json").read_text())
RESUMABLE = "hunks", "whole", "posted", "github-hunks", "github-whole", "hunks-study", "whole-study"
WORDING = "warnings", "notes"
GONE = ("first_fingerprint",)  # it was never documented


@pytest.fixture(autouse=True)
def frozen(tmp_path, monkeypatch):
    shutil.copytree(RELEASE, tmp_path, symlinks=True, dirs_exist_ok=True)
    shutil.copytree(RELEASE / "cache", home.cache_home(), dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def figures(result):
    keys = "recall", "recall_upper", "precision", "catchable_recall", "per_pr"
    cells = sorted(result.get("cells", [result]), key=lambda cell: str(cell.get("persona")))
    return [{key: cell.get(key) for key in keys} for cell in cells]


def run_again(name, *flags):
    return evalkit_json(*shlex.split(PRINTED[name]["command"]), *flags, expect=PRINTED[name]["exit_code"])


def as_released(name):
    """Take the changelog's steps to the release's calls, and return the flags for them.

    The transplant is a new control that needs new verdicts, so the controls are left out too.
    """
    settings = {"controls": "none"}
    if "whole" in name:
        plain = "A hunk's header gives the number of its first line in the new version, after the +."
        Path("plain.md").write_text(read_prompt(None).template.replace("$line_numbers", plain))
        settings["review_prompt"] = "plain.md"
    no_grade = "hunks" not in name
    if (study := Path(f"{name}.toml")).exists():
        lines = [f'{key} = "{value}"' for key, value in settings.items()] + ["grade = false"] * no_grade
        study.write_text("\n".join([*lines, study.read_text()]))
        return []
    return [word for key, value in settings.items() for word in (flag(key), value)] + [
        "--no-grade"
    ] * no_grade


@pytest.mark.parametrize("name", [*RESUMABLE, "agent"])
def test_a_stored_run_opens_with_all_that_it_printed(name):
    loaded = api.load_run(name)
    assert changed(PRINTED[name]["json"], loaded.model_dump(mode="json"), apart_from=GONE) == []


@pytest.mark.parametrize("name", [*RESUMABLE, "agent"])
@pytest.mark.slow
def test_a_stored_run_gives_a_page(name, tmp_path):
    evalkit("report", name)
    assert "acme/widgets" in (tmp_path / name / "report.html").read_text()


@pytest.mark.parametrize("name", RESUMABLE)
@pytest.mark.slow
def test_a_run_resumes_to_the_same_figures_without_a_call(name):
    if "whole" not in name:  # a model's prompt for a whole diff has changed
        assert run_again(name, "--dry-run")["review"]["calls"] == 0
    now = run_again(name, *as_released(name))
    assert now["calls"]["made"] == 0
    assert figures(now) == figures(PRINTED[name]["json"])


@pytest.mark.parametrize("name", ["calibrate", "built-shown", "compare-hunks", "compare-whole", "history"])
@pytest.mark.slow
def test_a_command_that_reads_stored_files_prints_the_same(name):
    assert changed(PRINTED[name]["json"], run_again(name), apart_from=WORDING) == []


@pytest.mark.parametrize("name", ["hunks", "whole"])
@pytest.mark.slow
def test_a_baseline_is_compared_with_a_run_of_today(name):
    run_again(name, *as_released(name))
    comparison = evalkit_json("compare", f"{name}.baseline.json", name)
    assert (comparison["difference"], comparison["substantive"]) == (0, 8)
    assert set(comparison["changed"]) - {"review_prompt"} == {"controls"}


@pytest.mark.slow
def test_an_agent_s_run_is_judged_again_with_its_tree_and_exchanges(tmp_path):
    judge = "--judge-model", "openai:judge@http://127.0.0.1:9/v1"
    prices = "--judge-option", "price_in=1", "--judge-option", "price_out=2"
    now, released = (
        evalkit_json("judge", "agent", *as_released("agent"), *judge, *prices),
        PRINTED["agent"]["json"],
    )
    for key in ("recall", "precision", "tree", "gateway", "isolation"):
        assert now[key] == released[key]
    assert "What is wrong with the helper?" in (tmp_path / "agent" / "report.html").read_text()


@pytest.mark.slow
def test_a_built_dataset_keeps_its_triage():
    shown = evalkit_json("dataset", "show", "built.jsonl")
    assert (shown["comments"], shown["triaged"], shown["substantive"]) == (7, 7, 6)
