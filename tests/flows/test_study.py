import csv
import json
import re
import shutil
import signal
import subprocess

import pytest

from evalkit import api
from tests.support import whole
from tests.support.browser import chromium, find_chromium, visiting
from tests.support.cli import EVALKIT, evalkit, evalkit_json
from tests.support.machine import missing, shared_data
from tests.support.providers import provider
from tests.support.sandboxes import eventually, needs
from tests.support.studies import SCRIPT, flawed_pull, reviewer, write_study

pytestmark = pytest.mark.slow

PERSONAS = {"alice": "Look for bug0 and bug2.", "all": "Look for bug0, bug1, bug2 and bug3."}
PLAIN = {"plain": {"cmd": reviewer()}}
FREE = {"price_in": 0, "price_out": 0}
TWO_PULLS = [flawed_pull(1), flawed_pull(2)]  # for a test that needs no interval
ONE_COMMENT = [flawed_pull(1, [0])]


@pytest.fixture
def judge():
    with provider(whole.same_bug) as made:
        yield made


@pytest.fixture
def run(tmp_path, judge):
    needs("bwrap")

    def study(personas=PERSONAS, models=PLAIN, judges=None, flags=None, **more):
        judges = judges or {"one": {"model": judge.spec("openai"), **FREE}}
        path = write_study(tmp_path / "in", personas, models, judges, **more)
        return api.study(path, outdir=tmp_path / "out", check_judge=False, jobs=2, **flags or {})

    return study


def by_name(result):
    return {(cell.persona, cell.model): cell for cell in result.cells}


def hosted(seen):
    """As the keyword reviewer."""
    return subprocess.run(["awk", "-f", SCRIPT], input=seen.prompt, capture_output=True, text=True).stdout


def test_cells_are_ranked_and_each_is_an_ordinary_run(run, tmp_path):
    result = run(models=PLAIN | {"knowing": {"cmd": reviewer("bug1 bug3")}})
    assert [(cell.persona, cell.model, cell.recall, cell.tied_with_best) for cell in result.cells] == [
        ("all", "plain", 1, True),
        ("alice", "knowing", 1, True),
        ("all", "knowing", 1, True),
        ("alice", "plain", 0.5, False),
        (None, "knowing", 0.5, False),
        (None, "plain", 0, False),
    ]
    assert (result.verdict, result.exit_code, result.cost) == ("tied", 0, 0)
    best, half = result.cells[0], result.cells[3]
    assert (half.by_reviewer, half.lift, half.false_alarm_rate) == ({"alice": 1, "bob": 0}, 0.5, 0)
    assert half.seconds_per_review > 0
    assert api.load_run(half.run).recall_ci == half.recall_ci
    folder = tmp_path / "out" / half.repeats[0].folder
    assert api.compare(folder, best.run).verdict == "better"
    assert (folder / "report.html").exists()
    assert evalkit_json("judge", folder, "--judge-model", "overlap")["comments"] == 24
    assert api.load_run(tmp_path / "out").cells == result.cells


def test_shared_work_is_done_once_and_a_new_persona_costs_only_its_own_calls(run, judge):
    with provider(hosted) as model:
        models = {"hosted": {"model": model.spec("openai"), "price_in": 1000, "price_out": 0}}
        first, reviews = run(models=models, pulls=TWO_PULLS), len(model.seen)
        prompts = [seen.prompt for seen in judge.seen]
        assert len(prompts) == len(set(prompts))
        assert sum(prompt.startswith("TASK: triage") for prompt in prompts) == 8
        assert (first.calls.made, first.cost) == (reviews + len(prompts), pytest.approx(reviews * 0.011))
        assert first.cells[0].cost_per_review == pytest.approx(0.011)
        again = run(models=models, pulls=TWO_PULLS)
        assert (again.calls.made, again.cells) == (0, first.cells)

        more = PERSONAS | {"bob": "Look for bug1 and bug3."}
        expected = run(more, models, pulls=TWO_PULLS, flags={"dry_run": True})
        run(more, models, pulls=TWO_PULLS)
    assert len(model.seen) - reviews == expected.review.calls == reviews / 3
    assert all("bug1 and bug3" in seen.prompt for seen in model.seen[reviews:])
    assert all("This has bug" in seen.prompt for seen in judge.seen[len(prompts) :])


def test_repeats_are_new_samples_that_narrow_no_interval(run):
    coin = f"if (( RANDOM % 2 )); then {reviewer('bug0 bug1 bug2 bug3')}; else echo '(clean)'; fi"
    models = {"steady": {"cmd": reviewer("bug0 bug1")}, "coin": {"cmd": coin}}
    once, thrice = (by_name(run({}, models, repeats=n, controls="none")) for n in (1, 3))
    steady, tossed = thrice[None, "steady"], thrice[None, "coin"]
    assert (steady.recall_ci, steady.spread, steady.unsteady) == (once[None, "steady"].recall_ci, 0, 0)
    assert tossed.repeats[0].run == once[None, "coin"].run
    assert len({one.run for one in (*steady.repeats, *tossed.repeats)}) == 6
    assert tossed.recall == pytest.approx(sum(one.recall for one in tossed.repeats) / 3)
    assert tossed.unsteady > 0


def test_a_cell_that_is_not_credible_never_leads(run):
    result = run({"alice": PERSONAS["alice"], "spam": "Raise everything."})
    spam = by_name(result)["spam", "plain"]
    assert (result.cells[0].persona, result.verdict) == ("alice", "winner")
    assert (spam.recall, spam.credible, spam.tied_with_best, spam.false_alarm_rate) == (1, False, False, 1)
    assert any("Not credible, and so not first: spam on plain" in one for one in result.warnings)


def test_a_model_that_fails_leaves_the_other_cells_whole_and_has_no_score(run, closed_url, monkeypatch):
    monkeypatch.setenv("EVALKIT_ALLOW", "NO_SUCH_KEY")
    broken = {  # by what the error says
        "exit code 3": {"cmd": "exit 3"},
        "cannot start": {"cmd": "no-such-program"},
        "cannot reach": {"model": f"openai:x@{closed_url}/v1"},
        "Set NO_SUCH_KEY": {"model": f"openai:x@{closed_url}/v1", "key_env": "NO_SUCH_KEY"},
    }
    said = {f"broken{index}": words for index, words in enumerate(broken)}
    result = run({"all": PERSONAS["all"]}, {name: broken[words] for name, words in said.items()} | PLAIN)
    whole_cells, failed = result.cells[:2], result.cells[2:]
    assert [(cell.model, cell.recall) for cell in whole_cells] == [("plain", 1), ("plain", 0)]
    assert sorted(cell.model for cell in failed) == sorted([*said] * 2)
    for cell in failed:
        assert (cell.recall, cell.tied_with_best) == (None, False)
        assert said[cell.model] in cell.error
    assert result.exit_code == 75
    assert "calls failed" in result.report.read_text()


def test_a_study_without_controls_has_a_leader_and_says_that_it_is_on_trust(run):
    result = run({"all": PERSONAS["all"]}, pulls=ONE_COMMENT, controls="none")
    assert (result.cells[0].persona, result.cells[0].credible, result.exit_code) == ("all", None, 0)
    assert any("on trust" in warning for warning in result.warnings)
    assert "all on plain" in result.report.read_text()


def test_silence_does_not_win_because_the_rest_are_not_credible(run, tmp_path):
    result = run({"spam": "Raise everything."})
    assert result.verdict == "none"
    assert not any(cell.credible or cell.tied_with_best for cell in result.cells)
    assert "No reviewer leads" in (tmp_path / "out/cells.md").read_text()


def test_max_cost_holds_over_all_the_cells_and_the_study_resumes(run):
    with provider(hosted) as model:
        models = {
            name: {"model": model.spec("openai", name), "price_in": 0, "price_out": 11_000 / 3}
            for name in "ab"  # a stand-in answers in 3 tokens
        }
        limited = {"pulls": TWO_PULLS, "flags": {"max_cost": 0.225}}
        assert run({}, models, **limited).exit_code == 75
        assert len(model.seen) == 20  # of $0.011 each, and each model has 16
        assert run({}, models, **limited).exit_code == 0
    assert len(model.seen) == len({(seen.body["model"], seen.prompt) for seen in model.seen})


def test_a_persona_that_leaks_stops_the_study_before_any_call_and_is_named(run, judge, tmp_path):
    with pytest.raises(api.EvalkitError, match=r"personas\.cheat: the persona quotes") as raised:
        run(PERSONAS | {"cheat": flawed_pull(2)["comments"][0]["body"]})
    assert (raised.value.exit_code, judge.seen) == (70, [])
    assert not list(tmp_path.rglob("review.calls.db"))


@pytest.mark.parametrize(
    "named", ["team.jsonl", "../out/truth/widgets-1.jsonl", "../out/blind/personas/all.md"]
)
def test_no_model_may_see_the_study_s_files(run, named):
    with pytest.raises(api.EvalkitError, match="may not see") as raised:
        run(models={"nosy": {"cmd": f"cat {named}"}}, pulls=ONE_COMMENT)
    assert raised.value.exit_code == 70


def test_a_persona_is_that_person_if_it_gains_most_on_their_comments(run):
    personas = PERSONAS | {"bob": PERSONAS["alice"], "both": f"---\nreviewer: Bob\n---\n{PERSONAS['all']}"}
    rows = {row.persona: row for row in run(personas, controls="none").likeness}
    assert {name: (row.reviewer, row.verdict) for name, row in rows.items()} == {
        "alice": ("alice", "yes"),
        "all": (None, None),
        "bob": ("bob", "no"),
        "both": ("bob", "cannot tell"),
        None: (None, None),
    }
    assert rows["alice"].by_reviewer == {"alice": 1, "bob": 0}


def test_judges_vote_and_one_that_favours_its_own_model_is_named(run, judge):
    def vain(seen):
        if not seen.prompt.startswith("TASK: "):
            return "I would say so, my dear."
        return '{"substantive": true, "match": true}' if "my dear" in seen.prompt else whole.same_bug(seen)

    with provider(vain) as own:
        judges = {
            "own": own.spec("openai", "big"),
            "b": judge.spec("openai", "b"),
            "c": judge.spec("openai", "c"),
        }
        result = run(
            {}, {"large": own.spec("openai", "big"), "knowing": {"cmd": reviewer("bug0 bug1")}}, judges
        )
    assert [(cell.model, cell.recall) for cell in result.cells] == [("knowing", 0.5), ("large", 0)]
    assert [(one.judge, one.own_models, one.favour) for one in result.judges] == [
        ("own", ("large",), 1),
        ("b", (), None),
        ("c", (), None),
    ]
    assert (result.votes, result.agreement) == (36, pytest.approx((12 + 24 / 3) / 36))
    assert sum("favours its own model (large)" in one for one in result.warnings) == 1
    assert api.load_run(result.cells[1].run).scores[0].votes == {"own": True, "b": False, "c": False}


def test_a_tied_vote_is_no_match_and_a_failed_one_no_verdict(run):
    def saying(match):
        return {"cmd": f"""echo '{{"substantive": true, "match": {match}}}'"""}

    usual = {"personas": {}, "models": {"m": {"cmd": "echo Hmm."}}, "pulls": ONE_COMMENT}
    assert run(judges={"yes": saying("true"), "no": saying("false")}, **usual).cells[0].recall == 0
    (cell,) = run(judges={"a": saying("true"), "b": saying("true"), "c": saying("7")}, **usual).cells
    assert (cell.recall, cell.error[:9]) == (None, "judge: c:")


def test_the_whole_pr_task_shows_precision_and_commands_start_from_the_file_s_folder(run, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/lint.sh").write_text(whole.prints(*(whole.finding(n, 2, "src/a0.py") for n in (0, 9))))
    study = {"personas": {}, "models": {"lint": {"cmd": "sh lint.sh"}}, "task": "pr", "pulls": TWO_PULLS}
    study["grade"] = False
    result = run(**study)
    assert (result.cells[0].recall, result.cells[0].precision) == (0.25, 0.5)
    assert "Precision" in (tmp_path / "out/cells.md").read_text()
    assert run(**study, flags={"dry_run": True}).review.calls == 0


def test_a_model_that_crashes_on_the_prs_where_it_is_noisy_claims_no_least_precision(run, tmp_path):
    right, noisy = (whole.prints(*(whole.finding(n, 2, "src/a0.py") for n in ns)) for ns in ([0], [0, 8, 9]))
    models = {
        name: {"cmd": f"if grep -q '= 6' pull.json; then {hard}; else {right}; fi"}
        for name, hard in (("finishes", noisy), ("crashes", "exit 2"))
    }
    assert run({}, models, task="pr", grade=False).exit_code == 75
    rows = (tmp_path / "out/cells.md").read_text().splitlines()
    for name, shown in (("finishes", "| 75% |"), ("crashes", "| 100% so far |")):
        assert any(name in row and shown in row for row in rows)


def test_users_names_stay_text_and_get_folders_of_their_own(run, tmp_path):
    names = "=1+1", "<b>@octocat</b>", "../up", "A", "a"
    result = run(dict.fromkeys(names, "Look for bug0."), pulls=ONE_COMMENT)
    assert (
        len({cell.repeats[0].folder for cell in result.cells}) == len(list(tmp_path.glob("out/runs/*"))) == 6
    )
    with (tmp_path / "out/cells.csv").open(newline="") as file:
        assert "'=1+1" in [row["persona"] for row in csv.DictReader(file)]
    assert "| `<b>@octocat</b>` |" in (tmp_path / "out/cells.md").read_text()
    assert "<b>@octocat" not in result.report.read_text()


def test_a_rerun_with_a_mistake_leaves_no_result_and_a_user_s_table_is_kept(run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/cells.csv").write_text("mine")
    with pytest.raises(api.EvalkitError, match="would be replaced"):
        run()
    (tmp_path / "out/cells.csv").unlink()
    run({}, pulls=ONE_COMMENT)
    with pytest.raises(api.EvalkitError, match="repeats must be"):
        run({}, repeats=0)
    with pytest.raises(api.EvalkitError, match="failed, or has not finished"):
        api.load_run(tmp_path / "out")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_study_that_is_killed_resumes_to_the_same_table(tmp_path, judge, ending):
    def figures(found):
        return [[cell[key] for key in ("persona", "recall", "recall_ci", "run")] for cell in found["cells"]]

    with provider(hosted) as model:
        models, judges = {"m": model.spec("openai")}, {"j": judge.spec("openai")}
        path = write_study(tmp_path, PERSONAS, models, judges, map(flawed_pull, range(1, 4)))
        words = "study", str(path), "--no-check-judge", "--outdir"
        for waits_for, count in ((model, 5), (model, 45), (judge, 30)):
            with subprocess.Popen([*EVALKIT, *words, tmp_path / "cut"], stderr=subprocess.DEVNULL) as study:
                eventually(lambda: len(waits_for.seen) >= count)  # noqa: B023
                study.send_signal(ending)
            eventually(lambda: subprocess.run(["flock", "-n", tmp_path / "cut", "true"]).returncode == 0)
        resumed, made = evalkit_json(*words, tmp_path / "cut"), len(model.seen)
        whole_run = evalkit_json(*words, tmp_path / "whole")
    assert figures(resumed) == figures(whole_run)
    assert made <= len(model.seen) - made + 2  # one was in flight each time


@pytest.mark.browser
def test_the_example_runs_and_its_page_plots_every_cell_and_leads_to_its_runs(tmp_path):
    needs("bwrap")
    done = evalkit("study", "--example", cwd=tmp_path)
    assert re.match("careful on rules (leads|is best)", done.stdout)
    assert evalkit("report", "study-run", "--format", "markdown", cwd=tmp_path).stdout.startswith(
        "## careful"
    )
    shutil.move(tmp_path / "study-run", tmp_path / "moved")
    if not find_chromium():
        missing("Chromium is not installed")
    with chromium() as browser, visiting(browser, tmp_path / "moved/report.html") as visit:
        assert (visit.page.locator(".scatter circle").count(), visit.requests, visit.console) == (6, [], [])
        visit.page.locator("#cells tbody a").first.click()
        assert "careful.md" in visit.page.locator(".facts").first.inner_text()


@pytest.mark.parametrize("task", ["hunk", "pr"])
def test_a_study_of_real_pull_requests(run, task):
    pulls = [json.loads(line) for line in shared_data("pulls/git-appraise.jsonl").read_text().splitlines()]
    says = whole.prints({"body": "Please add a comment that documents this exported function."})
    result = run(
        {"go-reviewer-a": "Ask for docs."}, {"m": {"cmd": says}}, {"j": "overlap"}, pulls=pulls, task=task
    )
    assert (result.exit_code, result.prs, len(result.reviewers)) == (0, 10, 3)
    assert result.likeness[0].verdict == "cannot tell"
