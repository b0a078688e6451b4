"""The connection to a provider: bounded reads, and patience with what may pass."""

import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TypeVar

import httpx
import stamina

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.models.hosted.dialects import DIALECTS
from evalkit.models.hosted.endpoint import Endpoint, bad_proxy
from evalkit.models.hosted.refusals import ErrorResponse, Transient, quoted
from evalkit.models.model import CallFailed, ModelSettings, ProviderFailed
from evalkit.models.spec import ModelSpec

ATTEMPTS = 5
_BUSY_WAITS = 1, 2, 4, 8, 15, 30, 30, 30  # rate limits count by the minute
_LONGEST_WAIT = 300
_NOTICE_SECONDS = 10
_RESPONSE_BYTES = 8 * limits.OUTPUT_BYTES  # JSON escapes and reasoning come on top of the answer

T = TypeVar("T")

stamina.instrumentation.set_on_retry_hooks([])  # its own log line would hold the exception unredacted


class HttpClient:
    """Any thread may use it."""

    def __init__(self, spec: ModelSpec, endpoint: Endpoint, settings: ModelSettings) -> None:
        self._endpoint, self._timeout = endpoint, settings.timeout
        try:
            self._client = httpx.Client(
                headers={"content-type": "application/json", **DIALECTS[spec.kind].headers(endpoint.key)},
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=settings.jobs),
                # A proxy has another loopback.
                trust_env=not endpoint.is_local or endpoint.url.scheme == "https",
            )
        except (ValueError, ImportError, httpx.InvalidURL):
            raise bad_proxy() from None
        self._reached = self._out_of_patience = False
        self._noticed = -float(_NOTICE_SECONDS)

    def close(self) -> None:
        self._client.close()

    def patiently(self, ask: Callable[[], T]) -> T:
        """`ask` is called again while it raises Transient."""
        tries = 0

        def pause(cause: BaseException) -> bool | float:
            return isinstance(cause, Transient) and self._pause(cause, tries)

        try:
            for attempt in stamina.retry_context(on=pause, attempts=len(_BUSY_WAITS) + 1, timeout=None):
                with attempt:
                    tries += 1
                    answer = ask()
        except Transient as cause:
            self._out_of_patience |= cause.is_busy
            remedy = "Lower --jobs, or wait for the limit to end." if cause.is_busy else "Check the provider."
            raise ProviderFailed(
                str(cause), f"{remedy} Then run the same command again.", may_pass=True
            ) from None
        self._out_of_patience = False
        return answer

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

    def open(self, url: httpx.URL, body: bytes, headers: Mapping[str, str], seconds: float) -> httpx.Response:
        """The response, as far as its headers."""
        if self._client.is_closed:
            raise CallFailed("interrupted")
        timeout = httpx.Timeout(seconds, connect=min(seconds, 10))
        with self._explained():
            request = self._client.build_request("POST", url, content=body, headers=headers, timeout=timeout)
            response = self._client.send(request, stream=True)
        self._reached = True
        return response

    def read(self, response: httpx.Response, deadline: float) -> ErrorResponse:
        content = bytearray()
        with self._explained(), closing(response):
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > _RESPONSE_BYTES:
                    raise CallFailed(f"the answer is over {_RESPONSE_BYTES // limits.MIB} MiB")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("it kept sending")
        return ErrorResponse.of(response.status_code, content.decode(errors="replace"), response.headers)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except httpx.ReadTimeout:
            reason = f"no answer within --timeout ({self._timeout:g} s)"
            raise ProviderFailed(
                reason, "Raise --timeout, or lower the model's effort.", may_pass=True
            ) from None
        except httpx.RequestError as cause:
            said = quoted(str(cause) or type(cause).__name__, self._endpoint)
            reason = f"cannot reach {self._endpoint.shown}: {said}"
            if not self._reached and isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
                raise EvalkitError(f"{reason}. Check the address, and that the server runs.") from None
            raise Transient(reason) from None
