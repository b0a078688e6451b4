"""Models behind a provider's HTTP API. evalkit is the broker: it sends the prompt and nothing else."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime

import httpx
import stamina

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.models.hosted.dialects import DIALECTS, Body
from evalkit.models.hosted.endpoint import Endpoint, bad_proxy, find_endpoint
from evalkit.models.model import CallFailed, Identity, Model, ModelSettings, PromptTooLong, Reply, Request
from evalkit.models.spec import ModelSpec
from evalkit.store.digests import digest
from evalkit.variables import PROVIDERS

ATTEMPTS = 5
_LONGEST_WAIT = 120
_RESPONSE_BYTES = 8 * limits.OUTPUT_BYTES  # JSON escapes and reasoning come on top of the answer

_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
    r"|exceeds? (the )?(available )?context (length|window|limit|size)",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance")
# Some compatible servers answer 400 where others answer 401 or 404.
_BAD_KEY = re.compile(r"(invalid|incorrect)[ _]api[ _]key|api key not valid", re.IGNORECASE)
_BAD_MODEL = re.compile(r"model_not_found|invalid model|not a valid model|unknown model", re.IGNORECASE)

stamina.instrumentation.set_on_retry_hooks([])  # its own log line would hold the exception unredacted


class _Transient(Exception):
    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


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
    def __init__(self, spec: ModelSpec, settings: ModelSettings, endpoint: Endpoint, client: httpx.Client):
        self._spec, self._settings, self._endpoint, self._client = spec, settings, endpoint, client
        self._dialect = DIALECTS[spec.kind]
        self._limit_name = "max_completion_tokens" if endpoint.url.host == "api.openai.com" else "max_tokens"
        self._reached = False
        self._takes_schema: bool | None = None
        self.context_tokens = settings.context_tokens if spec.kind == "ollama" else None
        self.identity = Identity(
            name=spec.name,
            fingerprint=digest(spec.kind, spec.target, endpoint.shown, self.context_tokens),
            isolation="brokered",
            details={"url": endpoint.shown},
        )

    def __call__(self, request: Request) -> Reply:
        try:
            for attempt in stamina.retry_context(
                on=_backoff, attempts=ATTEMPTS, timeout=None, wait_initial=0.5, wait_max=20, wait_jitter=0.5
            ):
                with attempt:
                    reply = self._ask(request)
        except _Transient as cause:
            raise CallFailed(str(cause)) from None
        return reply

    def _ask(self, request: Request) -> Reply:
        if self._takes_schema is False:
            request = replace(request, schema=None)
        body = self._body(request)
        response, text = self._post(body)
        if response.is_success:
            self._takes_schema = True if request.schema else self._takes_schema
            return self._read(text)
        if response.status_code == 400 and "max_tokens" in body and "max_completion_tokens" in text:
            self._limit_name = "max_completion_tokens"
            return self._ask(request)
        refusal = self._refusal(response, text)
        # Servers refuse a schema in any words, so the only test is to ask without one.
        if type(refusal) is CallFailed and request.schema and not self._takes_schema:
            reply = self._ask(replace(request, schema=None))
            self._takes_schema = False
            return reply
        raise refusal

    def _body(self, request: Request) -> Body:
        prompt = request.prompt.encode(errors="replace").decode()
        body: Body = {"model": self._spec.target, "messages": [{"role": "user", "content": prompt}]}
        for name, value in self._dialect.write(request, self._settings.context_tokens).items():
            if value is not None:
                body[self._limit_name if name == "max_tokens" else name] = value
        return body

    def _post(self, body: Body) -> tuple[httpx.Response, str]:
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
            raise CallFailed(f"no answer within --timeout ({self._settings.timeout:g} s)") from None
        except httpx.RequestError as cause:
            reason = f"cannot reach {self._endpoint.shown}: {self._quote(str(cause) or type(cause).__name__)}"
            if not self._reached and isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
                raise EvalkitError(f"{reason}. Check the address, and that the server runs.") from None
            raise _Transient(reason) from None
        self._reached = True
        return response, content.decode(errors="replace")

    def _read(self, text: str) -> Reply:
        try:
            reply = self._dialect.read(json.loads(text))
        except CallFailed as cause:
            raise CallFailed(self._quote(str(cause))) from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise CallFailed(f"{self._endpoint.shown} sent no chat reply: {self._quote(text)}") from None
        answer = self._endpoint.redacted(reply.text).encode(errors="replace")
        if len(answer) > limits.OUTPUT_BYTES:
            raise CallFailed(f"the answer is over {limits.OUTPUT_BYTES // limits.MIB} MiB")
        return reply.model_copy(update={"text": answer.decode()})

    def _refusal(self, response: httpx.Response, text: str) -> Exception:
        status = response.status_code
        said = f"{self._endpoint.shown} answered {status} for {self._spec.target}: {self._quote(text)}"
        if 300 <= status < 400:
            return EvalkitError(
                f"{self._endpoint.shown} redirects, and a key must not follow. Name the final address."
            )
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(text)):
            state = "Check the key in" if self._endpoint.key else "Put a key in"
            return EvalkitError(f"{said}\n{state} {PROVIDERS[self._spec.kind].key}.")
        if status in (404, 405) or (status == 400 and _BAD_MODEL.search(text)):
            pull = f", or run: ollama pull {self._spec.target}" if self._spec.kind == "ollama" else "."
            return EvalkitError(f"{said}\nCheck the model's name and the address{pull}")
        if status == 402 or _NO_CREDIT.search(text):
            return EvalkitError(f"{said}\nAdd credit to the account, then run the same command again.")
        if status == 413 or (status != 429 and _TOO_LONG.search(text)):
            return PromptTooLong(said)
        if status in (408, 409, 429) or status >= 500:
            return _Transient(said, _retry_after(response.headers.get("retry-after", "")))
        return CallFailed(said)

    def _quote(self, text: str) -> str:
        """A server's complaint, on one line and without secrets."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            text = str(error := json.loads(text)["error"])
            text = str(error["message"])
        # Providers quote a wrong key with its middle starred out; the ends are still part of it.
        words = ("[key]" if "***" in word else word for word in self._endpoint.redacted(text).split())
        return " ".join(words)[:300].encode(errors="replace").decode()


def _backoff(cause: BaseException) -> bool | float:
    if not isinstance(cause, _Transient) or (cause.wait or 0) > _LONGEST_WAIT:
        return False
    log.debug("the provider failed for now", reason=cause, retry_after=cause.wait)
    return True if cause.wait is None else cause.wait


def _retry_after(value: str) -> float | None:
    """Seconds, or a date."""
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0.0)
    return None
