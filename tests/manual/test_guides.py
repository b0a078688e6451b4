"""Every command of the tutorial and the guides runs, and prints what the page shows."""

import shutil

import pytest
import yaml

from tests.support.datasets import write_dataset
from tests.support.manual import DOCS, absent_lines, blocks, reader
from tests.support.whole import pull
from tests.support.work_trees import WorkTree, on_a_branch

AGENT = DOCS / "guides" / "an-agent.md"
PAGES = [DOCS / "tutorial.md", *sorted(set((DOCS / "guides").glob("*.md")) - {AGENT})]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_reader_gets_what_the_page_shows(page, tmp_path):
    steps = blocks(page)
    assert {"sh", "text"} <= {step.language for step in steps}
    with reader(tmp_path) as user:
        if page.stem == "which-reviewer":
            user.run(next(one.text for one in blocks(PAGES[0]) if "persona extract" in one.text))
        user.follow(steps)


def test_each_block_of_the_agents_guide_is_one_that_the_real_agents_tests_run():
    assert [block.mark for block in blocks(AGENT)] == ["tool", "install", "script", "run", "linter"]


def test_shown_output_must_be_there_and_in_order():
    assert absent_lines("Recall  47% … PRs\nRun", "Recall 47%, over\n6 PRs\nRun 1") == []
    assert absent_lines("Run\nRecall 47%\nRecall 48%", "Recall 47%\nRun") == ["Recall 47%", "Recall 48%"]


@pytest.mark.slow
def test_the_workflow_fails_a_persona_that_got_worse_and_says_why(tmp_path):
    (workflow,) = (
        one.text for one in blocks(DOCS / "guides" / "did-it-get-worse.md") if one.language == "yaml"
    )
    script = yaml.safe_load(workflow)["jobs"]["gate"]["steps"][-1]["run"]
    with reader(tmp_path) as user:
        user.env.update(FLAGS="--example", GITHUB_STEP_SUMMARY="summary.md")
        user.run("evalkit persona-eval $FLAGS && evalkit baseline eval-run --out baseline.json")
        shutil.copy(tmp_path / "personas" / "careful.md", tmp_path / "alice.md")
        user.run(script)
        (tmp_path / "alice.md").write_text("You approve of everything.\n")
        user.run(script, expect=3)
    assert " is worse than " in (tmp_path / "summary.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_workflow_annotates_a_pull_request_on_a_machine_that_has_only_the_baseline(tmp_path):
    (workflow,) = (
        one.text for one in blocks(DOCS / "guides" / "review-a-change.md") if one.language == "yaml"
    )
    script = yaml.safe_load(workflow)["jobs"]["review"]["steps"][-1]["run"]
    origin = on_a_branch(tmp_path, {"alice.md": "You look for flaws.\n"})
    write_dataset(tmp_path, pull())
    with reader(tmp_path) as user:
        user.run(
            "evalkit persona-eval --dataset team.jsonl --task pr --persona widgets/alice.md "
            "--review-model openai:reviewer --judge-model overlap && "
            "evalkit baseline eval-run --out widgets/baseline.json"
        )
        origin.commit({"src/b.py": "flaw_7()\n"})
        origin.git("clone", "--quiet", ".", tmp_path / "checkout")
        WorkTree(tmp_path / "checkout").git("checkout", "--quiet", "--detach")
        variables = {"GITHUB_BASE_REF": "main", "EVALKIT_CACHE": str(tmp_path / "another cache")}
        printed = user._replace(folder=tmp_path / "checkout", env=user.env | variables).run(script)
    assert "::warning file=src/b.py,line=1,endLine=1,title=evalkit::This is bug7.\n::notice " in printed
    assert "Measured in run" in printed
