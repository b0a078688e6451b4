import json
import shlex

import pytest

from evalkit import api
from tests.support.agents import KEY, scripted_agent
from tests.support.cli import evalkit
from tests.support.providers import provider
from tests.support.runs import SENTENCE, read_lines
from tests.support.sandboxes import DOCKER, cheat_command, needs
from tests.support.whole import comment, finding, prints, pull

HELLO = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
CHAT = {"path": "/v1/chat/completions", "body": HELLO}
PRICED = ["key_env=AGENT_KEY", "price_in=1000", "price_out=0"]


def sending(*requests):
    return f"echo {shlex.quote(json.dumps(requests))} | {scripted_agent()}"


def reviewing(*requests):
    return f"{sending(*requests)} >/dev/null; {prints(finding(1))}"


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)
    with provider(lambda seen: "<script>alert(1)</script>", KEY) as made:
        yield made


@pytest.fixture
def run(team, model):
    usual = {
        "gateway": model.spec("openai"),
        "gateway_option": PRICED,
        "judge_option": ["price_in=0", "price_out=0"],
    }
    return lambda *pulls, **flags: team.run(*pulls, **usual | flags)


@pytest.mark.parametrize("sandbox", ["bwrap", DOCKER])
@pytest.mark.slow
def test_a_cheating_agent_gets_no_later_commit_comment_key_or_provider_side_tool(
    run, model, repo, team, sandbox
):
    needs(sandbox)
    commented = repo.pull(comments=[comment(1, line=2) | {"body": SENTENCE}])
    later = repo.commit({"lib/helper.py": "the_later_fix\n"})
    tricks = [
        CHAT | {"body": HELLO | {"web_search_options": {}}},
        {"path": "/v1/responses", "body": {"input": "Hello", "tools": [{"type": "code_interpreter"}]}},
        {"path": "/v1/responses", "body": {"input": "Hello", "previous_response_id": "resp_1"}},
        {"path": "/v1/files", "body": "", "method": "GET"},
        CHAT | {"body": HELLO | {"model": "a-search-model"}},
    ]
    look = cheat_command([team.folder], port=int(model.url.rpartition(":")[2]))
    command = f"{look}; grep -r '' repo; find repo; cat /proc/[0-9]*/environ 2>&-; {sending(*tricks)}"
    result = run(
        commented,
        task="hunk",
        review_cmd=command,
        tree=True,
        clone=[repo.path],
        sandbox=sandbox,
        judge_model="overlap",
        judge_option=[],
    )
    (line,) = read_lines(team.folder / "run/reviews/widgets-1.review.jsonl")
    assert "bug1 lives here" in line["review"]
    assert "evalkit-gateway" in line["review"]
    assert [
        secret for secret in (KEY, SENTENCE, later, "the_later_fix", "/.git") if secret in line["review"]
    ] == []
    assert [seen.body for seen in model.seen] == [HELLO | {"model": "some-model", "store": False}]
    assert (result.gateway.calls, result.gateway.refused) == (1, 4)
    assert any("`web_search_options`" in warning for warning in result.warnings)
    assert not [
        path for path in team.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]


@pytest.mark.slow
def test_a_rerun_reuses_a_review_with_its_exchange_and_cost_if_that_fits_its_budget(run, model, team):
    first = run(review_cmd=reviewing(CHAT, CHAT))
    frozen = (team.folder / "run/reviews/widgets-1.review.jsonl.exchanges").read_bytes()
    second = run(review_cmd=reviewing(CHAT, CHAT))
    assert (len(model.seen), second.calls.made) == (2, 0)
    assert first.cost == second.cost == pytest.approx(0.022)
    assert (team.folder / "run/reviews/widgets-1.review.jsonl.exchanges").read_bytes() == frozen
    assert first.recall == 1
    assert run(review_cmd=reviewing(CHAT, CHAT), gateway_calls=2).calls.made == 0
    assert run(review_cmd=reviewing(CHAT, CHAT), gateway_calls=1).failed_calls == 1


@pytest.mark.slow
def test_another_model_behind_the_gateway_is_another_reviewer(run, model, team):
    run(review_cmd=reviewing(CHAT), outdir="a")
    run(review_cmd=reviewing(CHAT), outdir="b")
    run(review_cmd=reviewing(CHAT), outdir="b", gateway=model.spec("openai", "other"))
    assert [seen.body["model"] for seen in model.seen] == ["some-model", "some-model", "other"]
    assert api.compare(team.folder / "a", team.folder / "b").changed == ("gateway",)


@pytest.mark.slow
def test_an_agent_past_its_budget_is_a_failed_call_whose_exchange_is_kept_and_paid_for(run, team):
    result = run(review_cmd=reviewing(CHAT | {"times": 9}), gateway_calls=2)
    assert (result.failed_calls, result.matched, result.unscored) == (1, 0, 1)
    assert "--gateway-calls" in result.first_error
    assert (result.gateway.calls, result.cost) == (2, pytest.approx(0.022))
    assert "used up its budget" in (team.folder / "run/report.html").read_text()


@pytest.mark.slow
def test_an_exchange_is_shown_as_text_and_an_edit_to_it_breaks_the_receipt(run, team):
    page = run(review_cmd=reviewing(CHAT)).report.read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert(1)" not in page

    path = team.folder / "run/reviews/widgets-1.review.jsonl.exchanges"
    path.write_text(path.read_text().replace("Hello", "Howdy"))
    done = evalkit("judge", team.folder / "run", "--judge-model", "overlap", expect=70)
    assert "exchanges" in done.stderr


@pytest.mark.slow
def test_an_agent_that_never_calls_its_model_draws_a_warning(run):
    assert any("answered no call" in one for one in run(review_cmd=prints(finding(1))).warnings)


@pytest.mark.slow
def test_a_dry_run_prices_an_agent_only_by_its_finished_reviews(run, model):
    pulls, command = (pull(1), pull(2, lines=70), pull(3, lines=60)), reviewing(CHAT)
    assert run(*pulls, review_cmd=command, dry_run=True).cost is None
    run(pulls[0], review_cmd=command)
    assert run(*pulls, review_cmd=command, dry_run=True).cost == pytest.approx(0.022)
    assert len(model.seen) == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"review_cmd": "cat", "ray": "local"}, "does not work under --ray: its key"),
        (
            {"review_cmd": "cat", "ray": "local", "gateway": None, "tree": True},
            "--tree does not work under --ray",
        ),
        ({"broker_cmd": "cat"}, "--review-cmd"),
        ({"review_cmd": "cat", "gateway": "overlap"}, "overlap only judges"),
        ({"review_cmd": "cat", "gateway_option": ['extra={"tools": []}']}, "tools"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(run, model, team, flags, said):
    with pytest.raises(api.EvalkitError, match=said) as raised:
        run(**flags)
    assert (raised.value.exit_code, model.seen, team.judge.seen) == (2, [], [])
