import pytest

from evalkit.models.gateway.token_limits import lower_limit
from evalkit.models.hosted.refusals import HttpResponse


@pytest.mark.parametrize(
    ("message", "sent", "lower"),
    [
        ("max_tokens: 128000 > 64000, which is the maximum allowed for claude-x-20251001", 128_000, 64_000),
        (
            "max_tokens is too large: 128000. gpt-4-1106 supports at most 4096 completion tokens",
            128_000,
            4096,
        ),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 32_000, 8192),
        ("`max_tokens` must be less than or equal to `32,768`.", 128_000, 32_768),
        (
            "maxOutputTokens is 128000, but the range is from 1 (inclusive) to 65537 (exclusive).",
            128_000,
            65_536,
        ),
        ("max_tokens is too large", 128_000, 64_000),
        ("max_tokens is too large: the maximum context length is 32768, and 5000 are input", 128_000, 64_000),
        ("max_tokens is too large", 4096, None),
        ("prompt is too long: 250000 tokens > 200000 maximum", 32_000, None),
        ("`max_tokens` must be greater than `thinking.budget_tokens`.", 8000, None),
        ("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", 32_000, None),
    ],
)
def test_the_next_limit_is_the_one_that_the_error_names_or_else_half(message, sent, lower):
    assert lower_limit(HttpResponse(400, message, {}), sent) == lower
