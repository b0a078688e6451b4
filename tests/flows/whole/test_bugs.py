"""Whole runs on datasets of shipped bugs."""

import json
import re
import shlex
import sys

import pytest

from evalkit import api
from tests.support import whole
from tests.support.bugs import bug, change, commit_id, judging, reviewing
from tests.support.cli import evalkit, evalkit_json
from tests.support.datasets import write_dataset
from tests.support.providers import provider
from tests.support.repos import Repo
from tests.support.sandboxes import needs
from tests.support.studies import write_study

pytestmark = pytest.mark.slow
CHANGES = [change(number) for number in range(1, 13)]


@pytest.fixture
def team(tmp_path):
    with whole.team(tmp_path, judging) as made, provider(reviewing) as made.model:
        yield made


def run(team, model, *lines, **flags):
    usual = {
        "task": None,
        "controls": "basic",
        "outdir": model,
        "review_model": team.model.spec("openai", model),
    }
    return team.run(*(lines or CHANGES), **usual | flags)


def test_a_reviewer_that_reads_the_code_is_credible_and_one_that_remembers_is_not(team):
    honest = run(team, "honest", min_recall=0.9)
    assert (honest.task, honest.recall, honest.credible, honest.exit_code) == ("pr", 1, True, 0)
    assert (honest.controls.twins, honest.controls.twin_recall, honest.findings) == (12, 0, 12)
    assert (honest.by_origin.bug.matched, honest.by_origin.comment.recall) == (12, None)
    recalling = run(team, "recalling", min_recall=0.9)
    assert (recalling.recall, recalling.controls.twin_recall, recalling.exit_code) == (1, 1, 3)
    assert "the twins (100% of 12" in recalling.warnings[0]


def test_the_reviewer_sees_no_fix_and_a_twin_differs_only_in_its_code_while_the_judge_sees_the_fix(team):
    run(team, "honest")
    prompts = [seen.prompt for seen in team.model.seen]
    assert not any(re.search("Mend|[0-9a-f]{7}", prompt) for prompt in prompts)
    culprits = [prompt for prompt in prompts if "flaw_" in prompt]
    assert not any("fine_" in prompt for prompt in culprits)
    twin_is_first = [
        prompts.index(prompt.replace("flaw_", "fine_")) < prompts.index(prompt) for prompt in culprits
    ]
    assert (len(prompts), set(twin_is_first)) == (24, {True, False})
    asked = next(prompt for prompt in team.matches if "bug3" in whole.fenced(prompt, "COMMENT"))
    assert "+fine_3()" in whole.fenced(asked, "FIX")


def test_twins_are_sampled_and_a_failed_one_is_no_clean_review(team):
    lines = [change(number) for number in range(1, 44)]
    counts = [
        run(team, "honest", *lines, controls=level).controls.twins for level in ("none", "basic", "full")
    ]
    assert counts == [0, 40, 43]
    failing = team.run(*CHANGES[:2], controls="basic", broker_cmd="grep -q flaw_ && echo [] || exit 9")
    assert (failing.exit_code, failing.unscored, failing.failed_calls, failing.controls.twins) == (
        75,
        0,
        2,
        0,
    )


def test_triage_decides_which_bugs_count_unless_the_file_says_so(team):
    lines = [
        change(1, evidence="blame"),
        change(2, body="Tidy bug2."),
        change(3, body="Tidy bug3.", substantive=True),
        change(4, substantive=False),
        change(5, evidence="blame", substantive=True),
    ]
    assert [score.substantive for score in run(team, "honest", *lines).scores] == [
        True,
        False,
        True,
        False,
        True,
    ]
    unconfirmed = run(team, "honest", *lines, judge_model="overlap")
    assert [score.substantive for score in unconfirmed.scores] == [False, True, True, False, True]
    assert "blame_unconfirmed" in [notice.code for notice in unconfirmed.notices]


def test_bugs_and_comments_are_reported_and_compared_apart(team):
    commented = [whole.pull(number, [whole.comment(100 + number)]) for number in range(1, 13)]
    hits = [whole.finding(100 + number, number=number) for number in range(1, 13)]
    found = [whole.finding(n, number=None, change=commit_id(n)[:8]) for n in range(1, 13)]
    before = team.run(*CHANGES, *commented, findings=found + hits[:1], outdir="before")
    team.run(*CHANGES, *commented, findings=found[:1] + hits, outdir="after")
    assert (before.by_origin.bug.recall, before.by_origin.comment.matched, before.matched) == (1, 1, 13)
    evalkit("baseline", team.folder / "before", "--out", baseline := team.folder / "baseline.json")
    assert "Mend" not in baseline.read_text()
    compared = evalkit_json("compare", baseline, team.folder / "after", "--fail-if-worse", expect=3)
    verdicts = {origin: moved["verdict"] for origin, moved in compared["by_origin"].items()}
    assert (compared["verdict"], verdicts) == ("cannot tell", {"bug": "worse", "comment": "better"})


def test_the_hunk_task_scores_the_bugs_that_have_a_place(team):
    result = team.run(change(1), change(2, path=None, line=None), task="hunk", broker_cmd="echo It is bug1.")
    assert (result.by_origin.bug.matched, result.substantive) == (1, 1)
    assert any("no path" in warning for warning in result.warnings)


def test_a_dry_run_counts_the_twins_and_exported_pairs_keep_the_fix(team):
    assert run(team, "honest", dry_run=True).review.calls == 24
    run(team, "honest", change(1), controls="none")
    [asked], labels = team.matches, team.folder / "labels.jsonl"
    labels.write_text(
        json.dumps(json.loads(evalkit("pairs", team.folder / "honest").stdout) | {"match": True})
    )
    evalkit("calibrate", labels, "--judge-model", team.judge.spec("openai"), "--fresh")
    assert team.matches == [asked, asked]


def test_a_study_ranks_reviewers_by_the_bugs_that_they_find(team):
    models = {name: {"model": team.model.spec("openai", name)} for name in ("recalling", "half", "honest")}
    judges = {"judge": {"model": team.judge.spec("openai")}}
    study = write_study(team.folder, {}, models, judges, CHANGES, check_judge=False)
    cells = api.study(study, outdir=team.folder / "study").cells
    assert [(cell.model, cell.recall, cell.credible) for cell in cells] == [
        ("honest", 1, True),
        ("half", 0.5, True),
        ("recalling", 1, False),
    ]


def test_a_persona_is_improved_on_bugs_and_cannot_then_be_tested_on_those_it_learnt_from(team, monkeypatch):
    monkeypatch.chdir(team.folder)
    (team.folder / "me.md").write_text("---\nsource_prs: []\n---\nBe kind.\n")
    dataset = write_dataset(team.folder, *(change(number) for number in range(1, 19)))
    with (
        provider(lambda seen: reviewing(seen) if "Read every call" in seen.prompt else "[]") as model,
        provider(
            lambda seen: "Read every call." if "A later fix said: Mend" in seen.prompt else "No."
        ) as writer,
    ):
        flags = "--dataset", dataset, "--review-model", model.spec("openai"), "--no-check-judge"
        flags += "--judge-model", team.judge.spec("openai")
        improving = (
            "--persona",
            "me.md",
            "--out",
            "new.md",
            "--model",
            writer.spec("openai"),
            "--budget",
            "200",
        )
        evalkit("persona", "improve", *flags, *improving)
        assert "Read every call." in (team.folder / "new.md").read_text()
        evalkit("persona-eval", *flags, "--persona", "new.md", expect=70)


def test_an_agent_gets_the_culprits_tree_and_a_twins_differs_only_in_the_repair(team):
    needs("bwrap")
    repo = Repo(team.folder / "clone")
    repo.commit({"src/m1.py": "import acme\n", "README": "Of acme.\n"})
    culprit = repo.commit({"src/m1.py": "import acme\nflaw_1()\n"})
    repo.commit({"src/m1.py": "import acme\nfine_1()\n", "LATER": "Mended.\n"})

    def repaired(first):
        return [{"filename": "src/m1.py", "patch": f"@@ -1 +1,2 @@\n {first}\n+fine_1()"}]

    bugs = [bug(1, repaired=repaired(first)) for first in ("import acme", "does not fit the tree")]
    line = repo.pull(None, bugs, culprit) | {"change": culprit}
    listing = (
        "import json, pathlib; paths = sorted(pathlib.Path('repo').rglob('*')); "
        "seen = [(str(p), p.stat().st_mode, p.is_file() and p.read_text()) for p in paths]; "
        "print(json.dumps([{'body': repr(seen)}]))"
    )
    command = shlex.join([sys.executable, "-c", listing])
    result = team.run(line, review_cmd=command, tree=True, clone=repo.path, controls="basic", sandbox="bwrap")
    seen, unfit = result.scores
    assert "flaw_1" in seen.review
    assert "LATER" not in seen.review
    assert (seen.bug.twin.review, unfit.bug.twin) == (seen.review.replace("flaw_1", "fine_1"), None)
    assert "import acme" not in (team.folder / "run" / "scores" / f"widgets-{culprit[:12]}.jsonl").read_text()
