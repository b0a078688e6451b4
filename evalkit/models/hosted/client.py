"""Models behind a provider's HTTP API. evalkit is the broker: it sends the prompt and nothing else."""

import json
import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import httpx
import stamina

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.models.hosted.dialects import DIALECTS, Asked, Body
from evalkit.models.hosted.endpoint import Endpoint, bad_proxy, find_endpoint, hosted_identity
from evalkit.models.hosted.refusals import Response, Transient, quoted, refusal
from evalkit.models.hosted.replies import Received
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

ATTEMPTS = 5
_BUSY_WAITS = 1, 2, 4, 8, 15, 30, 30, 30  # rate limits count by the minute
_LONGEST_WAIT = 300
_NOTICE_SECONDS = 10
_RESPONSE_BYTES = 8 * limits.OUTPUT_BYTES  # JSON escapes and reasoning come on top of the answer
_HIGHEST_LIMIT = re.compile(r"max_tokens: \d+ > (\d+)")  # Anthropic's words

stamina.instrumentation.set_on_retry_hooks([])  # its own log line would hold the exception unredacted


@contextmanager
def open_hosted(spec: ModelSpec, settings: ModelSettings) -> Iterator[Model]:
    endpoint = find_endpoint(spec)
    try:
        client = httpx.Client(
            headers=DIALECTS[spec.kind].headers(endpoint.key),
            timeout=httpx.Timeout(settings.timeout, connect=min(settings.timeout, 10)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=settings.jobs),
            trust_env=not endpoint.is_local or endpoint.url.scheme == "https",  # a proxy has another loopback
        )
    except (ValueError, ImportError, httpx.InvalidURL):
        raise bad_proxy() from None
    with client:
        yield _Hosted(spec, settings, endpoint, client)


class _Hosted:
    """It learns what the server refuses and whether the model thinks, and asks accordingly from then on."""

    def __init__(self, spec: ModelSpec, settings: ModelSettings, endpoint: Endpoint, client: httpx.Client):
        self._spec, self._settings, self._endpoint, self._client = spec, settings, endpoint, client
        self._dialect = DIALECTS[spec.kind]
        self.context_tokens = known_context(spec, settings)
        self.identity = hosted_identity(spec, self.context_tokens)
        self._refused = frozenset(["max_tokens"] if endpoint.url.host == "api.openai.com" else [])
        self._highest_limit: int | None = None
        self._thinking = 0
        self._reached = self._key_works = self._takes_schema = self._out_of_patience = False
        self._noticed = -float(_NOTICE_SECONDS)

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
        reply = received.reply.model_copy(update={"text": text.decode()})
        ending = quoted(received.ending, self._endpoint)
        return replace(received, reply=reply, ending=ending).answer(request, self._dialect.more_room)

    def _differs(self, request: Request, *thinking: int) -> bool:
        first, second = (self._body(self._asked(request, room, self._refused)) for room in thinking)
        return first != second

    def _asked(self, request: Request, thinking: int, refused: frozenset[str]) -> Asked:
        return Asked(request, self._spec.options, self.context_tokens or 0, thinking, refused)

    def _body(self, asked: Asked) -> Body:
        body = merged({"model": self._spec.target, **self._dialect.write(asked)}, self._spec.options.extra)
        if self._highest_limit and isinstance(limit := body.get("max_tokens"), int):
            body["max_tokens"] = min(limit, self._highest_limit)
        return body

    def _patiently(self, request: Request, thinking: int) -> Received:
        tries = 0

        def pause(cause: BaseException) -> bool | float:
            return isinstance(cause, Transient) and self._pause(cause, tries)

        try:
            for attempt in stamina.retry_context(on=pause, attempts=len(_BUSY_WAITS) + 1, timeout=None):
                with attempt:
                    tries += 1
                    received = self._ask(request, thinking, self._refused)
        except Transient as cause:
            self._out_of_patience |= cause.is_busy
            remedy = "Lower --jobs, or wait for the limit to end." if cause.is_busy else "Check the provider."
            raise ProviderFailed(
                str(cause), f"{remedy} Then run the same command again.", may_pass=True
            ) from None
        self._out_of_patience = False
        return received

    def _pause(self, cause: Transient, tries: int) -> bool | float:
        """The seconds before the next try, or False for none."""
        most = (2 if self._out_of_patience else len(_BUSY_WAITS) + 1) if cause.is_busy else ATTEMPTS
        if tries >= most or (cause.wait or 0) > _LONGEST_WAIT:
            return False
        usual = _BUSY_WAITS[tries - 1] * random.uniform(1, 1.2) / (1 if cause.is_busy else 2)
        wait = usual if cause.wait is None else cause.wait
        if time.monotonic() - self._noticed >= _NOTICE_SECONDS:
            self._noticed = time.monotonic()
            log.warning(f"{cause} Waiting {wait:.0f} s to retry.")
        return wait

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

    def _suspect(self, asked: Asked, body: Body, said: str) -> str | None:
        """The optional part to try without. Servers refuse a schema in any words, so it is the last guess."""
        suspects = {
            "max_tokens": "max_tokens" in body and "max_completion_tokens" in said,
            "store": "store" in body and re.search(r"\bstore\b", said),
            "cache_control": asked.request.shared and "cache_control" in said,
            "schema": asked.schema and not self._takes_schema,
        }
        return next((part for part, fits in suspects.items() if fits and part not in asked.refused), None)

    def _post(self, body: Body) -> Response:
        if self._client.is_closed:
            raise CallFailed("interrupted")
        deadline, content = time.monotonic() + self._settings.timeout, bytearray()
        try:
            with self._client.stream("POST", self._endpoint.url, json=body) as response:
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > _RESPONSE_BYTES:
                        raise CallFailed(f"the answer is over {_RESPONSE_BYTES // limits.MIB} MiB")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("it kept sending")
        except httpx.ReadTimeout:
            reason = f"no answer within --timeout ({self._settings.timeout:g} s)"
            raise ProviderFailed(
                reason, "Raise --timeout, or lower the model's effort.", may_pass=True
            ) from None
        except httpx.RequestError as cause:
            said = quoted(str(cause) or type(cause).__name__, self._endpoint)
            reason = f"cannot reach {self._endpoint.shown}: {said}"
            if not self._reached and isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
                raise EvalkitError(f"{reason}. Check the address, and that the server runs.") from None
            raise Transient(reason) from None
        self._reached = True
        return Response.of(response.status_code, content.decode(errors="replace"), response.headers)

    def _read(self, text: str) -> Received:
        try:
            return self._dialect.read(json.loads(text))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            reason = f"{self._endpoint.shown} sent no chat reply: {quoted(text, self._endpoint)}"
            raise ProviderFailed(reason, "Check the model's address.", may_pass=True) from None
