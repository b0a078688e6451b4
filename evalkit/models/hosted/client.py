"""Models behind a provider's HTTP API. evalkit is the broker: it sends the prompt and nothing else."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from pydantic_core import to_json

from evalkit import limits
from evalkit.models.hosted.dialects import DIALECTS, ChatRequest, Received, RequestBody
from evalkit.models.hosted.endpoint import Endpoint, find_endpoint, hosted_identity
from evalkit.models.hosted.http_client import HttpClient
from evalkit.models.hosted.refusals import ErrorResponse, quoted, refusal
from evalkit.models.model import (
    CallFailed,
    Model,
    ModelSettings,
    ProviderFailed,
    Reply,
    Request,
    known_context,
)
from evalkit.models.options import merged
from evalkit.models.spec import ModelSpec

_HIGHEST_LIMIT = re.compile(r"max_tokens: \d+ > (\d+)")  # Anthropic's words


@contextmanager
def open_hosted(spec: ModelSpec, settings: ModelSettings) -> Iterator[Model]:
    endpoint = find_endpoint(spec)
    with closing(HttpClient(spec, endpoint, settings)) as link:
        yield _Hosted(spec, settings, endpoint, link)


class _Hosted:
    """It learns what the server refuses and whether the model thinks, and asks accordingly from then on."""

    def __init__(self, spec: ModelSpec, settings: ModelSettings, endpoint: Endpoint, link: HttpClient):
        self._spec, self._settings, self._endpoint, self._link = spec, settings, endpoint, link
        self._dialect = DIALECTS[spec.kind]
        self.context_tokens = known_context(spec, settings)
        self.identity = hosted_identity(spec, self.context_tokens)
        self._refused = frozenset(["max_tokens"] if endpoint.url.host == "api.openai.com" else [])
        self._highest_limit: int | None = None
        self._thinking = 0
        self._key_works = self._takes_schema = False

    def __call__(self, request: Request) -> Reply:
        request = replace(request, prompt=request.prompt.encode(errors="replace").decode())
        thinking = 0 if request.firm else self._thinking
        received = self._patiently(request, thinking)
        for more in () if request.firm else self._dialect.thinking_steps:
            if more > thinking and received.is_starved and self._differs(request, thinking, more):
                try:
                    received = self._patiently(request, more).after(received)
                except CallFailed as cause:
                    cause.paid_for = received.reply
                    raise
                self._thinking = self._thinking if received.is_starved else max(self._thinking, more)
        text = self._endpoint.redacted(received.reply.text).encode(errors="replace")
        if len(text) > limits.OUTPUT_BYTES:
            raise CallFailed(f"the answer is over {limits.OUTPUT_BYTES // limits.MIB} MiB")
        reply = received.reply.replace(text=text.decode())
        ending = quoted(received.ending, self._endpoint)
        return replace(received, reply=reply, ending=ending).answer(request, self._dialect.more_room)

    def _differs(self, request: Request, *thinking: int) -> bool:
        first, second = (self._body(self._asked(request, room, self._refused)) for room in thinking)
        return first != second

    def _asked(self, request: Request, thinking: int, refused: frozenset[str]) -> ChatRequest:
        return ChatRequest(request, self._spec.options, self.context_tokens or 0, thinking, refused)

    def _body(self, asked: ChatRequest) -> RequestBody:
        body = merged({"model": self._spec.target, **self._dialect.write(asked)}, self._spec.options.extra)
        if self._highest_limit and isinstance(limit := body.get("max_tokens"), int):
            body["max_tokens"] = min(limit, self._highest_limit)
        return body

    def _patiently(self, request: Request, thinking: int) -> Received:
        return self._link.patiently(lambda: self._ask(request, thinking, self._refused))

    def _ask(self, request: Request, thinking: int, refused: frozenset[str]) -> Received:
        asked, capped = self._asked(request, thinking, refused), self._highest_limit
        body = self._body(asked)
        response = self._post(body)
        if 200 <= response.status < 300:
            self._key_works, self._refused = True, self._refused | refused
            self._takes_schema |= bool(asked.schema)
            return self._read(response.text)
        error = refusal(response, self._spec, self._endpoint, key_works=self._key_works)
        if not isinstance(error, ProviderFailed):
            raise error
        highest = _HIGHEST_LIMIT.search(response.text)
        if highest and not request.firm and not capped:
            self._highest_limit = int(highest[1])
            return self._ask(request, thinking, refused)
        if part := self._suspect(asked, body, response.text):
            return self._ask(request, thinking, refused | {part})
        raise error

    def _suspect(self, asked: ChatRequest, body: RequestBody, said: str) -> str | None:
        """The optional part to try without. Servers refuse a schema in any words, so it is the last guess."""
        suspects = {
            "max_tokens": "max_tokens" in body and "max_completion_tokens" in said,
            "store": "store" in body and re.search(r"\bstore\b", said),
            "cache_control": asked.request.shared and "cache_control" in said,
            "schema": asked.schema and not self._takes_schema,
        }
        return next((part for part, fits in suspects.items() if fits and part not in asked.refused), None)

    def _post(self, body: RequestBody) -> ErrorResponse:
        seconds = self._settings.timeout
        deadline = time.monotonic() + seconds
        return self._link.read(self._link.open(self._endpoint.url, to_json(body), {}, seconds), deadline)

    def _read(self, text: str) -> Received:
        try:
            return self._dialect.read(json.loads(text))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            reason = f"{self._endpoint.shown} sent no chat reply: {quoted(text, self._endpoint)}"
            raise ProviderFailed(reason, "Check the model's address.", may_pass=True) from None
