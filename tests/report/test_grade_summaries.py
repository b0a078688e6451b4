"""What the terminal and the Markdown say of graded runs, of their comparisons and of their history."""

import re
from pathlib import Path

import pytest

from evalkit.models.dry_run import ExpectedCalls
from evalkit.notices import Stage
from evalkit.persona.compare.comparison import compare
from evalkit.persona.compare.history import enter, read_history
from evalkit.persona.records.results import EXAMPLE_REVIEWER, NOT_CREDIBLE, USEFUL_NOT_CREDIBLE, Estimate
from evalkit.report.persona import differences, history_wording, next_steps, run_names, run_wording
from evalkit.report.persona.comparison import print_comparison, print_history
from evalkit.report.persona.markdown import comparison_markdown, history_markdown, run_markdown
from evalkit.report.persona.summary import print_estimate, print_run
from evalkit.store.answer_files import recognised
from tests.support.graded_records import GOOD, NOISY, failed_grader_run, graded_bug_run, graded_run
from tests.support.report_records import MODEL, history_of, persona_run, whole_run

NO_RECALL = Stage.JUDGE.warning(NOT_CREDIBLE, "Not credible: the recall is low.")
NO_USE = Stage.JUDGE.warning(USEFUL_NOT_CREDIBLE, "The useful rate is not credible: so.")
BLIND = Stage.JUDGE.warning("grader_misses_twins", "The judge is blind.")
QUIET = {"commented": 0, "quiet": 10}


def printed(run, capsys):
    print_run(run, Path("run"))
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("run", "verdict", "step"),
    [
        (graded_run(quiet=8), "Credible: the recall and the useful rate", "read the findings by grade"),
        (graded_run(), "Credible: the recall and the useful rate", "fewer than 10 PRs"),
        (
            graded_run(credible=False),
            "The useful rate is credible, but the recall is not",
            "go by the useful",
        ),
        (graded_run(useful_credible=False), "The recall is credible, but the useful", "go by the recall"),
        (graded_run(credible=False, useful_credible=False), "Not credible: neither", "do not use"),
        (graded_run(credible=None, useful_credible=None), "Cannot tell", "--controls basic"),
        (graded_run(notices=(BLIND,)), "Credible", "stronger judge"),
        (graded_run(**QUIET), "Credible: the useful rate", "read the findings by grade"),
        (graded_run(**QUIET, useful_credible=False, notices=(NO_USE,)), NO_USE.text, "do not use"),
        (graded_run(**QUIET, useful_credible=None), "Cannot tell whether this useful", "--controls basic"),
        (graded_run((), **QUIET), "No result: the reviewer had no finding", "reads its input"),
        (graded_run((), matched=False, credible=False, notices=(NO_RECALL,)), NO_RECALL.text, "do not use"),
        (graded_run(["bug", "ungraded"], **QUIET), "Incomplete: 10 calls failed", "the same command"),
        (graded_run(["ungraded"], **QUIET), "No result: 10 calls failed", "the same command"),
        (
            failed_grader_run(),
            "Credible: the recall is clearly above every control. The findings",
            "stronger",
        ),
        (failed_grader_run(**QUIET), "No result: the judge failed the grader’s check", "stronger judge"),
    ],
)
def test_the_verdict_and_the_next_step_fit_both_rates(run, verdict, step, capsys):
    first, *_, last = printed(run, capsys).partition("\n\n")[0].split("\n")
    assert first.startswith(verdict)
    assert step in last


def test_a_summary_and_its_markdown_give_every_figure(capsys):
    run = graded_run(credible=False, notices=(NO_RECALL,))
    for text in (" ".join(printed(run, capsys).split()), run_markdown(run).replace(" | ", " ")):
        assert re.search(r"Useful rate 35% \(95% interval \d+–\d+%\): 8 of 23 findings in 3 PRs", text)
        assert re.search(r"Noise 4.0 for each PR \(95% interval [\d.]+–[\d.]+\).*unsure ones it is 5.0", text)
        assert "2 of 16 findings outside the quiet PRs matched" in text
        for words in (
            "Useful floor 4%",
            "bug 6 26%",
            "13 of 14 known findings",
            "1 quiet PR",
            NO_RECALL.text,
        ):
            assert words in text


def test_a_run_on_bugs_says_how_the_grader_did_on_twins_and_speaks_of_no_pr(capsys):
    for text in (" ".join(printed(graded_bug_run(), capsys).split()), run_markdown(graded_bug_run())):
        assert "In 50% of 2 pairs, the judge accepted a found bug" in text
        assert not re.findall(r"\bPRs?\b|omment", text)


def test_a_run_without_truth_shows_no_recall_and_no_precision_and_its_markdown_is_known(tmp_path, capsys):
    run = graded_run(**QUIET)
    assert not re.findall("Recall|Precision|review failed", printed(run, capsys) + run_markdown(run))
    (tmp_path / "notes").write_text(run_markdown(run), encoding="utf-8")
    assert recognised(tmp_path / "notes") == "a report, which holds the truth"


@pytest.mark.parametrize(
    ("run", "words"),
    [(graded_run(["ungraded"], **QUIET), "unknown"), (failed_grader_run(**QUIET), "not graded")],
)
def test_a_failure_never_looks_like_a_score(run, words, capsys):
    history, comparison = history_of(run), compare(run, run)
    print_history(history)
    print_comparison(comparison, ("a", "b"))
    texts = printed(run, capsys), run_markdown(run), history_markdown(history)
    for text in texts:
        assert words in text
    for text in (*texts, comparison_markdown(comparison)):
        assert not re.search(r"\b0%|\b0 points|(?i:noise) \d|by 0\b|\| \d\.\d", text)


def test_figures_that_miss_some_grades_are_marked_as_provisional(capsys):
    out = printed(graded_run(["bug", "nit", "ungraded", "ungraded"], **QUIET), capsys)
    assert re.search(r"Useful rate 25% so far.*Ungraded: 20.\nNoise 1.0 so far.*ungraded ones it is 3.0", out)


@pytest.mark.parametrize(
    ("run", "applies"),
    [
        (whole_run(), True),
        (failed_grader_run(), True),
        (graded_run(["ungraded"]), True),
        (graded_run(), False),
    ],
)
def test_precision_has_its_caveat_only_where_a_finding_has_no_grade(run, applies):
    assert ("may still be right" in run_wording.precision_headline(run.summary)) == applies


@pytest.mark.parametrize(
    ("judge", "grade", "shown"),
    [
        ("model", True, ""),
        ("model", False, "--no-grade"),
        ("command", True, "--grade"),
        ("command", False, ""),
        ("overlap", False, ""),
        ("model", None, ""),
    ],
)
def test_grade_is_a_chosen_setting_only_where_it_is_not_the_default(judge, grade, shown):
    summary = persona_run(
        settings={"grade": grade, "judge_cmd": {"name": "j"} if judge == "command" else None}
    )
    summary = summary.summary.replace(judge=summary.summary.judge.replace(baseline=judge == "overlap"))
    assert run_wording.chosen_settings(summary) == shown


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({}, "llama:coder.gguf"),
        ({"model": MODEL.replace(name="/opt/bin/agent -q", gateway=MODEL)}, "agent -q with llama:coder.gguf"),
        ({"model": MODEL.replace(name="posted by lint[bot]")}, "lint[bot]"),
        ({"model": MODEL.replace(name="findings in ruff.jsonl")}, "ruff.jsonl"),
        ({"notices": (EXAMPLE_REVIEWER,)}, "The example’s reviewer"),
        ({"model": None}, "An unknown reviewer"),
    ],
)
def test_a_run_is_titled_by_the_reviewer_under_test(changes, name, capsys):
    run = persona_run(**changes)
    assert f"\n{name} as alice.md, scored on the comments of alice in acme/api\n" in printed(run, capsys)
    assert run_names.title(run.replace(persona=None)) == name


@pytest.mark.parametrize("graded", [True, False])
def test_a_dry_run_says_whether_it_counts_grades(graded, capsys):
    calls = ExpectedCalls.total([])
    counts = {"prs": 5, "quiet_prs": 2 * graded, "comments": 4, "decoys": 0, "cost": 0}
    print_estimate(Estimate(**counts, graded=graded, review=calls, judge=calls))
    out = capsys.readouterr().out
    assert ("--no-grade" in out) == ("5 PRs (2 quiet)" in out) == graded


def pair(before, after, both=None, **of_b):
    both = {"commented": 12, "quiet": 0} | (both or {})
    return compare(graded_run(before, **both), graded_run(after, run="2", persona="bob.md", **both | of_b))


@pytest.mark.parametrize(
    ("comparison", "verdict", "step"),
    [
        (pair(NOISY, GOOD, QUIET), "bob.md is better on useful rate and noise than alice.md", "adopt bob.md"),
        (pair(GOOD, NOISY, QUIET), "bob.md is worse on useful rate and noise than alice.md", "keep alice.md"),
        (pair(GOOD, GOOD, QUIET), "Cannot tell whether bob.md is better than alice.md", "run both on more"),
        (
            pair(NOISY, GOOD, QUIET | {"quiet": 8}),
            "bob.md is better on",
            "bob.md leads, but 8 PRs say little",
        ),
        (
            pair(NOISY, (), QUIET),
            "Cannot tell.*: bob.md is not credible",
            "do not adopt bob.md, which had no",
        ),
        (compare(graded_run(**QUIET), failed_grader_run(**QUIET)), "Cannot tell", "grade both runs"),
        (pair(NOISY, ["ungraded"], QUIET), "Cannot tell.*", "run each evaluation again"),
        (
            pair(NOISY, GOOD, matched=False),
            "bob.md is better on useful rate and noise and worse on recall.*",
            "weigh the gain on useful rate and noise against the loss on recall",
        ),
        (
            pair(NOISY, GOOD, {"matched": False, "credible": False}),
            "bob.md is better on useful rate and noise than alice.md; cannot tell on recall",
            "bob.md leads, but its recall is not credible",
        ),
        (
            pair(GOOD, GOOD, credible=False),
            "Cannot tell.*: the recall of bob.md is not credible",
            "both matched the same comments",
        ),
        (
            pair(GOOD, GOOD, credible=False, useful_credible=False),
            ".*: bob.md is not credible",
            "do not adopt",
        ),
    ],
)
def test_a_comparisons_headline_and_advice_take_in_the_grades(comparison, verdict, step):
    assert re.match(verdict, differences.verdict(comparison))
    assert next_steps.after_comparison(comparison, ("a", "b")).startswith(step)


def test_a_comparison_gives_both_differences_and_says_why_a_verdict_is_withheld(capsys):
    print_comparison(pair(GOOD, NOISY, QUIET), ("a", "b"))
    out = capsys.readouterr().out
    assert not re.findall("Recall|Precision|Gained", out)
    for text in (out, comparison_markdown(pair(GOOD, NOISY, QUIET))):
        assert re.search(r"useful rate moved by −83.3 points \(95% interval .*\) on 10 PRs: worse", text)
        assert re.search(r"noise moved by \+5.0 for each PR \(95% interval .*\) on 10 PRs: worse", text)
        assert "bug 10, nit 30, old 10, wrong 10" in text
    assert "cannot tell, as the run that leads is not shown" in comparison_markdown(pair(NOISY, (), QUIET))


def test_the_history_keeps_runs_that_differ_only_in_their_grades_and_names_a_new_grader():
    first, second = graded_run(GOOD), graded_run(NOISY)
    judge = second.summary.judge.replace(grader="another")
    enter(first)
    enter(second.replace(created="2026-03-02T00:00:00+00:00", summary=second.summary.replace(judge=judge)))
    runs = read_history().runs
    assert [(run.noise_per_pr, run.changed) for run in runs] == [(0, ()), (5, ("grader",))]


def test_the_history_tells_runs_on_different_quiet_prs_apart():
    history = history_of(graded_run(commented=0, quiet=2), graded_run(commented=0, quiet=3, run="run-2"))
    assert [series.pulls for series in history_wording.series(history)] == [
        ["100", "101", "102"],
        ["100", "101"],
    ]
