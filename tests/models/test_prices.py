import pytest
from genai_prices import Usage, calc_price

from evalkit.models.hosted.dialects import read_openai
from evalkit.models.model import Identity
from evalkit.models.prices import Tokens, dollars
from evalkit.models.usage import Spending

TOKENS = {Tokens(1000, 100): 3}


def model(name, isolation="brokered", url=""):
    return Identity(name=name, fingerprint="f", isolation=isolation, details={"url": url})


@pytest.mark.parametrize("url", ["https://api.openai.com/v1/chat/completions", "http://127.0.0.1:4000/v1"])
def test_a_hosted_model_costs_its_list_price_also_behind_a_proxy(url):
    one = calc_price(Usage(input_tokens=1000, output_tokens=100), "gpt-4o-mini", provider_id="openai")
    assert dollars(model(f"openai:gpt-4o-mini@{url}", url=url), TOKENS) == pytest.approx(
        3 * float(one.total_price)
    )


@pytest.mark.parametrize(
    ("identity", "tokens", "cost"),
    [
        (model("llama:demo", "sandboxed"), TOKENS, 0),
        (model("./reviewer", "sandboxed"), {Tokens(None, None): 1}, 0),
        (model("ollama:qwen3"), TOKENS, 0),
        (model("ollama:gpt-oss:120b-cloud"), TOKENS, None),
        (model("./calls-anything", "trusted"), {Tokens(None, None): 1}, None),
        (model("openai:nobody-knows-this"), TOKENS, None),
        (model("openai:gpt-4o-mini"), {Tokens(None, None): 1, **TOKENS}, None),
    ],
)
def test_what_is_local_is_free_and_an_unknown_price_is_not_zero(identity, tokens, cost):
    assert dollars(identity, tokens) == cost


def test_cached_and_hidden_thinking_tokens_are_priced():
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1100}
    usage["prompt_tokens_details"] = {"cached_tokens": 800}
    reply = read_openai({"choices": [{"message": {"content": "a"}}], "usage": usage}).reply
    assert (Tokens.of(reply), reply.tokens_thinking) == (Tokens(1000, 100, 800), 90)
    plain, cached, stored = (
        dollars(model("anthropic:claude-sonnet-4-5"), {Tokens(1000, 100, *parts): 1})
        for parts in ((), (800,), (0, 800))
    )
    assert cached < plain < stored


def test_one_unknown_price_makes_the_sum_unknown():
    assert Spending.total([Spending(cost=0.25), Spending(cost=0.5)]).cost == 0.75
    assert Spending.total([Spending(cost=0.25), Spending(cost=None)]).cost is None
