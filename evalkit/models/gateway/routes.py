"""The routes that the gateway serves, and how each writes a request's settings, its usage and an error."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from typing import Any

from evalkit.models.exchange import Counts
from evalkit.models.gateway import allow_list, events
from evalkit.models.gateway.allow_list_rules import RECALLS, Refused, Rule
from evalkit.models.gateway.token_limits import thinking_within
from evalkit.models.hosted.dialects import (
    ChatResponse,
    anthropic_counts,
    openai_counts,
    read_anthropic,
    read_openai,
)
from evalkit.models.model import CallFailed, ProviderFailed
from evalkit.models.options import OFF, ModelOptions, merged
from evalkit.models.spec import ApiFamily

JsonBody = dict[str, Any]

_ANTHROPIC_ERRORS = {404: "not_found_error", 413: "request_too_large"}


@dataclass(frozen=True)
class Route:
    """One route of a provider's API, with its allow-list and the readers of its answers."""

    path: str  # after /v1
    api_family: ApiFamily
    allowed: Rule
    history: str  # the field with the messages
    limits: tuple[str, ...]  # the fields that bound an answer's tokens
    # Returns the fields that the user's effort and system prompt change.
    user_fields: Callable[[JsonBody, str | None, str | None], JsonBody]
    joined: Callable[[Iterable[Any]], Any]  # a stream's events as the answer that they add up to
    read: Callable[[Any], ChatResponse]
    counts: Callable[[Any], dict[str, int | None]] | None  # None where the route runs no model

    def request(self, given: Any, model: str, options: ModelOptions, own_ids: Container[str]) -> JsonBody:
        """Return the body that the model gets: what the allow-list passes, with the user's settings.

        `own_ids` are the ids that have appeared in this review's answers.
        """
        body: Any = self.allowed(given, "")
        if not body.get(self.history):
            raise Refused(self.history, "it is missing")
        if self is RESPONSES:
            _remove_stored_ids(body, own_ids)
        if not self.counts:
            return {**body, "model": model}
        ours: JsonBody = {"model": model, "store": False if self.api_family == "openai" else None}
        if self is CHAT and body.get("stream"):
            ours["stream_options"] = {"include_usage": True}
        if options.temperature is not None:
            ours["temperature"] = options.temperature
        if options.max_tokens:
            body = self.within(body, options.max_tokens)
        ours |= self.user_fields(body, options.effort, options.system.text if options.system else None)
        return merged(merged(body, ours), options.extra)

    def within(self, body: JsonBody, most: int) -> JsonBody:
        """Return the body with a token limit of at most `most`, and a budget for thinking that fits in it."""
        asked = {name: body[name] for name in self.limits if name in body} or {self.limits[0]: most}
        lowered = {
            name: limit if isinstance(limit, int) and 0 < limit < most else most
            for name, limit in asked.items()
        }
        return merged(body, lowered | thinking_within(body, most))

    def limit_in(self, body: JsonBody) -> int | None:
        """Return the token limit that a body asks for, if it has one."""
        return max((body[name] for name in self.limits if isinstance(body.get(name), int)), default=None)

    def usage(self, answer: Any) -> Counts:
        """Return an answer's token counts, which are empty if it has none that can be read."""
        try:
            return Counts(**self.counts(answer["usage"])) if self.counts else Counts()
        except (LookupError, TypeError, AttributeError, ValueError):
            return Counts()

    def is_cut_off(self, answer: JsonBody) -> bool:
        """Return whether a token limit ended this answer."""
        try:
            return self.read(answer | {"usage": None}).reply.cut_off
        except (LookupError, TypeError, AttributeError, ValueError):
            return False

    def fault(self, answer: JsonBody) -> CallFailed | None:
        """Return why a successful response holds no answer, as when the model refused or only thought."""
        try:
            return self.read(answer | {"usage": None}).fault_in_turn()
        except (LookupError, TypeError, AttributeError, ValueError):
            return broken_answer("it is no chat reply")


def broken_answer(why: str) -> ProviderFailed:
    """Return the failure for an answer that cannot be read."""
    return ProviderFailed(f"the model's answer is broken: {why}", "Check the provider.", may_pass=True)


def _remove_stored_ids(body: JsonBody, own_ids: Container[str]) -> None:
    """Remove the ids that this review did not get, since a provider recalls a stored item by its id.

    An item that has nothing but such an id is refused.
    """
    items = body["input"] if isinstance(body["input"], list) else []
    for tool in (tool for holder in (body, *items) for tool in holder.get("tools") or ()):
        if tool["type"] == "shell":
            tool["environment"] = {"type": "local"}
    for index, item in enumerate(items):
        for unset in [key for key, value in item.items() if value is None]:
            del item[unset]  # a client that sends an answer back as it parsed it adds these
        if item.get("id") is None or item["id"] in own_ids:
            continue
        if not any(map(item.get, ("content", "encrypted_content", "call_id", "output", "tools"))):
            raise Refused(f"input[{index}].id", RECALLS)
        del item["id"]


def _chat_user_fields(body: JsonBody, effort: str | None, system: str | None) -> JsonBody:
    first = {"messages": [{"role": "system", "content": system}, *body["messages"]]} if system else {}
    return first | ({"reasoning_effort": "none" if effort == OFF else effort} if effort else {})


def _responses_user_fields(body: JsonBody, effort: str | None, system: str | None) -> JsonBody:
    first = {"instructions": f"{system}\n\n{body.get('instructions', '')}".strip()} if system else {}
    return {**first, **({"reasoning": {"effort": "none" if effort == OFF else effort}} if effort else {})}


def _messages_user_fields(body: JsonBody, effort: str | None, system: str | None) -> JsonBody:
    found: JsonBody = {}
    if system:
        own = body.get("system") or []
        blocks = [{"type": "text", "text": own}] if isinstance(own, str) else own
        found["system"] = [{"type": "text", "text": system}, *blocks]
    if effort == OFF:
        found["thinking"] = dict.fromkeys(body.get("thinking", ())) | {"type": "disabled"}
    elif effort:
        found["output_config"] = {"effort": effort}
        # A message may have an effort of its own, which would beat the request's.
        found["messages"] = [
            message | {"output_config": {"effort": effort}} if message.get("output_config") else message
            for message in body["messages"]
        ]
    return found


def _read_responses(answer: Any) -> ChatResponse:
    parts = [part for item in answer["output"] if item["type"] == "message" for part in item["content"]]
    ending = (answer.get("incomplete_details") or {}).get("reason") or answer.get("status")
    if not (text := "".join(part.get("text") or "" for part in parts)) and any(
        part["type"] == "refusal" for part in parts
    ):
        ending = "refusal"
    return ChatResponse.of(
        text, "length" if ending in ("max_output_tokens", "incomplete") else ending, thought=False
    )


def _responses_counts(usage: Any) -> dict[str, int | None]:
    renamed = {
        name.replace("input", "prompt").replace("output", "completion"): value
        for name, value in usage.items()
    }
    return openai_counts(renamed)


CHAT = Route(
    "/chat/completions",
    "openai",
    allow_list.CHAT,
    "messages",
    ("max_tokens", "max_completion_tokens"),
    _chat_user_fields,
    events.chat_answer,
    read_openai,
    openai_counts,
)
RESPONSES = Route(
    "/responses",
    "openai",
    allow_list.RESPONSES,
    "input",
    ("max_output_tokens",),
    _responses_user_fields,
    events.responses_answer,
    _read_responses,
    _responses_counts,
)
MESSAGES = Route(
    "/messages",
    "anthropic",
    allow_list.MESSAGES,
    "messages",
    ("max_tokens",),
    _messages_user_fields,
    events.messages_answer,
    read_anthropic,
    anthropic_counts,
)
COUNTING = replace(MESSAGES, path="/messages/count_tokens", counts=None)
ROUTES = {route.path: route for route in (CHAT, RESPONSES, MESSAGES, COUNTING)}


def error_body(api_family: ApiFamily, status: int, message: str, field: str | None) -> JsonBody:
    """Return an error in the shape that clients of this API expect."""
    if api_family == "anthropic":
        kind = _ANTHROPIC_ERRORS.get(status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}
    return {"error": {"message": message, "type": "invalid_request_error", "param": field, "code": None}}
