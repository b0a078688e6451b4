"""What the providers refuse of particular models, in their own words, beyond what their SDKs' types show."""

import json
import re

from tests.support.providers import Raw

MOST_TOKENS = {"claude-haiku-4-5": 64_000, "gpt-4o": 16_384}
_REASONING = re.compile(r"gpt-[5-9]|claude-\w+-[5-9]")
_RESPONSES_FOR_TOOLS = re.compile(r"gpt-(5\.[6-9]|[6-9])")
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# What a request may hold only under one of these betas.
_BETAS = {
    '"tool_addition"': ("mid-conversation-tool-changes",),
    '"defer_loading"': ("advanced-tool-use",),
}


def refusal_of(seen):
    """Return the provider's 400 for this request, or None if it takes it."""
    message = next(_faults(seen), None)
    return message and Raw(
        400, {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    )


def _faults(seen):
    body, model = seen.body, seen.body["model"]
    most = MOST_TOKENS.get(model, 128_000)
    asked = next((body[name] for name in _LIMITS if name in body), 0)
    if "temperature" in body and _REASONING.match(model):
        yield "Unsupported parameter: 'temperature' is not supported with this model."
    if seen.path == "/v1/messages":
        yield from _anthropic_faults(seen, asked, most)
    elif asked > most:
        yield f"max_tokens is too large: {asked}. This model supports at most {most} completion tokens."
    elif "messages" in body and body.get("tools") and _RESPONSES_FOR_TOOLS.match(model):
        yield f"Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions."


def _anthropic_faults(seen, asked, most):
    body, betas = seen.body, seen.headers.get("anthropic-beta", "")
    if asked > most:
        yield f"max_tokens: {asked} > {most}, which is the maximum allowed number of output tokens"
    if budget := body.get("thinking", {}).get("budget_tokens"):
        if budget >= asked:
            yield "`max_tokens` must be greater than `thinking.budget_tokens`."
        if budget < 1024:
            yield "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
    if any("output_config" in message for message in body["messages"]) and not re.search(
        "per-turn-control|mid-conversation-output-config", betas
    ):
        yield "messages.output_config: Extra inputs are not permitted"
    for mark, needed in _BETAS.items():
        if mark in json.dumps(body) and not any(beta in betas for beta in needed):
            yield f"{mark}: Extra inputs are not permitted"
