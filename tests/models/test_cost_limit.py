"""--max-cost against a provider on loopback that bills as a real one does, and keeps its own books."""

import random
import threading
from contextlib import closing, contextmanager, suppress

import pytest
import stamina

from evalkit.errors import EvalkitError
from evalkit.models.cost_limit import CostLimit, CostLimitReached
from evalkit.models.gateway.connection import GatewayConnection
from evalkit.models.gateway.provider import HostedUpstream
from evalkit.models.model import CallFailed, ModelSettings, Reply, Request
from evalkit.models.options import ModelOptions
from evalkit.models.prompt_size import PromptSize
from evalkit.models.roles import open_subject
from evalkit.models.runner import Runner
from evalkit.models.spec import parse_model
from evalkit.store.cache import open_cache
from tests.models.gateway.test_connection import send
from tests.support.answers import Answer, whole
from tests.support.providers import Raw, in_turn, provider, text_of

PRICE_IN, PRICE_OUT = 3e-6, 15e-6  # also the list prices of the model below
LISTED = "claude-sonnet-4-5"
TOKENS_A_CHARACTER = {"return the value ": 0.25, "9f3a07c1": 0.9, "龘靐齉": 3, "🧪🪵": 4}


class Books:
    """A provider's answers, and what it has billed for them. A prompt begins with its answer's tokens."""

    def __init__(self, kind, drop_rate=0.0, seed=0):
        self.kind, self.billed, self.limits = kind, 0.0, []
        self._drop_rate, self._random, self._lock = drop_rate, random.Random(seed), threading.Lock()

    def __call__(self, seen):
        text = "".join(text_of(message["content"]) for message in seen.body["messages"])
        read = 8 + int(sum(text.count(unit) * len(unit) * rate for unit, rate in TOKENS_A_CHARACTER.items()))
        needed, limit = int(seen.prompt.split()[0]), seen.body.get("max_tokens")
        written, is_stored = min(needed, limit or needed), "'ttl': '1h'" in str(seen.body)
        with self._lock:
            self.limits.append(limit)
            self.billed += read * PRICE_IN * (2 if is_stored else 1) + written * PRICE_OUT
            if self._random.random() < self._drop_rate:
                return Raw(0)
        body = whole(self.kind, Answer("whole" if written == needed else "half", cut_off=written < needed))
        if self.kind == "openai":
            return Raw(200, body | {"usage": {"prompt_tokens": read, "completion_tokens": written}})
        stored = {"cache_creation_input_tokens": read, "cache_creation": {"ephemeral_1h_input_tokens": read}}
        return Raw(
            200,
            body | {"usage": (stored if is_stored else {"input_tokens": read}) | {"output_tokens": written}},
        )


def spec_of(server, kind):
    prices = {"price_in": PRICE_IN * 1e6, "price_out": PRICE_OUT * 1e6} if kind == "openai" else {}
    return parse_model(server.spec(kind, LISTED)).with_options(ModelOptions(**prices))


@pytest.fixture
def invoking(tmp_path):
    """Open a provider, and yield a function that makes one invocation. All of them share a cache."""

    @contextmanager
    def opened(answer, kind="openai"):
        def invoke(requests, max_cost, jobs=1):
            settings = ModelSettings(max_cost=max_cost, jobs=jobs)
            requests = [Request(each) if isinstance(each, str) else each for each in requests]
            with open_subject(spec_of(server, kind), settings) as model:
                return Runner.of(model, cache, settings).run(requests, len(requests), "")

        with provider(answer) as server:
            yield invoke, server.seen

    with open_cache(tmp_path / "a.calls.db") as cache, stamina.set_testing(True, attempts=100, cap=True):
        yield opened


def drawn_prompt(draw, number):
    """Return a prompt of 10 to 10,000 characters, whose answer and thinking take 3 to 50,000 tokens."""
    unit = draw.choice(list(TOKENS_A_CHARACTER))
    return f"{int(10 ** draw.uniform(0.5, 4.7))} {number} " + unit * int(10 ** draw.uniform(1, 4) / len(unit))


@pytest.mark.parametrize("seed", range(24))
def test_no_invocation_passes_the_limit_and_only_whole_answers_are_kept(invoking, seed):
    draw, kind = random.Random(seed), ("openai", "anthropic")[seed % 2]
    books, jobs = Books(kind, draw.choice([0, 0.15]), seed), draw.choice([1, 4, 16, 64])
    prompts = [drawn_prompt(draw, number) for number in range(20)]
    with invoking(books, kind) as (invoke, _):
        for limit in (0.003, 0.03, 0.1, 0.4, 1.0):
            before = books.billed
            with suppress(CostLimitReached):
                invoke(prompts, limit, jobs)
            assert books.billed - before <= limit * 1.0001
        assert None not in books.limits
        replies = invoke(prompts, None, jobs)
    for prompt, reply in zip(prompts, replies, strict=True):
        is_past_own_limit = kind == "anthropic" and int(prompt.split()[0]) > 21_000
        assert not isinstance(reply, Reply) or reply.cut_off == is_past_own_limit


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
@pytest.mark.parametrize("jobs", [1, 16])
def test_a_run_that_fits_finishes_although_no_call_s_worst_case_does(invoking, kind, jobs):
    books, prompts = Books(kind), [f"100 {number} " + "return the value " * 100 for number in range(20)]
    with invoking(books, kind) as (invoke, seen):
        assert {reply.text for reply in invoke(prompts, 0.062, jobs)} == {"whole"}
        assert (len(seen), books.billed) == (20, pytest.approx(0.056, abs=0.001))
        invoke(prompts, None)
        invoke(prompts, 0)
        assert len(seen) == 20


def test_with_enough_money_all_calls_but_the_first_run_at_once(invoking):
    books, together = Books("openai"), threading.Barrier(4)

    def answer(seen):
        if books.limits:
            together.wait(60)
        return books(seen)

    with invoking(answer) as (invoke, seen):
        invoke([f"10 {number}" for number in range(5)], 1, jobs=5)
    assert len(seen) == 5


def test_an_answer_that_our_limit_cut_off_is_asked_for_again_and_one_that_the_user_s_did_is_kept(invoking):
    with invoking(books := Books("openai")) as (invoke, _):
        long, capped = invoke(["40000 a", Request("900 b", max_tokens=50, firm=True)], 5)
    assert (long.text, long.tokens_out, capped.cut_off) == ("whole", 72_000, True)
    assert books.limits == [32_000, 128_000, 50]


@pytest.mark.parametrize(
    ("status", "said", "limits"),
    [
        (400, "max_tokens is too large: 32000. This model supports at most 16384", [32_000, None]),
        (400, "This model's maximum context length is 8192 tokens.", [32_000, None]),
        (429, "Request too large on tokens per min: Limit 30000, Requested 32010.", [32_000, 8000]),
    ],
)
def test_a_server_that_refuses_our_token_limit_still_answers(invoking, status, said, limits):
    with invoking(in_turn(Raw(status, {"error": {"message": said}}), "fine")) as (invoke, seen):
        assert invoke(["a"], 1)[0].text == "fine"
    assert [request.body.get("max_tokens") for request in seen] == limits


def test_a_provider_that_counts_no_tokens_gets_one_call(invoking):
    uncounted = Raw(200, whole("openai", Answer("fine")) | {"usage": None})
    with (
        invoking(lambda _: uncounted) as (invoke, seen),
        pytest.raises(EvalkitError, match="how many tokens"),
    ):
        invoke("abcdef", 5, jobs=6)
    assert len(seen) == 1


@contextmanager
def reviews(books, max_cost):
    """Yield a function that has an agent hold a conversation, and returns why its review failed."""

    def review(prompts, **fields):
        connection, messages = GatewayConnection(upstream, 100, 60, cost_limit), []
        for prompt in prompts:
            block = {"type": "text", "text": prompt}
            if books.kind == "anthropic":
                block["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
            messages.append({"role": "user", "content": [block]})
            with suppress(ConnectionError):
                send(connection, path, {"model": "any", "messages": messages, **fields})
        connection.close()
        return connection.failure

    path = "/v1/messages" if books.kind == "anthropic" else "/v1/chat/completions"
    cost_limit = CostLimit(settings := ModelSettings(max_cost=max_cost))
    with (
        provider(books) as server,
        closing(HostedUpstream(spec_of(server, books.kind), settings)) as upstream,
    ):
        yield review


@pytest.mark.parametrize("seed", range(8))
def test_agents_that_call_at_once_stay_within_the_limit(seed):
    draw, kind = random.Random(seed), ("openai", "anthropic")[seed % 2]
    books, limit = Books(kind), draw.choice([0.05, 0.5, 2])
    with reviews(books, limit) as review:
        agents = [
            threading.Thread(
                target=review,
                args=([drawn_prompt(draw, turn) for turn in range(6)],),
                kwargs={"max_tokens": 64_000} if kind == "anthropic" else {},
            )
            for _ in range(6)
        ]
        for agent in agents:
            agent.start()
        for agent in agents:
            agent.join()
    assert 0 < books.billed <= limit * 1.0001


@pytest.mark.parametrize(
    ("needed", "max_cost", "failure"),
    [(10, 0.05, type(None)), (9000, 0.05, CostLimitReached), (200_000, 9, CallFailed)],
)
def test_an_agent_s_review_never_rests_on_an_answer_that_our_limit_cut_off(needed, max_cost, failure):
    with reviews(Books("openai"), max_cost) as review:
        assert type(review([f"{needed} a"])) is failure


@pytest.mark.parametrize(("unit", "rate"), TOKENS_A_CHARACTER.items())
def test_a_prompt_s_estimate_errs_on_the_high_side(unit, rate):
    size = PromptSize.of({"content": unit * 500})
    assert len(unit) * 500 * rate <= size.likely <= min(size.most, len(unit) * 500 * rate * 2.5)
