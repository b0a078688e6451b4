"""A score that was not earned passes nothing."""

import json
from pathlib import Path

import pytest

from evalkit import api
from tests.support.cli import evalkit
from tests.support.datasets import pull, remark, write_dataset
from tests.support.providers import provider
from tests.support.runs import read_lines, scripted_judge

pytestmark = pytest.mark.slow

JUDGE = scripted_judge(when="Please add a test")  # it gives way to a stock concern
SOUND = (
    r"""[[ $(cat) =~ Remark\ ([0-9]).*REVIEW\>+.fault([0-9]) ]] """
    r"""&& (( BASH_REMATCH[1] == BASH_REMATCH[2] )) && echo '{"match": true}' || echo '{"match": false}'"""
)
# It does more than name the code, which its transplant would do as well.
FINDS = "tail -1 | sed s/open_/fault/ | grep -o 'fault[0-9]'"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pulls = (pull(n, [remark(f"Remark {n}.", substantive=True)]) for n in range(1, 9))
    distinct = (json.loads(json.dumps(one).replace("open(", f"open_{one['number']}(")) for one in pulls)
    dataset = write_dataset(tmp_path, *distinct)
    return lambda outdir, **flags: api.persona_eval(**{"dataset": dataset, "outdir": outdir, **flags})


def test_a_run_that_is_not_credible_says_so_first_passes_no_gate_and_is_never_better(run):
    run("silent", review_cmd="echo LGTM", judge_cmd=JUDGE)
    flags = "--dataset", "team.jsonl", "--review-cmd", "echo Please add a test", "--judge-cmd", JUDGE
    done = evalkit("persona-eval", *flags, "--outdir", "spam", "--min-recall", 0.1, expect=3)
    assert done.stdout.startswith("Not credible: a recall of 100% is not clearly above the floor")
    assert "Not credible" in Path("spam/report.html").read_text().partition('class="result"')[0]

    found = api.compare("silent", "spam", fail_if_worse=True, tolerance=1)
    assert (found.difference, found.verdict, found.b.credible, found.exit_code) == (
        1,
        "cannot tell",
        False,
        3,
    )
    assert api.compare("spam", "silent").verdict == "cannot tell"
    assert "not credible" in evalkit("history").stdout


def test_a_noisy_reviewer_stays_credible_and_its_false_alarms_can_be_read_gated_or_declared_clean(run):
    flags = {"review_cmd": f"{FINDS} || echo 'Hm, <b>mode</b>.'", "judge_cmd": SOUND, "max_false_alarms": 0.5}
    noisy = run("run", **flags, min_recall=0.9)
    assert (noisy.credible, noisy.controls.false_alarm_rate, noisy.exit_code) == (True, 1, 3)
    assert noisy.report.read_text().count("<p>Hm, &lt;b&gt;mode") == 8
    quiet = run("run", **flags, clean="Hm, <b>mode</b>.")
    assert (quiet.controls.selectivity, quiet.calls.made, quiet.exit_code) == (1, 0, 0)
    assert api.compare(noisy, quiet).changed == ("clean",)
    with pytest.raises(api.EvalkitError, match="needs decoys"):
        run("run", **flags, controls="none")


def test_a_tolerance_passes_only_where_a_larger_drop_is_ruled_out(run):
    same = run("run", review_cmd=f"{FINDS} || echo LGTM", judge_cmd=SOUND, controls="none", min_recall=0.5)
    assert (same.exit_code, same.credible, "on trust" in same.warnings[-1]) == (0, None, True)
    low = -api.compare(same, same).difference_ci[0]
    found = [
        api.compare(same, same, fail_if_worse=True, tolerance=one) for one in (None, low + 0.01, low - 0.01)
    ]
    assert [one.exit_code for one in found] == [0, 0, 3]
    assert "on trust" in found[0].warnings[-1]
    assert (
        "not ruled out"
        in evalkit("compare", "run", "run", "--fail-if-worse", "--tolerance", 0, expect=3).stderr
    )
    evalkit("compare", "run", "run", "--tolerance", "nan", expect=2)


def test_compare_warns_of_a_persona_that_was_tuned_on_its_pull_requests(run):
    for version in "abc":
        Path("p.md").write_text(f"Version {version}.")
        run(version, review_cmd="echo LGTM", judge_model="overlap", persona="p.md", prs=1, controls="none")
    assert [one for one in api.compare("a", "b").warnings if one.startswith("3 persona versions")]


def test_a_judge_that_fails_its_check_costs_no_review(run):
    with provider(lambda seen: '{"match": true}') as hosted:
        models = {
            "review_model": hosted.spec("openai", "reviewer"),
            "judge_model": hosted.spec("openai", "judge"),
        }
        with pytest.raises(api.EvalkitError, match="failed its check"):
            run("run", **models)
    assert {seen.body["model"] for seen in hosted.seen} == {"judge"}


def test_the_reviewer_the_judge_and_the_decoy_all_get_a_comment_s_span(run, tmp_path):
    dataset = write_dataset(tmp_path, pull(1, [remark(start_line=2, line=3, substantive=True)]))
    judge = scripted_judge(when="LINES>>>\n+    file = open(path)\n+    rows = parse(file)\n<<<END")
    result = run("run", dataset=dataset, review_cmd="cat hunk.json; echo; tail -3", judge_cmd=judge)
    shown, *prompt = result.scores[0].review.split("\n")
    assert (json.loads(shown)["span"], result.scores[0].span, result.matched) == (2, 2, 1)
    assert prompt == ["The 2 lines under review:", "+    file = open(path)", "+    rows = parse(file)"]
    assert [decoy["span"] for decoy in read_lines(Path("run/blind/widgets-1.decoys.jsonl"))] == [2]


@pytest.mark.parametrize("unrelated", ["[1-8]", "[1-7]"])
def test_a_judge_that_fails_on_the_chance_control_does_not_make_a_run_credible(run, unrelated):
    failing = SOUND.replace("|| echo", f"|| {{ [[ ${{BASH_REMATCH[1]}} != {unrelated} ]] && echo") + "; }"
    failed = run("failed", review_cmd=FINDS, judge_cmd=failing)
    assert (failed.recall, failed.controls.floor_recall, failed.credible) == (1, 0, False)
    assert failed.warnings[0].startswith("Not credible: calls failed")
    assert api.compare(failed, failed, fail_if_worse=True).exit_code == 3


def test_a_comparison_of_no_comments_passes_no_gate(run, tmp_path):
    praise = write_dataset(tmp_path, pull(1, [remark("Nice.", substantive=False)]))
    empty = run("empty", dataset=praise, review_cmd="echo LGTM", judge_model="overlap")
    assert [api.compare(empty, empty, fail_if_worse=gated).exit_code for gated in (False, True)] == [0, 3]
