"""Graded runs, from the dataset to the gates."""

import json

import pytest

from evalkit import api
from evalkit.persona.judge.questions import known_pairs
from evalkit.persona.records.grades import GRADES
from tests.support import whole
from tests.support.bugs import change, judging, reviewing
from tests.support.cli import evalkit
from tests.support.providers import provider
from tests.support.repos import Repo
from tests.support.whole import comment, fenced, graded, prints, pull

pytestmark = pytest.mark.slow

ONE_OF_EACH = [
    graded("nit", 1, 20),  # it matches the comment
    *(
        graded(grade, bug)
        for bug, grade in enumerate(("bug", "improvement", "nit", "old", "wrong", "unsure"), 2)
    ),
]


def knows_the_pairs(answer):
    def judge(seen):
        review = fenced(seen.prompt, "REVIEW")
        known = [one for one in known_pairs() if one.real_comment[:30] in fenced(seen.prompt, "COMMENT")]
        known = [one for one in known if one.candidate[:20] in review and one.candidate[-12:] in review]
        return json.dumps({"match": known[0].match}) if known else answer(seen)

    return judge


@pytest.fixture
def team(tmp_path):
    with whole.team(tmp_path, knows_the_pairs(whole.graded_as_told)) as made:
        yield made


def grade_prompts(team):
    return [seen.prompt for seen in team.judge.seen if seen.prompt.startswith("TASK: grade")]


def test_a_judge_model_grades_by_default_and_quiet_prs_count_only_in_the_new_figures(team):
    pulls = pull(), pull(2, [], lines=70)
    flags = {"review_cmd": prints(*ONE_OF_EACH, graded("bug", 9)), "max_findings": 7}
    result = team.run(*pulls, **flags, grade=None)
    assert dict(result.grades) == dict.fromkeys(GRADES, 2) | {"nit": 4, "ungraded": 0}
    assert (result.useful_rate, result.quiet_prs) == (5 / 14, 1)
    assert (result.noise_per_pr, result.noise_upper) == ((4 + 5) / 2, (5 + 6) / 2)
    assert result.noise_per_pr_ci[0] < 4.5 < result.noise_per_pr_ci[1]
    assert result.useful_rate_ci[0] < 5 / 14 < result.useful_rate_ci[1]
    assert not any("Please mend" in prompt for prompt in grade_prompts(team))
    assert "60 +a_60 = 60" in grade_prompts(team)[0]

    plain = team.run(*pulls, **flags, outdir="plain")
    same = {"recall", "precision", "findings", "f1", "findings_per_pr", "over_budget", "per_pr", "controls"}
    assert plain.model_dump(include=same) == result.model_dump(include=same)
    assert (plain.grades, plain.useful_rate, plain.quiet_prs) == (None, None, None)
    compared = api.compare(plain, result)
    assert (compared.precision.difference, compared.useful_rate, compared.noise_per_pr) == (0, None, None)
    assert "grade" in compared.changed


def test_a_repeat_is_noise_in_the_same_words_or_in_others(team):
    reworded = {"path": "src/a.py", "line": 62, "body": "Once more, quite differently: bug2 [bug]"}
    findings = graded("bug", 2), graded("bug", 2, 5), reworded, graded("bug", 3), graded("bug", 1, 20)
    result = team.run(review_cmd=prints(*findings, graded("bug", 1, 21)), grade=True)
    assert (result.grades.bug, result.useful, result.repeats, result.noise_per_pr) == (6, 3, 3, 3)


def test_a_failed_grade_is_ungraded_and_passes_nothing_until_it_is_made(tmp_path):
    broken = [True]

    def judge(seen):
        return "Hm." if broken and "bug2" in fenced(seen.prompt, "FINDING") else whole.graded_as_told(seen)

    with whole.team(tmp_path, judge) as team:
        flags = {"review_cmd": prints(graded("bug", 1, 20), graded("bug", 2)), "grade": None, "max_noise": 5}
        result = team.run(**flags)
        assert (result.grades.ungraded, result.grades.wrong, result.exit_code) == (1, 0, 75)
        assert (result.useful_rate, result.noise_per_pr, result.noise_upper) == (0.5, 0, 1)
        assert api.compare(result, result).exit_code == 75
        evalkit("baseline", "run", cwd=tmp_path, expect=75)
        broken.clear()
        again = team.run(**flags)
        assert (again.useful_rate, again.noise_upper, again.exit_code) == (1, 0, 0)


def test_a_judge_that_fails_the_grader_s_check_grades_nothing_and_stops_only_a_run_that_asked(tmp_path):
    def judge(seen):
        return '{"grade": "bug"}' if seen.prompt.startswith("TASK: grade") else whole.same_bug(seen)

    with whole.team(tmp_path, knows_the_pairs(judge)) as team:
        flags = {"review_cmd": prints(*ONE_OF_EACH), "check_judge": None}
        for asking in ({"grade": True}, {"grade": None, "max_noise": 9}):
            with pytest.raises(api.EvalkitError, match="failed the grader's check"):
                team.run(**flags, **asking)
        assert not list((tmp_path / "run").glob("reviews/*.jsonl"))
        result = team.run(**flags, grade=None)
    assert (result.recall, result.exit_code, result.grades.ungraded) == (1, 0, 7)
    assert (result.useful_rate, result.noise_per_pr, result.useful_credible) == (None, None, False)
    assert "grader_failed" in [notice.code for notice in result.notices]


def test_useful_findings_are_credible_only_above_the_floor_and_silence_passes_no_gate(team, tmp_path):
    pulls = [pull(number, lines=70 + number) for number in range(1, 7)]
    flags = {"controls": "basic", "grade": None, "check_judge": None, "max_noise": 1}
    good = team.run(*pulls, review_cmd=prints(graded("bug", 2), graded("bug", 3), graded("nit", 4)), **flags)
    assert (good.credible, good.useful_credible, good.exit_code) == (False, True, 0)
    assert (good.controls.floor_useful_rate, good.controls.floor_findings) == (0, 24)
    assert good.judge.grader_check.right == good.judge.grader_check.pairs
    unsure = prints(graded("bug", 2), graded("bug", 3), graded("nit", 4), graded("unsure", 5))
    assert team.run(*pulls, review_cmd=unsure, **flags).exit_code == 3
    assert team.run(*pulls, review_cmd="echo []", **flags).exit_code == 3

    with whole.team(
        tmp_path, lambda _: '{"substantive": true, "match": false, "grade": "improvement"}'
    ) as lax:
        spam = lax.run(*pulls, review_cmd=prints(graded("bug", 2)), **flags | {"check_judge": False})
    assert (spam.useful_rate, spam.noise_upper, spam.useful_credible, spam.exit_code) == (1, 0, False, 3)


def test_compare_and_a_baseline_give_verdicts_on_the_useful_rate_and_the_noise(team):
    pulls = [pull(number, [] if number > 6 else None, lines=70 + number) for number in range(1, 9)]
    found = graded("bug", 1, 20), graded("bug", 2), graded("unsure", 3)
    nits = [graded("nit", bug) for bug in range(4, 9)]
    calm = team.run(*pulls, review_cmd=prints(*found), grade=True, outdir="calm")
    noisy = team.run(*pulls, review_cmd=prints(*found, *nits), grade=True, outdir="noisy", max_findings=7)
    silent = team.run(*pulls, review_cmd="echo []", grade=True, outdir="silent")
    compared = api.compare(calm, noisy, fail_if_worse=True)
    assert (compared.useful_rate.verdict, compared.noise_per_pr.verdict) == ("worse", "worse")
    assert (compared.noise_per_pr.difference, compared.noise_per_pr.prs, compared.exit_code) == (5, 8, 3)
    assert api.compare(noisy, calm).noise_per_pr.verdict == "better"
    assert api.compare(noisy, silent).noise_per_pr.verdict == "cannot tell"

    evalkit("baseline", "noisy", "--out", "noisy.json", cwd=team.folder)
    figures = {"useful_rate", "noise_per_pr", "precision"}
    from_baseline = api.compare(calm, team.folder / "noisy.json")
    assert from_baseline.model_dump(include=figures) == compared.model_dump(include=figures)


def test_a_dry_run_counts_at_least_the_calls_that_grading_makes(team):
    pulls, flags = (pull(), pull(2, [], lines=70)), {"review_cmd": prints(*ONE_OF_EACH), "controls": "basic"}
    without = team.run(*pulls, **flags, dry_run=True)
    expected = team.run(*pulls, **flags, dry_run=True, grade=None)
    assert not team.judge.seen
    assert (without.graded, expected.graded, expected.quiet_prs) == (False, True, 1)
    team.run(*pulls, **flags, grade=None)
    assert without.judge.calls < len(team.judge.seen) <= expected.judge.calls
    assert team.run(*pulls, **flags, dry_run=True, grade=None).judge.calls == 0


def test_findings_that_exist_already_are_noise_on_a_quiet_pr_too(team):
    posted = [comment(bug, 60, reviewer="lint[bot]") | {"body": f"bug{bug} [wrong]"} for bug in (7, 8)]
    by_bot = team.run(pull(1, [comment(1), posted[0]]), pull(2, posted), posted_by="lint", grade=True)
    assert (by_bot.noise_per_pr, by_bot.quiet_prs, by_bot.findings) == (1.5, 1, 1)
    filed = team.run(pull(2, []), findings=[graded("bug", 2) | {"number": 2}], grade=True, outdir="filed")
    assert (filed.useful_rate, filed.recall, filed.precision, filed.exit_code) == (1, None, None, 0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"grade": True, "judge_model": "overlap"}, "overlap cannot grade"),
        ({"grade": None, "max_noise": 1, "judge_model": "overlap"}, "overlap cannot grade"),
        ({"grade": False, "max_noise": 1}, "--no-grade turns them off"),
        ({"grade": None, "max_noise": 1, "task": "hunk"}, "needs --task pr"),
    ],
)
def test_grades_that_cannot_be_had_are_refused_before_any_work(team, flags, message):
    with pytest.raises(api.EvalkitError, match=message):
        team.run(review_cmd="echo []", **flags)
    assert not (team.folder / "run").exists()


def test_a_command_judges_without_grades_unless_they_are_asked_for(team):
    judge = {
        "judge_model": None,
        "judge_cmd": """echo '{"substantive": true, "match": false, "grade": "old"}'""",
    }
    assert team.run(review_cmd=prints(graded("bug", 2)), grade=None, **judge).grades is None
    assert team.run(review_cmd=prints(graded("bug", 2)), grade=True, **judge).grades.old == 1


@pytest.mark.parametrize(("reads_the_code", "rate"), [(True, 1), (False, 0)])
def test_a_found_bug_is_graded_again_on_its_twin(tmp_path, reads_the_code, rate):
    def judge(seen):
        if not seen.prompt.startswith("TASK: grade"):
            return judging(seen)
        assert "Mend" not in seen.prompt
        is_there = "flaw_" in fenced(seen.prompt, "DIFF") or not reads_the_code
        return json.dumps({"grade": "bug" if is_there and "This is bug" in seen.prompt else "wrong"})

    with whole.team(tmp_path, judge) as team, provider(reviewing) as model:
        flags = {"review_model": model.spec("openai", "half"), "controls": "basic", "grade": None}
        result = team.run(*map(change, range(1, 13)), **flags)
    assert (result.controls.grader_twins, result.controls.grader_twin_rate) == (6, rate)
    assert ("grader_misses_twins" in [notice.code for notice in result.notices]) != reads_the_code


def test_with_a_tree_the_judge_sees_the_finding_s_whole_file(team):
    repo = Repo(team.folder / "clone")
    repo.commit({"src/a.py": "far_above = 1\n" + "\n" * 30, "other.py": "unrelated = 1\n"})
    commit = repo.commit({"src/a.py": "far_above = 1\n" + "\n" * 30 + "changed = 1\n"})
    repo.commit({"src/a.py": "the_fix = 1\n"})
    line = repo.pull(1, [comment(1, 32, commit=commit)], commit)
    team.run(line, review_cmd=prints(graded("bug", 2, 32)), grade=None, tree=True, clone=repo.path)
    [prompt] = grade_prompts(team)
    assert "\n1 far_above = 1\n" in fenced(prompt, "FILE")
    assert not any(text in prompt for text in ("unrelated", "the_fix"))


def test_runs_on_quiet_prs_alone_are_gated_by_their_grades_and_a_failed_review_passes_nothing(team):
    pulls = [pull(number, [], lines=70 + number) for number in range(1, 9)]
    found = prints(graded("bug", 2))
    reviewers = {
        "calm": found,
        "noisy": prints(graded("bug", 2), *(graded("nit", bug) for bug in (3, 4, 5))),
        "silent": "echo []",
        "failing": f"grep -q a_78 && exit 2; {found}",
    }
    runs = {
        name: team.run(*pulls, review_cmd=cmd, grade=True, outdir=name) for name, cmd in reviewers.items()
    }
    exits = [api.compare(runs["calm"], run, fail_if_worse=True).exit_code for run in runs.values()]
    assert exits == [0, 3, 3, 75]
    evalkit("baseline", "failing", cwd=team.folder, expect=75)
