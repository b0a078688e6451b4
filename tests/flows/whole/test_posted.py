"""Findings that exist already."""

import json
from pathlib import Path

import pytest

from evalkit import api
from tests.support import github as stand_in
from tests.support import whole
from tests.support.cli import evalkit, evalkit_json
from tests.support.machine import shared_data
from tests.support.whole import comment, finding, prints, pull

pytestmark = pytest.mark.slow


def at(hour):
    return {"created_at": f"2024-05-01T{hour:02}:00:00Z"}


def posted(bug, hour, line=20, **more):
    return comment(bug, line, reviewer="robot[bot]", **at(hour)) | more


def test_a_bot_s_comment_counts_only_before_the_person_s_and_on_the_same_revision(team):
    people = [comment(1, **at(5)), comment(2, **at(2)), comment(3, **at(5)), comment(4, **at(5))]
    bots = [
        posted(1, 1),
        posted(2, 3),
        posted(3, 1, commit="c2"),
        posted(4, 6),
        posted(4, 1, reply=True),
        posted(4, 1, reviewer="other[bot]"),
        posted(4, 1, body="<!-- bug4 -->"),
        posted(4, 1, body="Hm.\n<details>bug4</details>"),
    ]
    result = team.run(pull(1, people + bots, commits=("c1", "c2")), posted_by="@Robot")
    assert [score.match for score in result.scores] == [True, False, False, False]
    assert (result.findings, result.findings_matched, result.isolation) == (3, 1, "unverified")
    notes = " ".join(result.notes)
    assert all(
        words in notes for words in ("lowers its recall", "Posted after", "drew no comment", "boilerplate")
    )
    assert not result.warnings
    assert "not isolated" in result.report.read_text()


def test_a_poster_that_is_not_marked_as_a_bot_is_not_its_own_truth_and_missing_dates_draw_a_warning(team):
    result = team.run(pull(1, [comment(1), comment(2, reviewer="Copilot")]), posted_by="copilot")
    assert (result.comments, result.recall, result.findings) == (1, 0, 1)
    assert "created_at is missing" in result.warnings[0]


def test_prs_that_the_bot_may_not_have_seen_are_named_and_a_late_finding_says_why_it_is_unmatched(team):
    comments = [comment(1, **at(2)), posted(1, 3), comment(2, 70, **at(9))]
    result = team.run(pull(1, comments), pull(2), posted_by="robot")
    assert any("posted nothing on 1 of these 2 PRs" in text for text in result.warnings)
    assert "posted after the comment near it" in result.report.read_text()


def test_a_login_that_posted_nothing_is_an_error_that_names_those_who_did(team):
    with pytest.raises(api.EvalkitError, match=r"rabbit posted no.*robot\[bot\] \(1\)"):
        team.run(pull(1, [comment(1), posted(1, 1)]), posted_by="rabbit")


def test_a_bot_on_github_is_listed_and_scored_even_where_the_commit_is_gone(tmp_path):
    bot = {"user": {"login": "Copilot", "type": "Bot"}}
    comments = [
        stand_in.comment("alice", "The handle is never closed.", **at(2)),
        stand_in.comment("x", "The handle is never closed, dear dave.", **at(1)) | bot,
    ]
    with stand_in.GitHubStandIn() as github:
        github.add_pull("acme/api", 12, comments)
        source = "--repo", "acme/api", "--github-url", github.url
        listed = evalkit_json("persona", "reviewers", *source)
        assert "--posted-by Copilot" in evalkit("persona", "reviewers", *source).stdout
        flags = "--last", 5, "--judge-model", "overlap", "--outdir", tmp_path
        done = evalkit("persona-eval", *source, *flags, "--posted-by", "Copilot", env={"REVIEW_CMD": "cat"})
    assert [[one["login"] for one in listed[key]] for key in ("reviewers", "bots")] == [
        ["alice"],
        ["Copilot"],
    ]
    assert "(not isolated)" in done.stdout
    [score] = api.load_run(tmp_path).scores
    assert score.match
    assert "dear dave" in score.review
    assert "dave" not in (tmp_path / "scores/api-12.jsonl").read_text()


def test_a_filed_finding_without_a_commit_meets_every_revision_and_counts_once(team):
    given = pull(
        1, [comment(1), comment(1, commit="c2" * 20), comment(2, commit="c2" * 20)], ("c1", "c2" * 20)
    )
    findings = [
        finding(2, commit="c1"),
        finding(1, path="file:///ci/acme/widgets/src/a.py"),
        finding(2, commit="c1"),
        finding(2, commit="c2c2c2c"),
        finding(1, number=9),
    ]
    result = team.run(given, pull(2), findings=findings, max_findings=2, task=None)
    assert [score.match for score in result.scores] == [True, True, True, False]
    assert (result.findings, result.findings_matched, result.over_budget) == (3, 2, 1)
    assert (result.findings_per_pr, result.isolation) == (1.5, "unverified")
    assert any("drew no comment, and so left out: 1." in note for note in result.notes)


def test_a_findings_file_that_is_broken_or_about_nothing_here_is_refused_with_the_cause(team):
    elsewhere = whole.pull(2) | {"repo": "acme/gears"}
    for words, findings in {
        'line 2: the key "body" is missing': [finding(1), {"path": "a.py"}],
        "is empty": [],
        "no finding on these pull requests.*acme/widget#1": [finding(1, repo="acme/widget")],
        "names the repository fork/gears": [finding(1), finding(1, repo="fork/gears", number=2)],
        "is on a commit that people commented on. The first is on c9": [finding(1, commit="c9")],
    }.items():
        with pytest.raises(api.EvalkitError, match=words):
            team.run(whole.pull(), elsewhere, findings=findings)
    assert team.run(whole.pull(), elsewhere, findings=[finding(1)]).recall == 0.5


def test_rescoring_keeps_the_answers_that_mean_no_comment_and_applies_them_to_findings(team):
    idle = finding(0, 60) | {"body": "Ship it!"}
    team.run(review_cmd=whole.prints(finding(1), idle), clean="All is well")
    flags = "--judge-model", team.judge.spec("openai"), "--controls", "none", "--no-check-judge", "--no-grade"
    assert evalkit_json("judge", team.folder / "run", *flags)["findings"] == 2
    for more in (("--clean", "ship it"), ()):
        found = evalkit_json("judge", team.folder / "run", *flags, *more)
        assert (found["findings"], found["settings"]["clean"]) == (1, ["All is well", "ship it"])


def test_exported_pairs_give_the_judge_the_prompts_of_the_run(team):
    team.run(findings=[finding(1, 23)])
    [asked], labels = team.matches, team.folder / "labels.jsonl"
    labels.write_text(json.dumps(json.loads(evalkit("pairs", team.folder / "run").stdout) | {"match": True}))
    evalkit("calibrate", labels, "--judge-model", team.judge.spec("openai"), "--fresh")
    assert "3 lines below" in asked
    assert team.matches == [asked, asked]


def test_a_bot_is_paired_with_a_model_on_the_comments_that_both_could_meet(team):
    lost = {"commit": "gone", "diff_hunk": whole.added(3)}
    comments = [comment(2, **lost, **at(5)), comment(1, **at(5)), posted(2, 1, **lost), posted(3, 1)]
    pulls = pull(1, comments), pull(2, comments)
    bot = team.run(*pulls, posted_by="robot", outdir="a")
    compared = api.compare(bot, team.run(*pulls, review_cmd=prints(finding(1)), outdir="b"))
    assert (bot.recall, compared.substantive, compared.difference, compared.precision.difference) == (
        0.5,
        2,
        1,
        1,
    )
    assert "posted_by" in compared.changed


def _lines(name):
    return [json.loads(line) for line in shared_data(f"bots/{name}").read_bytes().splitlines()]


@pytest.mark.parametrize("judge", ["anthropic_claude-opus-4-5-20251101", "openai_gpt-5.2"])
def test_recall_is_the_published_one_with_the_published_matches_as_the_judge(tmp_path, judge):
    """Texts are scrubbed before a judge sees them, so each carries a tag to replay its verdict by."""
    golden, matches = _lines("golden.jsonl"), set()
    numbers = {one["pr"]: number for number, one in enumerate(golden, 1)}
    pulls = [
        {
            "repo": "acme/widgets",
            "number": numbers[one["pr"]],
            "comments": [
                {"body": f"g{numbers[one['pr']]}x{at} {said['comment']}", "substantive": True}
                for at, said in enumerate(one["golden"])
            ],
        }
        for one in golden
    ]

    def replay(seen):
        tags = tuple(whole.fenced(seen.prompt, label).split()[0] for label in ("COMMENT", "REVIEW"))
        return json.dumps({"match": tags in matches})

    published = json.loads(Path(shared_data("bots/published.json")).read_text())[judge]
    with whole.team(tmp_path, replay) as team:
        for tool, figures in published.items():
            findings = []
            for one in (
                one for one in _lines("reviews.jsonl") if (one["judge"], one["tool"]) == (judge, tool)
            ):
                number = numbers[one["pr"]]
                findings += [
                    {"number": number, "body": f"{tool}{at} {text}"}
                    for at, text in enumerate(one["candidates"])
                ]
                matches |= {
                    (f"g{number}x{pair['golden']}", f"{tool}{pair['candidate']}") for pair in one["matches"]
                }
            result = team.run(*pulls, findings=findings, max_findings=100)
            assert (result.matched, result.substantive) == (figures["tp"], 137)
            assert round(100 * result.recall, 1) == figures["recall"]
            if (tool, figures["precision"]) == ("augment", 47.0):
                assert (result.findings_matched, result.findings) == (80, 178)
    assert len(published) == 5
