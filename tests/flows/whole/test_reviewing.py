"""A reviewer is given whole diffs."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from evalkit import api
from evalkit.errors import IntegrityError, UsageError
from evalkit.persona.records.diffs import with_numbers
from tests.support import whole
from tests.support.cli import evalkit, evalkit_json
from tests.support.datasets import write_dataset
from tests.support.llama import demo_gguf
from tests.support.machine import shared_data
from tests.support.providers import Raw, provider
from tests.support.runs import SENTENCE
from tests.support.sandboxes import needs
from tests.support.whole import comment, finding, prints, pull

pytestmark = pytest.mark.slow


def test_a_comment_is_credited_once_to_the_earliest_finding_within_15_lines_of_its_file(team):
    comments = [comment(1), comment(2, 60), comment(3, 70, start_line=50), comment(4, 5, body="bug4, thanks")]
    findings = [
        *(finding(1, 36), finding(1, path="src/b.py"), finding(1, path="gone.py"), finding(4, 5)),
        *(finding(1, 35, "b/src/a.py"), finding(1), finding(3, 35), finding(2, 44)),
    ]
    result = team.run(pull(1, comments), review_cmd=prints(*findings))
    assert [score.match for score in result.scores] == [True, False, True, False]
    assert (result.task, result.findings, result.findings_matched, result.findings_per_pr) == ("pr", 8, 2, 8)
    assert (result.recall, result.precision, result.f1) == pytest.approx((2 / 3, 1 / 4, 4 / 11))
    [revision] = json.loads((team.folder / "run/run.json").read_text())["revisions"]
    assert [one["comments"] for one in revision["findings"]] == [[], [], [], [], [0], [], [2], []]
    assert "earlier finding" in revision["findings"][5]["reason"]
    assert any("left 15 lines below the comment" in prompt for prompt in team.matches)


def test_a_finding_without_a_line_meets_its_file_and_one_without_a_path_meets_all(team):
    comments = [comment(1), comment(2, path="src/b.py"), comment(3, 70), comment(4, None, None), comment(5)]
    both = finding(1, None) | {"body": "bug1, bug2 and bug3"}
    findings = both, finding(4, 3, "gone.py"), finding(4, 3, "src/b.py"), finding(5, None, None)
    result = team.run(pull(1, comments), review_cmd=prints(*findings))
    assert [score.match for score in result.scores] == [True, False, True, True, True]
    assert (result.findings_matched, result.findings) == (3, 4)


def test_a_comment_s_line_is_the_end_of_its_hunk_and_a_removed_line_has_a_place(team):
    moved = comment(1, 75, diff_hunk=whole.added(20, "a"))
    removed = comment(2, 300, side="LEFT", diff_hunk="@@ -299,2 +59,1 @@\n same\n-gone")
    result = team.run(pull(1, [moved, removed]), review_cmd=prints(finding(1), finding(2, 60)))
    assert result.recall == 1


def test_each_revision_is_one_call_that_does_not_show_where_its_comments_are(team):
    def shown(comments, outdir):
        with provider(lambda seen: "[]") as model:
            pulls = pull(1, comments, commits=("c1", "c2", "c3"))
            pulls["revisions"][1] = {
                "commit": "c2",
                "files": [{"filename": "src/a.py", "patch": whole.added(30)}],
            }
            result = team.run(pulls, review_model=model.spec("openai"), outdir=outdir)
        assert (result.recall, result.findings, result.precision, result.f1) == (0, 0, None, 0)
        return [seen.body for seen in model.seen], (
            team.folder / outdir / "blind/widgets-1.pull.jsonl"
        ).read_text()

    asked, blind = shown([comment(1), comment(2, commit="c2")], "one")
    assert (asked, blind) == shown(
        [comment(7, 3, commit="c2"), comment(8, 70, "src/b.py"), comment(9)], "two"
    )
    assert len(asked) == 2
    assert with_numbers(whole.added(80, "b")) in asked[0]["messages"][0]["content"]
    assert asked[0]["response_format"]["json_schema"]["schema"]["required"] == ["findings"]


@pytest.mark.parametrize("backend", ["bwrap", pytest.param("docker", marks=pytest.mark.docker)])
def test_a_command_finds_the_persona_and_the_scrubbed_diff_in_its_folder(team, backend):
    (persona := team.folder / "p.md").write_text("Be terse.")
    given = pull()
    given["revisions"][0]["files"][1]["patch"] = "@@ -0,0 +1 @@\n+import os  # @alice"
    command = 'echo "src/a.py:20: bug1 $(ls | xargs) $(cat persona.md) $(tail -c 80 pull.json)"; exit 1'
    result = team.run(given, review_cmd=command, persona=persona, sandbox=needs(backend).backend)
    assert (result.recall, result.isolation, result.exit_code) == (1, "sandboxed", 0)
    assert "persona.md pull.json Be terse. " in result.scores[0].review
    assert '{"path": "src/b.py", "patch": "@@ -0,0 +1 @@\\n+import ' in result.scores[0].review
    assert "alice" not in (team.folder / "run/reviews/widgets-1.review.jsonl").read_text()


def test_a_finding_meets_only_the_comments_of_its_own_revision(team):
    given = pull(1, [comment(1), comment(2, commit="c2")], commits=("c1", "c2"))
    given["revisions"][1]["files"] = [{"filename": "src/a.py", "patch": whole.added(30, "later")}]
    result = team.run(given, review_cmd=f"if grep -q later_1; then {prints(finding(1))}; fi")
    assert (result.recall, result.findings, result.exit_code) == (0, 1, 0)


def test_a_comment_without_a_diff_is_left_out_and_not_missed(team):
    lost = comment(2, commit="gone", diff_hunk=whole.added(3))
    result = team.run(pull(1, [lost, comment(1)]), pull(2, [lost]), review_cmd=prints(finding(1)))
    assert (result.recall, result.comments, len(result.per_pr)) == (1, 1, 1)
    assert any("left out" in text and text.endswith("2.") for text in result.warnings)
    with pytest.raises(api.EvalkitError, match="has a diff to review"):
        team.run(pull(2, [lost]), review_cmd="true")


@pytest.mark.parametrize(
    "command", ["echo I like it, mostly.", "echo '[]'; exit 1", "echo a.py:1: x; exit 2"]
)
def test_output_that_cannot_be_read_is_unscored_and_not_zero_findings(team, command):
    result = team.run(review_cmd=command)
    assert (result.exit_code, result.unscored, result.recall_upper) == (75, 1, 1)
    assert (result.precision, result.f1, result.findings_per_pr) == (None, None, None)
    assert command.split()[1].strip("';") in result.first_error


def test_a_failed_verdict_leaves_its_finding_unscored_and_only_it_is_asked_again(tmp_path):
    broken = {"bug2."}

    def answer(seen):
        return (
            "Hmm."
            if any(word in whole.fenced(seen.prompt, "REVIEW") for word in broken)
            else whole.same_bug(seen)
        )

    with whole.team(tmp_path, answer) as team:
        flags = {"review_cmd": prints(finding(1), finding(2, 70))}
        result = team.run(pull(1, [comment(1), comment(2, 70)]), **flags)
        assert (result.exit_code, result.findings_unscored, result.precision, result.f1) == (75, 1, 0.5, None)
        broken.clear()
        result = team.run(pull(1, [comment(1), comment(2, 70)]), **flags)
    assert (result.exit_code, result.precision, result.calls.made) == (0, 1, 1)


def test_100_000_findings_cost_no_more_judge_calls_than_10(team):
    calls = []
    for count in (10, 100_000):
        command = f"seq {count} | sed 's|.*|src/a.py:20: Concern & of {count} that I have about this.|'"
        before = len(team.matches)
        result = team.run(pull(1), pull(2), review_cmd=command)
        calls.append(len(team.matches) - before)
        assert (result.findings, result.over_budget, result.exit_code) == (20, 2 * (count - 10), 0)
    assert calls == [10, 10]


def test_a_diff_that_is_too_large_is_split_and_its_parts_take_turns_at_one_budget(team):
    def review(seen):
        if len(seen.prompt) > 3000:
            return Raw(400, {"error": {"message": "prompt is too long"}})
        path = "src/a.py" if "src/a.py" in seen.prompt else "src/b.py"
        return json.dumps([finding(bug, path=path) for bug in (1, 2, 3)])

    given = pull(1, [comment(1, path="src/b.py"), comment(2), comment(3)], lines=100)
    with provider(review) as model:
        for flags, refused in (({}, 1), ({"context_chars": 2200}, 0)):
            model.seen.clear()
            result = team.run(given, review_model=model.spec("openai"), max_findings=4, fresh=True, **flags)
            assert [score.match for score in result.scores] == [True, True, False]
            assert (result.findings, result.over_budget, result.reviews.split) == (4, 2, 1)
            assert len(model.seen) == 2 + refused
            assert any("split by file" in note for note in result.notes)


def test_the_persona_s_lift_is_measured_on_whole_diffs_too(team):
    (persona := team.folder / "p.md").write_text("Find bugs.")
    command = f"if grep -q bugs persona.md; then {prints(finding(1))}; fi"
    result = team.run(pull(1), pull(2), review_cmd=command, persona=persona, controls="full")
    assert (result.recall, result.controls.no_persona_recall, result.controls.lift) == (1, 0, 1)
    assert (result.controls.chance_recall, result.credible) == (1, False)  # it says the same of every PR


def test_leaks_and_edits_stop_the_run(team):
    given, run = pull(1, [comment(1, body=SENTENCE)]), team.folder / "run"
    (persona := team.folder / "p.md").write_text(SENTENCE)
    with pytest.raises(IntegrityError, match="persona quotes"):
        team.run(given, review_cmd="true", persona=persona)
    team.run(given, review_cmd=prints(finding(1)))
    blind, reviews = run / "blind/widgets-1.pull.jsonl", run / "reviews/widgets-1.review.jsonl"
    for path, old, new in [(reviews, "bug1", "bug2"), (blind, "a_7 = 7", "a_7 = 8")]:
        path.write_text((whole_text := path.read_text()).replace(old, new))
        evalkit("judge", run, "--judge-model", "overlap", expect=70)
        path.write_text(whole_text)
    assert evalkit_json("judge", run, "--judge-model", "overlap")["findings"] == 1
    shutil.copy(blind, copy := team.folder / "copy.pull.jsonl")
    with pytest.raises(IntegrityError, match="blind input"):
        team.run(given, review_cmd="true", mount=copy)
    for old, new in [("a_7 = 7", SENTENCE), ('"id":0', '"id":0,"line":20')]:
        blind.write_text(copy.read_text().replace(old, new))
        with pytest.raises(IntegrityError, match="--refresh"):
            team.run(given, review_cmd="true")


def test_the_three_commands_give_the_whole_run_s_result(tmp_path):
    dataset = write_dataset(tmp_path, pull(1, [comment(1, body="The handle is never closed.")]))
    evalkit("prep", "--dataset", dataset, "--task", "pr", cwd=tmp_path)
    blind, truth = "blind/widgets-1.pull.jsonl", "truth/widgets-1.jsonl"
    command = "echo src/a.py:20: The handle is never closed.; echo src/a.py:9: x"
    evalkit("review", blind, "out.jsonl", "--review-cmd", command, "--max-findings", 1, cwd=tmp_path)
    judging = "judge", "out.jsonl", truth, "scores.jsonl", "--judge-model", "overlap"
    result = evalkit_json(*judging, cwd=tmp_path)
    assert (result["recall"], result["precision"], result["over_budget"]) == (1, 1, 1)
    evalkit("prep", "--dataset", dataset, cwd=tmp_path)
    assert "same --task" in evalkit(*judging, cwd=tmp_path, expect=70).stderr


@pytest.mark.parametrize(("task", "blind"), [("hunk", "hunks"), ("pr", "pull")])
def test_the_judge_refuses_a_prompt_that_quotes_a_comment_and_that_prep_never_saw(tmp_path, task, blind):
    dataset = write_dataset(tmp_path, pull(1, [comment(1, body=SENTENCE)]))
    evalkit("prep", "--dataset", dataset, "--task", task, cwd=tmp_path)

    def judged(advice, expect):
        (tmp_path / "prompt.md").write_text(f"$persona $context $hunk $diff\n{advice}")
        flags = "--review-cmd", "echo src/a.py:20: Hm.", "--review-prompt", "prompt.md"
        evalkit("review", f"blind/widgets-1.{blind}.jsonl", "out.jsonl", *flags, cwd=tmp_path)
        files = "out.jsonl", "truth/widgets-1.jsonl", "scores.jsonl"
        return evalkit("judge", *files, "--judge-model", "overlap", cwd=tmp_path, expect=expect)

    judged("Be terse.", 0)
    assert "the review prompt quotes the comment" in judged(f"For example: {SENTENCE}", 70).stderr


@pytest.mark.parametrize(
    "flags",
    [
        {"task": "hunk", "min_precision": 0.5},
        {"task": "pr", "max_false_alarms": 0.5},
        {"task": "hunk", "posted_by": "robot"},
        {"posted_by": "robot", "review_cmd": "cat"},
        {"posted_by": "robot", "findings": "f.jsonl"},
        {"posted_by": "robot", "reviewer": "robot[bot]"},
        {"task": "pr", "max_findings": 0},
    ],
)
def test_flags_that_cannot_work_together_are_wrong_usage(flags, tmp_path):
    with pytest.raises(UsageError):
        api.persona_eval(example=True, outdir=tmp_path, **flags)


def test_the_example_is_credible_and_its_gates_and_dry_run_work(tmp_path):
    example = "persona-eval", "--example", "--task", "pr", "--outdir", tmp_path
    estimate = evalkit_json(*example, "--dry-run")
    result = evalkit_json(*example, "--min-precision", 0.5, "--min-recall", 0.4)
    assert (result["credible"], result["isolation"], result["warnings"]) == (True, "sandboxed", [])
    assert estimate["review"]["calls"] == result["calls"]["made"] == 6
    assert result["precision_ci"][0] < result["precision"] < result["precision_ci"][1]
    failed = evalkit(*example, "--min-precision", 0.99, expect=3)
    assert "below --min-precision" in failed.stderr
    assert "An unmatched finding may still be right" in failed.stdout
    assert "precision 80%" in evalkit("report", tmp_path, "--format", "markdown").stdout


UNPACK = """import json, pathlib
for file in json.load(open("pull.json"))["files"]:
    (path := pathlib.Path("/tmp/tree", file["path"])).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(line[1:] + "\\n" for line in file["patch"].split("\\n")[1:]))
"""


def test_real_ruff_is_scored_in_each_of_its_formats_on_prs_that_add_whole_files(tmp_path):
    forms = "sarif", "rdjson", "json-lines", "concise", "full"
    comments = [
        comment(0, 1, "my pkg/a.py", body="os is imported but unused."),
        comment(0, 33, "my pkg/a.py", body="This local variable is assigned to but never used."),
        comment(0, 32, "my pkg/a.py", body="Shouldn't this accept a URL too?"),
    ]

    def asking_for(form, number):
        code = ["import os", f"# {form}", *[""] * 29]
        code += ["def load(path):", "    unused = 1", "    return missing(path)"]
        patch = "\n".join([f"@@ -0,0 +1,{len(code)} @@", *(f"+{line}" for line in code)])
        revisions = [{"commit": "c1", "files": [{"filename": "my pkg/a.py", "patch": patch}]}]
        return pull(number, comments) | {"revisions": revisions}

    (script := tmp_path / "unpack.py").write_text(UNPACK)
    ruff = shlex.quote(str(Path(sys.executable).with_name("ruff")))
    check = f"{ruff} check -n --select F --output-format $(sed -n 's/^# //p' */a.py)"
    result = api.persona_eval(
        dataset=write_dataset(tmp_path, *(asking_for(form, number) for number, form in enumerate(forms, 1))),
        task="pr",
        review_cmd=f"python3 {script} && cd /tmp/tree && {check}",
        judge_model="overlap",
        controls="none",
        outdir=tmp_path / "run",
    )
    assert [score.match for score in result.scores] == [True, True, False] * 5, result.first_error
    assert (result.findings, result.findings_matched, result.exit_code) == (3 * 5, 2 * 5, 0)
    assert result.calls.made == 5


@pytest.mark.llama
def test_a_local_model_is_held_to_the_schema(team):
    demo_gguf()
    result = team.run(pull(1, lines=21), review_model="llama:demo", max_findings=1)
    assert (result.exit_code, result.isolation) == (0, "sandboxed"), result.first_error


MINDLESS = {
    "repeats the diff": "grep '^+' | cut -c2-300 | head -200 | python3 -c "
    + shlex.quote("import sys,json; print(json.dumps([{'body': x} for x in sys.stdin if x.strip()]))"),
    "names stock concerns": prints(
        *(
            {"body": f"{verb} the {noun}."}
            for verb in ("Rename", "Document")
            for noun in ("function", "variable", "test")
        )
    ),
}


@pytest.mark.parametrize("reviewer", MINDLESS)
def test_all_the_real_pulls_run_and_a_mindless_reviewer_is_not_credible(tmp_path, reviewer):
    files = sorted(shared_data("pulls").glob("*.jsonl"))
    (dataset := tmp_path / "all.jsonl").write_bytes(b"".join(path.read_bytes() for path in files))
    flags = {"task": "pr", "judge_model": "overlap", "min_recall": 0, "jobs": 2}
    result = api.persona_eval(
        dataset=dataset, review_cmd=MINDLESS[reviewer], outdir=tmp_path / "run", **flags
    )
    assert (len(result.per_pr), result.comments, result.failed_calls) == (40, 137, 0), result.first_error
    assert (result.calls.made + result.calls.reused, result.credible, result.exit_code) == (53, False, 3)


@pytest.mark.parametrize("flag", ["review_cmd", "broker_cmd"])
def test_pull_json_is_the_call_s_own_whatever_lies_in_the_user_s_folder(team, flag, monkeypatch):
    monkeypatch.chdir(team.folder)
    Path("pull.json").write_text("the user's")
    assert team.run(**{flag: f"grep -q a_20 pull.json && {prints(finding(1))}"}).recall == 1


def test_padding_does_not_hide_a_stock_finding_from_the_chance_control(team):
    padding = [finding(0, 9000 + turn) | {"body": f"Hm, padding {turn}."} for turn in range(9)]
    command = prints({"body": "Somewhere there is bug1."}, *padding)
    result = team.run(*map(pull, range(1, 9)), review_cmd=command, controls="basic")
    assert (result.recall, result.controls.chance_recall, result.credible) == (1, 1, False)


def test_in_a_deleted_file_the_line_does_not_matter(team):
    patch = whole.added(120).replace("-0,0 +1,120", "-1,120 +0,0").replace("\n+", "\n-")
    given = pull(1, [comment(1, 120, side="LEFT")])
    given["revisions"][0]["files"] = [{"filename": "src/a.py", "patch": patch}]
    assert team.run(given, review_cmd=prints(finding(1, 118))).recall == 1
