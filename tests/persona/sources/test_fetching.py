"""GitHub's pull requests are fetched into a dataset under truth/fetched/, and prep reads that."""

import pytest

from evalkit.errors import EvalkitError
from tests.support.datasets import PATCH
from tests.support.github import COMMIT, comment
from tests.support.runs import read_lines

DIFFS = {COMMIT: {"src/load.py": PATCH}}


@pytest.fixture(autouse=True)
def three_pulls(github):
    for number in (1, 2, 3):
        github.add_pull("acme/api", number, [comment("alice", "Old.")], diffs=DIFFS)


@pytest.fixture
def fetched(tmp_path):
    return tmp_path / "truth/fetched/acme+api+alice.jsonl"


def asked_for(github):
    """The PRs that were fetched since the last call."""
    numbers = [int(seen.path.split("/")[-2]) for seen in github.requests if seen.path.endswith("/comments")]
    github.requests.clear()
    return numbers


def bodies(fetched):
    return sorted((line["number"], line["comments"][0]["body"]) for line in read_lines(fetched))


def edit_comments(github):
    for comments in github.comments.values():
        comments[0]["body"] = "New."


def test_a_fetch_that_failed_goes_on_where_it_stopped(prepare, github, fetched):
    github.fail("pulls/3$", 403)
    with pytest.raises(EvalkitError, match="403"):
        prepare(1, 2, 3)
    assert asked_for(github) == [line["number"] for line in read_lines(fetched)] == [1, 2]
    assert [pull.pr for pull in prepare(1, 2, 3).pulls] == [1, 2, 3]
    assert asked_for(github) == [3]


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:-1], lambda text: text[:-40], lambda text: text[:-40] + b"\xc3\0\0\n"],
    ids=["no line end", "torn", "garbled"],
)
def test_a_damaged_line_is_fetched_again_and_no_other(prepare, github, fetched, damage):
    prepare(1, 2)
    whole = fetched.read_bytes()
    fetched.write_bytes(damage(whole))
    github.requests.clear()
    assert [pull.comments for pull in prepare(1, 2, task="pr").pulls] == [1, 1]
    assert asked_for(github) == [2]
    assert fetched.read_bytes() == whole


def test_refresh_fetches_the_selected_prs_again_and_keeps_the_others(prepare, github, fetched, tmp_path):
    prepare(1, 2, 3)
    edit_comments(github)
    github.requests.clear()
    prepare(1, 3, refresh=True)
    assert asked_for(github) == [1, 3]
    assert bodies(fetched) == [(1, "New."), (2, "Old."), (3, "New.")]
    assert read_lines(tmp_path / "truth/api-1.jsonl")[0]["body"] == "New."


def test_a_refresh_that_fails_loses_nothing(prepare, github, fetched):
    prepare(1, 2, 3)
    edit_comments(github)
    github.fail("pulls/2$", 403)
    with pytest.raises(EvalkitError, match="403"):
        prepare(1, 2, 3, refresh=True)
    github.requests.clear()
    prepare(1, 2, 3, task="pr")
    assert github.requests == []
    assert bodies(fetched) == [(1, "New."), (2, "Old."), (3, "Old.")]


@pytest.mark.parametrize("change", [{"task": "pr"}, {"context": "hunk"}])
def test_a_change_of_task_or_context_needs_no_network(prepare, github, change):
    prepare(last=2)
    github.requests.clear()
    again = prepare(last=2, **change)
    assert [(pull.pr, pull.comments, pull.reused) for pull in again.pulls] == [(2, 1, False), (3, 1, False)]
    assert github.requests == []


def test_a_bot_under_test_is_never_shown_the_head_which_may_hold_its_fix(prepare, github, tmp_path):
    diffs = {"head": {"src/load.py": f"{PATCH}\n+FIXED"}}
    github.add_pull(
        "acme/api", 4, [comment("lint[bot]", "Hm.", commit=None)], diffs=diffs, head={"sha": "head"}
    )
    assert prepare(4, reviewer="lint[bot]").pulls[0].without_context == 1
    assert not any("FIXED" in path.read_text() for path in tmp_path.glob("blind/*"))
