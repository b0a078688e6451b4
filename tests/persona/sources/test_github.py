import time

import pytest
import stamina

from evalkit.errors import EvalkitError, UsageError
from evalkit.persona.authoring.dataset_builder import build_dataset
from evalkit.persona.records.targets import parse_repository
from evalkit.persona.settings import SourceSettings
from evalkit.persona.sources.github.access import find_access
from evalkit.persona.sources.github.client import open_github
from tests.support.cli import evalkit
from tests.support.github import COMMIT, HUNK, GitHubStandIn, comment
from tests.support.runs import read_lines

TOKEN = "made-up-for-this-test"


@pytest.fixture(autouse=True)
def setting(github, monkeypatch, tmp_path):
    github.add_pull("acme/api", 12, [comment("alice", f"Number {n}.") for n in range(150)])
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    monkeypatch.setenv("PATH", str(tmp_path))
    with stamina.set_testing(True, attempts=4):
        yield


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    return slept


def test_all_pages_are_read_with_the_token(prepare, github):
    assert prepare(12).pulls[0].comments == 150
    assert {seen.headers["authorization"] for seen in github.requests} == {f"Bearer {TOKEN}"}


def test_an_enterprise_server_is_read_under_its_prefix(prepare):
    with GitHubStandIn(prefix="/api/v3", page_size=1) as server:
        server.add_pull("acme/api", 12, [comment("alice", "One."), comment("alice", "Two.")])
        assert prepare(12, github_url=f"{server.url}/").pulls[0].comments == 2


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (401, {"message": f"Bad credentials {TOKEN}"}, "refused the token from GH_TOKEN.*Replace it"),
        (403, {"message": "SAML enforcement"}, "SAML enforcement.*give the token"),
        (404, None, "no acme/api#12.*private"),
        (500, b"oops", "500.*Try again"),
        (None, None, "cannot reach GitHub.*Check the network"),
        (200, b"<html>", "not that of GitHub's API.*/api/v3"),
    ],
)
def test_a_refusal_names_cause_and_remedy_but_not_the_token(prepare, github, status, body, message):
    github.fail("pulls/12$", status, body=body, times=9)
    with pytest.raises(EvalkitError, match=message) as raised:
        prepare(12)
    assert TOKEN not in str(raised.value)


def test_a_passing_fault_is_retried_and_the_log_has_no_token(github, tmp_path):
    github.fail("comments", 502)
    github.fail("pulls/12$", None)
    flags = ["--repo", "acme/api", "--reviewer", "alice", "--pr", 12, "--github-url", github.url]
    done = evalkit("prep", "-v", *flags, cwd=tmp_path)
    assert "status=502" in done.stderr
    assert TOKEN not in done.stderr + done.stdout


@pytest.mark.parametrize("status", [406, 422, 500, 503])
def test_a_diff_that_github_cannot_make_leaves_the_hunks_without_context(prepare, github, capsys, status):
    github.fail("compare", status, times=9)
    assert prepare(12).pulls[0].without_context == 150
    assert ("pass --refresh" in capsys.readouterr().err) == (status >= 500)


def test_a_slow_diff_costs_the_whole_pr_task_and_a_dataset_only_that_revision(prepare, github, tmp_path):
    comments = [comment("alice", "One."), comment("alice", "Two.", commit="d" * 40)]
    github.add_pull("acme/api", 13, comments, diffs={COMMIT: {"src/load.py": HUNK}})
    github.fail("compare/.*ddd", 500, times=99)
    prepared = prepare(13, task="pr")
    assert (prepared.pulls[0].comments, prepared.pulls[0].without_context) == (1, 1)
    assert "no diff" in prepared.warnings[0]

    chosen = SourceSettings(repo="acme/api", prs="13", github_url=github.url, reviewer="all")
    build_dataset(chosen, tmp_path / "team.jsonl", None, append=False)
    (line,) = read_lines(tmp_path / "team.jsonl")
    assert (len(line["comments"]), [one["commit"] for one in line["revisions"]]) == (2, [COMMIT])


def test_an_outage_is_not_kept_as_a_pr_without_a_diff(prepare, github, tmp_path):
    answer = github.answer

    def going_down(seen):
        if "compare" in seen.path:
            github.fail("", 503, times=99)
        return answer(seen)

    github.answer = going_down
    with pytest.raises(EvalkitError, match=r"503.*Try again"):
        prepare(12)
    assert not list(tmp_path.glob("truth/*"))


@pytest.mark.parametrize(("largest", "after"), [(50, 0), (10, 0), (50, 100), (10, 100)])
def test_pages_that_are_too_slow_are_read_in_smaller_ones(prepare, github, largest, after):
    answer = github.answer

    def slow(seen):
        size, page = int(seen.query.get("per_page", 0)), int(seen.query.get("page", 1))
        return (502, {}, b"Bad Gateway") if size > largest and size * page > after else answer(seen)

    github.answer = slow
    assert prepare(12).pulls[0].comments == 150
    with open_github(parse_repository(None, "acme/api"), github.url) as client:
        assert [one.id for one in client.latest_comments()] == list(range(150, 0, -1))


def test_pages_that_fail_at_every_size_are_an_error(prepare, github):
    github.fail("comments", 502, times=99)
    with pytest.raises(EvalkitError, match=r"502.*Try again"):
        prepare(12)


@pytest.mark.parametrize(("status", "body"), [(404, None), (403, None), (200, b"<html>")])
def test_a_pasted_host_that_does_not_answer_as_github_points_to_datasets(prepare, github, status, body):
    github.fail("pulls", status, body=body)
    with pytest.raises(EvalkitError, match=r"If git\.acme\.test is not GitHub.*--dataset"):
        prepare(12, repo="https://git.acme.test/acme/api")


def test_a_short_rate_limit_is_waited_out(prepare, github, waits):
    github.fail("pulls/12$", 429, headers={"Retry-After": 7})
    github.fail("comments", 403, body={"message": "You have exceeded a secondary rate limit"})
    prepare(12)
    assert waits == [7, 60]


def test_a_long_rate_limit_says_when_it_ends(prepare, github, waits, monkeypatch):
    monkeypatch.delenv("GH_TOKEN")
    reset = (int(time.time()) // 60 + 30) * 60 + 30
    github.fail("pulls", 403, headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset})
    with pytest.raises(
        EvalkitError, match=time.strftime("until %H:%M UTC.*GH_TOKEN", time.gmtime(reset + 30))
    ):
        prepare(12)
    assert waits == []


def test_a_renamed_repository_is_followed_and_both_names_are_scrubbed(prepare, github, tmp_path):
    code = "+quorvex.start()  # see github.com/acme/api"
    github.add_pull("acme/quorvex", 7, [comment("alice", "Hm.", diff_hunk=code)])
    for path in ("pulls/7", "pulls/7/comments"):
        github.fail(f"/api/{path}$", 301, headers={"Location": f"/repos/acme/quorvex/{path}"})
    prepare(7)
    assert "authorization" in github.requests[1].headers
    assert not any(name in (tmp_path / "blind/api-7.hunks.jsonl").read_text() for name in ("quorvex", "api"))


def test_the_token_follows_no_redirect_or_link_to_another_origin(prepare, github):
    with GitHubStandIn().add_pull("acme/api", 12, []) as other:
        github.fail("pulls/12$", 301, headers={"Location": f"{other.url}/repos/acme/api/pulls/12"})
        github.fail("comments", 200, headers={"Link": f'<{other.url}/next>; rel="next"'}, body=[])
        with pytest.raises(EvalkitError, match="leads away"):
            prepare(12)
    assert ["authorization" in seen.headers for seen in other.requests] == [False]


def access(repo="acme/api", url=None):
    found = find_access(parse_repository(None, repo), url)
    return found.url, found.token


def test_tokens_are_taken_in_order(monkeypatch, tmp_path):
    (tmp_path / "gh").write_text('#!/bin/sh\necho "gh-$4"\n')
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("GITHUB_TOKEN", "second")
    monkeypatch.delenv("GITHUB_API_URL")  # nothing is dialled here
    for variable, token in (("GH_TOKEN", TOKEN), ("GITHUB_TOKEN", "second")):
        assert access() == ("https://api.github.com", token)
        monkeypatch.delenv(variable)
    assert access()[1] == "gh-github.com"


def test_a_host_gets_a_token_only_once_the_user_has_called_it_github(monkeypatch):
    monkeypatch.delenv("GITHUB_API_URL")  # nothing is dialled here
    assert access("https://git.acme.test/acme/api") == ("https://git.acme.test/api/v3", None)
    monkeypatch.setenv("GH_HOST", "git.acme.test")
    assert access() == ("https://git.acme.test/api/v3", TOKEN)
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "enterprise")
    assert access()[1] == "enterprise"
    assert access("https://github.com/acme/api") == ("https://api.github.com", TOKEN)


def test_a_bad_token_or_address_is_refused_without_being_shown(monkeypatch):
    with pytest.raises(UsageError) as address:
        access(url="https://me:hunter2@git.acme.test")
    monkeypatch.setenv("GH_TOKEN", "hunter2\nmore")
    with pytest.raises(EvalkitError) as token:
        access()
    assert "hunter2" not in f"{address.value}{token.value}"


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(prepare, monkeypatch):
    monkeypatch.setenv("https_proxy", "odd://me:hunter2@127.0.0.1:9")
    with pytest.raises(EvalkitError, match="HTTPS_PROXY") as refusal:
        prepare(12)
    assert "hunter2" not in str(refusal.value)
