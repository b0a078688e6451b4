"""The gateway between an HTTP client and a provider on loopback. test_agent.py adds the sandbox."""

import http.client
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from evalkit.models.cost_limit import CostLimit
from evalkit.models.exchange import Exchange
from evalkit.models.gateway.connection import GatewayConnection
from evalkit.models.gateway.provider import HostedUpstream
from evalkit.models.model import CallFailed, ModelSettings, ProviderFailed
from evalkit.models.options import ModelOptions
from evalkit.models.spec import parse_model
from tests.support.agents import CHAT, HELLO, MESSAGES, RESPONSES, STREAM
from tests.support.answers import Answer, whole
from tests.support.providers import Raw, in_turn, provider
from tests.support.strict_models import refusal_of


class Review(NamedTuple):
    responses: list
    exchange: Exchange
    failure: Exception | None

    def parsed(self):
        return [(status, json.loads(content)) for status, content in self.responses]


def send(connection, path, body, method="POST"):
    """Return the status and content of one response. A stream that breaks off raises IncompleteRead."""
    client = http.client.HTTPConnection("127.0.0.1")
    client.sock, served = socket.socketpair()

    def serve():
        with served:
            connection.serve(SimpleNamespace(receive=lambda: served.recv(65536), send=served.sendall))

    with ThreadPoolExecutor(1) as thread, closing(client):
        thread.submit(serve)
        client.request(method, path, body if isinstance(body, str) else json.dumps(body))
        response = client.getresponse()
        return response.status, response.read()


@contextmanager
def gateway(answer=lambda seen: "fine", kind="openai", calls=5, name="some-model", options=()):
    """Yield a function that sends some requests as one review, and the provider."""

    def review(*requests, may_fail=False):
        connection = GatewayConnection(upstream, calls, 60, CostLimit())
        responses = [send(connection, **request) for request in requests]
        exchange = connection.close()
        assert may_fail or connection.failure is None
        return Review(responses, exchange, connection.failure)

    with (
        provider(answer, refusal_of=refusal_of) as model,
        closing(
            HostedUpstream(
                parse_model(model.spec(kind, name)).with_options(ModelOptions.parse(options, "")),
                ModelSettings(),
            )
        ) as upstream,
    ):
        yield review, model


def kind_of(request):
    return "anthropic" if request is MESSAGES else "openai"


def ended(kind, **fields):
    answer = whole(kind, Answer(""))
    (answer["choices"][0] if kind == "openai" else answer).update(fields)
    return Raw(200, answer)


def incomplete(reason):
    return ended("responses", status="incomplete", incomplete_details={"reason": reason})


def test_a_refusal_has_the_provider_s_own_shape_and_names_the_field():
    searching = {"body": HELLO | {"tools": [{"type": "web_search_20250305"}]}}
    with gateway(kind="ollama") as (review, model):
        done = review(CHAT | searching, MESSAGES | searching)
    (first, openai), (second, anthropic) = done.parsed()
    assert (first, second, model.seen, done.exchange.calls) == (400, 400, [], 0)
    assert (openai["error"]["type"], openai["error"]["param"]) == ("invalid_request_error", "tools[0].type")
    assert (anthropic["type"], anthropic["error"]["type"]) == ("error", "invalid_request_error")
    assert "`tools[0].type`" in anthropic["error"]["message"]


@pytest.mark.parametrize(
    ("request_", "status", "said"),
    [
        ({"path": "/v1/files", "body": HELLO}, 404, "it serves only POST /v1/chat/completions"),
        ({"path": "/v1/chat/completions/../../v1/files", "body": HELLO}, 404, "it serves only"),
        ({"path": "/v1/responses/resp_0", "body": "", "method": "GET"}, 404, "it serves only"),
        ({"path": "127.0.0.1:9", "body": "", "method": "CONNECT"}, 404, "it serves only"),
        (MESSAGES, 404, "nothing is translated"),
        (CHAT | {"body": "{"}, 400, "not plain JSON"),
        (CHAT | {"body": "[" * 5000}, 400, "not plain JSON"),
        (CHAT | {"body": "[]"}, 400, "must be a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_reaches_no_model_and_the_review_goes_on(request_, status, said):
    with gateway() as (review, model):
        refused, served = review(request_, CHAT).parsed()
    assert (refused[0], served[0], len(model.seen)) == (status, 200, 1)
    assert said in refused[1]["error"]["message"]


@pytest.mark.parametrize(("method", "path"), [("HEAD", "/api/hello"), ("HEAD", "/"), ("GET", "/health")])
def test_a_greeting_is_answered_and_is_no_refusal(method, path):
    with gateway() as (review, model):
        done = review({"path": path, "body": "", "method": method})
    assert (done.responses[0][0], done.exchange.turns, model.seen) == (200, (), [])


@pytest.mark.parametrize(
    ("request_", "name", "field", "most"),
    [
        (MESSAGES, "claude-haiku-4-5", "max_tokens", 64_000),
        (CHAT, "gpt-4o", "max_completion_tokens", 16_384),
        (RESPONSES, "gpt-4o", "max_output_tokens", 16_384),
    ],
)
def test_a_limit_that_the_model_cannot_meet_is_lowered_and_remembered(request_, name, field, most):
    body = {key: value for key, value in request_["body"].items() if key != "max_tokens"} | {field: 128_000}
    if request_ is MESSAGES:
        body["thinking"] = {"type": "enabled", "budget_tokens": 127_999}
    with gateway(kind=kind_of(request_), name=name, calls=1) as (review, model):
        statuses = [review(request_ | {"body": body}).responses[0][0] for _ in range(2)]
    assert statuses == [200, 200]
    assert [seen.body[field] for seen in model.seen] == [128_000, most, most]


def test_a_temperature_that_the_model_refuses_is_dropped_unless_the_user_set_it():
    warm = CHAT | {"body": HELLO | {"temperature": 0}}
    with gateway(name="gpt-6.2-sol") as (review, model):
        review(warm, warm)
    assert ["temperature" in seen.body for seen in model.seen] == [True, False, False]
    with gateway(name="gpt-6.2-sol", options=["temperature=0.5"]) as (review, _):
        assert "'temperature' is not supported" in str(review(warm, may_fail=True).failure)


def test_a_field_that_is_given_twice_reaches_the_provider_once():
    twice = json.dumps(HELLO)[:-1] + ', "tools": [{"type": "web_search"}], "tools": []}'
    with gateway() as (review, model):
        review(CHAT | {"body": twice})
    assert [seen.body["tools"] for seen in model.seen] == [[]]


def test_a_429_is_waited_out_at_no_cost_to_the_budget():
    busy = Raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": "0"})
    with gateway(in_turn(busy, busy, "fine"), calls=1) as (review, model):
        assert [status for status, _ in review(CHAT).parsed()] == [200]
    assert len(model.seen) == 3


@pytest.mark.parametrize("request_", [CHAT, MESSAGES, RESPONSES], ids=["chat", "messages", "responses"])
@pytest.mark.parametrize(
    "body",
    [
        {},
        {"detail": "Sign in"},
        {"choices": [], "output": None},
        {"choices": [1], "content": 1, "output": [1]},
    ],
)
def test_json_that_is_no_reply_fails_the_review_unless_a_later_call_is_answered(body, request_):
    with gateway(in_turn(Raw(200, body), "fine", Raw(200, body)), kind_of(request_)) as (review, _):
        assert review(request_, request_).exchange.turns[0].error
        failure = review(request_, may_fail=True).failure
    assert isinstance(failure, ProviderFailed)
    assert re.search("last call.*no chat reply", str(failure))


@pytest.mark.parametrize(
    ("last", "request_", "said"),
    [
        (ended("openai", finish_reason="content_filter"), CHAT, "content_filter"),
        (ended("openai", finish_reason="error"), CHAT, "ended with: error"),
        (ended("openai", message={"content": None, "refusal": "No."}), CHAT, "refusal"),
        (ended("anthropic", stop_reason="refusal"), MESSAGES, "refusal"),
        (incomplete("content_filter"), RESPONSES, "content_filter"),
        (
            ended("responses", output=[{"type": "message", "content": [{"type": "refusal"}]}]),
            RESPONSES,
            "refusal",
        ),
        (incomplete("max_output_tokens"), RESPONSES, "token limit"),
        (Answer("<think>Let me", cut_off=True), STREAM, "token limit"),
        (Answer(None, cut_off=True), MESSAGES, "token limit"),
    ],
)
def test_a_last_call_that_succeeds_without_an_answer_fails_the_review_and_is_paid_for(last, request_, said):
    with gateway(in_turn("fine", last), kind_of(request_)) as (review, _):
        done = review(request_, request_, may_fail=True)
    assert isinstance(done.failure, CallFailed)
    assert said in str(done.failure)
    assert done.exchange.total.tokens_in == 22


@pytest.mark.parametrize("request_", [CHAT, STREAM, MESSAGES, RESPONSES])
def test_an_agent_may_end_on_an_empty_turn_a_tool_call_or_half_an_answer(request_):
    for last in (Answer(""), Answer(None, tool="submit", arguments={}), Answer("It lea", cut_off=True)):
        with gateway(in_turn(Answer("", cut_off=True), last), kind_of(request_)) as (review, _):
            done = review(request_, request_)
        assert done.exchange.total.tokens_in == 22
