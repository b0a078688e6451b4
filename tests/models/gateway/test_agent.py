"""A command in a real sandbox, the gateway, and a provider on loopback."""

import json
import os
import signal
import threading
import time
from contextlib import contextmanager

import pytest

from evalkit import limits
from evalkit.errors import EvalkitError, IncompleteError, UsageError
from evalkit.models.cost_limit import CostLimit, LimitedRequest
from evalkit.models.gateway.connection import SPARE_REQUESTS
from evalkit.models.model import CallFailed, ModelSettings
from evalkit.models.options import ModelOptions
from evalkit.models.roles import open_subject
from evalkit.models.spec import ModelSpec, parse_model
from tests.support.agents import CHAT, HELLO, KEY, MESSAGES, STREAM, scripted_agent
from tests.support.answers import Answer, streamed
from tests.support.providers import EVENTS, Raw, in_turn, provider
from tests.support.sandboxes import DOCKER, eventually, is_sleeping, needs, sleep_mark, sleepers

both_backends = pytest.mark.parametrize("backend", ["bwrap", DOCKER])


@contextmanager
def agent(answer=lambda seen: "fine", kind="openai", command=None, backend="bwrap", calls=5, **settings):
    """A function that has it send some requests, and the provider."""
    with pytest.MonkeyPatch.context() as patch, provider(answer, KEY) as model:
        patch.setenv("AGENT_KEY", settings.pop("key", KEY))
        options = ModelOptions(key_env="AGENT_KEY", price_in=1000, price_out=0)
        gateway = parse_model(model.spec(kind)).with_options(options)
        spec = ModelSpec(
            kind="command", target=command or scripted_agent(), gateway=gateway, gateway_calls=calls
        )
        with open_subject(spec, ModelSettings(sandbox=needs(backend), **settings)) as opened:
            limit = CostLimit(ModelSettings(**settings))
            yield lambda *requests: opened(LimitedRequest(json.dumps(requests), cost_limit=limit)), model


def four_at_once():
    return f"cat >asked; for n in 1 2 3 4; do {scripted_agent()} <asked & done"


def answers(reply):
    return [(status, json.loads(text)) for status, text in json.loads(reply.text)]


@pytest.mark.parametrize("backend", ["bwrap", "unshare", DOCKER])
def test_each_review_is_probed_and_has_its_own_budget_and_exchange(backend):
    with agent(backend=backend, calls=2) as (review, _):
        for reply in (review(CHAT, CHAT), review(CHAT, CHAT)):
            assert [status for status, _ in answers(reply)] == [200, 200]
            assert (reply.probed, reply.exchange.calls, reply.tokens_in) == (True, 2, 22)


def test_no_header_or_query_of_the_agent_s_reaches_the_provider():
    betas = "web-fetch-2025-09-10,interleaved-thinking-2025-05-14,mcp-client-2025-04-04"
    headers = {"x-api-key": "its own", "anthropic-beta": betas, "cookie": "a=b", "host": "elsewhere.test"}
    with agent(kind="anthropic") as (review, model):
        review({"path": "/v1/messages?beta=true", "body": HELLO, "headers": headers})
    (seen,) = model.seen
    assert (seen.path, seen.headers["x-api-key"]) == ("/v1/messages", KEY)
    assert seen.headers["anthropic-beta"] == "interleaved-thinking-2025-05-14"
    assert "cookie" not in seen.headers
    assert seen.headers["host"] in model.url


def test_a_request_that_is_too_large_reaches_no_model_and_the_review_goes_on():
    with agent() as (review, model):
        refused, served = answers(review(CHAT | {"body": "x" * (limits.REQUEST_BYTES + 1)}, CHAT))
    assert (refused[0], served[0], len(model.seen)) == (413, 200, 1)
    assert "8 MiB" in refused[1]["error"]["message"]


def test_the_key_is_taken_out_of_answers_streams_and_errors():
    error = Raw(400, {"error": {"message": f"Bad request with key {KEY}"}})
    echo = Raw(200, "".join(streamed("openai", Answer(f"{KEY} {KEY} "), {})), EVENTS)
    with agent(in_turn(error, f"Your key is {KEY}", echo)) as (review, _):
        reply = review(CHAT, CHAT, STREAM)
    assert [status for status, _ in json.loads(reply.text)] == [400, 200, 200]
    assert KEY not in reply.model_dump_json()


def test_a_command_that_holds_the_real_key_is_refused():
    with pytest.raises(UsageError, match="real key"), agent(command=f"OPENAI_API_KEY={KEY} cat"):
        pass


def test_a_stream_s_usage_is_counted_though_the_agent_did_not_ask_for_it():
    with agent() as (review, _):
        reply = review(STREAM)
    assert (reply.tokens_in, reply.tokens_out) == (11, 3)
    assert "usage" not in reply.text


@pytest.mark.parametrize(
    ("last", "request_"),
    [
        (Raw(400, {"error": {"message": "No."}}), CHAT),
        (Raw(200, "<html>Sign in</html>"), CHAT),
        (Raw(200, {"error": {"message": "Upstream is down"}}), CHAT),
        (Raw(200, next(streamed("openai", Answer("fine"), {})), EVENTS), STREAM),
    ],
    ids=["refused", "not JSON", "an error with status 200", "broken off"],
)
def test_what_an_agent_prints_after_its_model_failed_is_no_review(last, request_):
    with agent(in_turn("fine", last)) as (review, _), pytest.raises(CallFailed, match="last call") as raised:
        review(CHAT, request_)
    assert raised.value.paid_for.tokens_in == 11


@pytest.mark.slow
@pytest.mark.parametrize("late", ["fine", Raw(429, {"error": {"message": "Wait"}}, {"Retry-After": "0"})])
def test_an_agent_that_gives_up_waiting_for_its_model_gave_no_review(late):
    mark, gave_up = sleep_mark(), threading.Event()
    impatient = f"cat >asked; {scripted_agent()} <asked >/dev/null & sleep {mark}; echo No findings."

    def answer_late(seen):
        """End the agent's wait once its request has arrived, and answer when it has left."""
        if not gave_up.is_set():
            gave_up.set()
            os.kill(*eventually(lambda: sleepers(mark)), signal.SIGTERM)
            time.sleep(1)
        return late

    with (
        agent(answer_late, command=impatient) as (review, _),
        pytest.raises(CallFailed, match="before its last call"),
    ):
        review(CHAT)


def test_a_wrong_key_stops_the_run():
    with (
        agent(key="sk-a-wrong-key-0123456789") as (review, _),
        pytest.raises(EvalkitError, match="AGENT_KEY"),
    ):
        review(CHAT)


def test_max_cost_stops_an_agent_in_the_middle_of_a_review():
    with (
        agent(calls=50, max_cost=0.1) as (review, model),
        pytest.raises(IncompleteError, match="--max-cost"),
    ):
        review(CHAT | {"times": 50})
    assert len(model.seen) in range(2, 10)  # of $0.011 each


@both_backends
@pytest.mark.parametrize(
    ("request_", "said", "calls"),
    [
        (CHAT, "its budget of 5 calls", 5),
        ({"path": "/v1/models", "body": "", "method": "GET"}, f"over {SPARE_REQUESTS + 5} requests", 0),
        (CHAT | {"body": "{"}, f"over {SPARE_REQUESTS + 5} requests", 0),
    ],
    ids=["calls", "listings", "refusals"],
)
def test_an_agent_that_floods_ends_at_its_budget_and_leaves_no_process(backend, request_, said, calls):
    mark = sleep_mark()
    flood = f"setsid sleep {mark} & {four_at_once()}; sleep {mark}"
    with agent(command=flood, backend=backend) as (review, model):
        with pytest.raises(CallFailed, match=said) as raised:
            review(request_ | {"times": 10_000})
        eventually(lambda: not is_sleeping(mark))
    assert len(model.seen) == raised.value.paid_for.exchange.calls == calls


@pytest.mark.slow
@both_backends
def test_an_agent_that_hangs_is_ended_and_its_calls_are_still_counted(backend):
    mark = sleep_mark()
    with agent(command=f"{scripted_agent()}; sleep {mark}", backend=backend, timeout=3) as (review, _):
        with pytest.raises(CallFailed, match="timed out") as raised:
            review(CHAT)
        eventually(lambda: not is_sleeping(mark))
    assert raised.value.paid_for.tokens_in == 11


def test_an_agent_is_told_its_model_s_real_name():
    with agent(kind="anthropic", command="echo $EVALKIT_API/$EVALKIT_MODEL") as (review, _):
        assert review().text == "anthropic/some-model\n"


@pytest.mark.parametrize("then", ["sleep 60", "exit 3"])
@pytest.mark.parametrize(
    ("request_", "said"), [(CHAT, "Use /v1/responses"), (MESSAGES, "does not speak Anthropic's API")]
)
def test_an_agent_that_hangs_or_ends_after_an_error_fails_with_that_error(request_, said, then):
    refusal = Raw(400, {"error": {"message": "Use /v1/responses for this model."}})
    with (
        agent(lambda _: refusal, command=f"{scripted_agent()}; {then}", timeout=2) as (review, _),
        pytest.raises(CallFailed, match=said) as raised,
    ):
        review(request_)
    assert "--timeout" not in str(raised.value)


@pytest.mark.parametrize(("request_", "calls"), [(CHAT, 3), (MESSAGES, 0)])
def test_an_agent_that_only_repeats_a_refused_call_is_ended(request_, calls):
    refusal = Raw(400, {"error": {"message": "No."}})
    with (
        agent(lambda _: refusal, command=f"{scripted_agent()}; sleep 60", calls=50) as (review, model),
        pytest.raises(CallFailed, match="last call to the model failed"),
    ):
        review(request_ | {"times": 40})
    assert len(model.seen) == calls


@pytest.mark.slow
def test_a_provider_that_hangs_costs_one_review_its_time():
    let_go = threading.Event()
    with agent(lambda seen: let_go.wait(60) and "late", timeout=2) as (review, _):
        with pytest.raises(CallFailed, match=r"timed out|no answer within"):
            review(CHAT)
        let_go.set()
        assert answers(review(CHAT))[0][0] == 200


def test_calls_that_an_agent_makes_together_are_served_together():
    all_here = threading.Barrier(4, timeout=30)
    with agent(lambda seen: str(all_here.wait()), command=f"{four_at_once()}; wait") as (review, _):
        assert [turn.status for turn in review(CHAT).exchange.turns] == [200] * 4


def test_an_agent_that_writes_to_the_pipes_itself_is_ended():
    scribble = (
        "for process in /proc/[0-9]*; do mapfile -d '' words <$process/cmdline; "
        "[[ ${words[3]} == */listener.py ]] && yes >$process/fd/${words[6]}; done; sleep 60"
    )
    with agent(command=scribble) as (review, model), pytest.raises(CallFailed, match="gateway's pipes"):
        review()
    assert not model.seen
