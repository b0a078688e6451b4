"""What a reviewer is shown, and which distant comments its findings can earn."""

import json

import pytest

from evalkit import api
from tests.support.cli import evalkit
from tests.support.providers import provider
from tests.support.whole import comment, fenced, prints, pull

pytestmark = pytest.mark.slow


def test_a_concern_raised_once_earns_the_comment_in_the_file_that_it_names(team):
    comments = [comment(1), comment(1, 70, "src/b.py"), comment(1, 70)]
    once = {"path": "src/a.py", "line": 20, "body": "This is bug1, at src/a.py:20 and in b.py too."}
    result = team.run(pull(1, comments), review_cmd=prints(once))
    assert [score.match for score in result.scores] == [True, True, False]
    assert (result.precision, result.scores[1].review_place) == (1, "src/a.py:20")

    asked = sorted(team.matches)
    evalkit("pairs", "run", "--out", "pairs.jsonl", cwd=team.folder)
    pairs = [json.loads(line) | {"match": True} for line in (team.folder / "pairs.jsonl").open()]
    (team.folder / "pairs.jsonl").write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    team.judge.seen.clear()
    evalkit("calibrate", "pairs.jsonl", "--judge-model", team.judge.spec("openai"), cwd=team.folder)
    assert sorted(team.matches) == asked


def test_a_finding_reaches_three_distant_comments_at_most_and_none_that_does_not_count(team):
    comments = [comment(1, 30, "src/b.py") | {"body": "thanks"}]
    comments += [comment(1, line, "src/b.py") for line in (40, 50, 60, 70)]
    names_all = {"path": "src/a.py", "line": 1, "body": "This is bug1, as in src/b.py, and in b_70."}
    result = team.run(pull(1, comments), review_cmd=prints(names_all))
    assert [score.match for score in result.scores] == [False, True, True, False, True]


def test_a_floor_reviewer_tries_to_reach_every_comment_by_naming_everything(team):
    team.run(pull(), pull(2, lines=70), review_cmd="echo []", controls="basic")
    assert any("src/b.py, a_1," in fenced(prompt, "REVIEW") for prompt in team.matches)


def test_a_model_sees_line_numbers_and_a_command_a_plain_diff(team):
    with provider(lambda _: "[]") as model:
        team.run(review_model=model.spec("openai"))
        assert "\n20 +a_20 = 20\n" in model.seen[0].prompt
        (own := team.folder / "own.md").write_text("$persona\n$diff")
        team.run(review_model=model.spec("openai"), review_prompt=own)
        assert "\n+a_20 = 20\n" in model.seen[1].prompt
        team.run(review_model=model.spec("openai"), context_chars=900)
        assert max(len(seen.prompt.partition("<diff>")[2]) for seen in model.seen[2:]) < 910
    assert team.run(review_cmd="grep -qx '+a_20 = 20' && echo 'src/a.py:20: bug1'").recall == 1


@pytest.mark.parametrize("task", ["pr", "hunk"])
def test_intent_is_shown_only_when_asked_for_scrubbed_and_never_where_it_quotes_a_comment(team, task):
    remark = comment(1) | {"body": "Please mend bug1 before merging, as it loses the last row of each file."}
    told = pull(1, [remark]) | {"title": "Load rows lazily", "description": "Asked for by @alice."}
    edited = pull(2, [remark], lines=70) | {"title": "Sort rows", "body": f"Done: {remark['body']}"}
    with provider(lambda _: "[]") as model:
        flags = {"review_model": model.spec("openai"), "task": task, "grade": None, "judge_model": "overlap"}
        team.run(told, edited, **flags)
        assert not any("rows" in seen.prompt for seen in model.seen)
        model.seen.clear()
        result = team.run(told, edited, **flags, intent=True)
        first, second = (seen.prompt for seen in model.seen)
        assert "Load rows lazily\n\nAsked for by @" in first
        assert "Sort rows" in second
        assert not any(secret in first + second for secret in ("alice", "bug1"))
        assert "intent_withheld" in [notice.code for notice in result.notices]

        (own := team.folder / "own.md").write_text("$persona $diff $context $hunk")
        with pytest.raises(api.EvalkitError, match=r"lacks \$intent"):
            team.run(told, edited, **flags, intent=True, review_prompt=own)
    (team.folder / "run/blind/widgets-2.intent.jsonl").write_text(json.dumps({"intent": remark["body"]}))
    with pytest.raises(api.EvalkitError, match="title or description quotes"):
        team.run(told, edited, review_cmd="echo []", task=task, intent=True)
