import pytest
from genai_prices import Usage, calc_price

from evalkit.errors import UsageError
from evalkit.models.hosted.dialects import read_anthropic, read_openai
from evalkit.models.model import Identity
from evalkit.models.prices import Tokens, dollars, require_price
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


def test_a_cache_write_for_an_hour_costs_twice_the_prompt_s_price():
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 3000}
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 2000, "ephemeral_1h_input_tokens": 1000}
    reply = read_anthropic({"content": [], "usage": usage}).reply
    cost = dollars(model("anthropic:claude-sonnet-4-5"), {Tokens.of(reply): 1})
    assert cost == pytest.approx(3e-6 * (2000 * 1.25 + 1000 * 2))


@pytest.mark.parametrize(
    ("name", "vendor"),
    [
        ("deepseek-r1", "https://api.deepseek.com/v1"),
        ("mistral-nemo", "https://api.mistral.ai/v1"),
        ("kimi-k2", "https://api.moonshot.ai/v1"),
        ("glm-4.7", "https://api.z.ai/v1"),
        ("gpt-oss-120b", "https://api.cerebras.ai/v1"),
    ],
)
def test_open_weights_have_a_price_only_at_a_known_provider(name, vendor):
    assert dollars(model(f"openai:{name}", url=vendor), TOKENS) > 0
    assert dollars(model(f"openai:{name}", url="http://127.0.0.1:8000/v1"), TOKENS) is None


@pytest.mark.parametrize("name", ["claude-haiku-4-5", "gemini-2.5-pro", "o3", "grok-4.3"])
def test_a_closed_model_keeps_its_price_behind_a_proxy(name):
    assert dollars(model(f"openai:{name}", url="http://127.0.0.1:4000/v1"), TOKENS) > 0


def test_the_error_for_an_unknown_price_names_both_remedies():
    with pytest.raises(UsageError, match=r"price_in.*--upgrade genai-prices"):
        require_price(model("openai:nobody-knows-this"))


def test_one_unknown_price_makes_the_sum_unknown():
    assert Spending.total([Spending(cost=0.25), Spending(cost=0.5)]).cost == 0.75
    assert Spending.total([Spending(cost=0.25), Spending(cost=None)]).cost is None
