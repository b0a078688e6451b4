"""The HTTP connection to a provider, with bounded reads and retries of transient errors."""

import random
import ssl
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
from evalkit.models.hosted.refusals import HttpResponse, TransientError, quoted
from evalkit.models.model import CallFailed, ModelSettings, ProviderFailed
from evalkit.models.spec import ModelSpec

ATTEMPTS = 5
_BUSY_WAITS = 1, 2, 4, 8, 15, 30, 30, 30  # rate limits count by the minute
_LONGEST_WAIT = 300
_WARNING_SECONDS = 10
_RESPONSE_BYTES = 8 * limits.OUTPUT_BYTES  # JSON escapes and reasoning come on top of the answer

T = TypeVar("T")

stamina.instrumentation.set_on_retry_hooks([])  # its own log line would hold the exception unredacted


class HttpClient:
    """A pool of connections to one provider. Any thread may use it."""

    def __init__(self, spec: ModelSpec, endpoint: Endpoint, settings: ModelSettings) -> None:
        self._endpoint, self._timeout = endpoint, settings.timeout
        is_plain_loopback = endpoint.is_local and endpoint.url.scheme != "https"
        try:
            self._client = httpx.Client(
                headers={"content-type": "application/json", **DIALECTS[spec.kind].headers(endpoint.key)},
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=settings.jobs),
                trust_env=not is_plain_loopback,  # a proxy has another loopback
                # Certificates are slow to load. A context that has none trusts no server.
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain_loopback else True,
            )
        except (ValueError, ImportError, httpx.InvalidURL):
            raise bad_proxy() from None
        self._reached = self._stayed_busy = False
        self._last_warned = -float(_WARNING_SECONDS)

    def close(self) -> None:
        self._client.close()

    def with_retries(self, ask: Callable[[], T]) -> T:
        """Return what `ask` returns, calling it again after a wait while it raises TransientError."""
        tries = 0

        def retry_delay(cause: BaseException) -> bool | float:
            return isinstance(cause, TransientError) and self._retry_delay(cause, tries)

        try:
            for attempt in stamina.retry_context(on=retry_delay, attempts=len(_BUSY_WAITS) + 1, timeout=None):
                with attempt:
                    tries += 1
                    answer = ask()
        except TransientError as cause:
            self._stayed_busy |= cause.is_busy
            remedy = "Lower --jobs, or wait for the limit to end." if cause.is_busy else "Check the provider."
            raise ProviderFailed(
                str(cause), f"{remedy} Then run the same command again.", may_pass=True
            ) from None
        self._stayed_busy = False
        return answer

    def _retry_delay(self, cause: TransientError, tries: int) -> bool | float:
        """Return the seconds to wait before the next try, or False to give up."""
        most = (2 if self._stayed_busy else len(_BUSY_WAITS) + 1) if cause.is_busy else ATTEMPTS
        if tries >= most or (cause.wait or 0) > _LONGEST_WAIT:
            return False
        usual = _BUSY_WAITS[tries - 1] * random.uniform(1, 1.2) / (1 if cause.is_busy else 2)
        wait = usual if cause.wait is None else cause.wait
        if time.monotonic() - self._last_warned >= _WARNING_SECONDS:
            self._last_warned = time.monotonic()
            log.warning(f"{cause} Waiting {wait:.0f} s to retry.")
        return wait

    def open(
        self,
        url: httpx.URL,
        body: bytes,
        headers: Mapping[str, str],
        seconds: float,
        unsent: Callable[[], None],
    ) -> httpx.Response:
        """Post `body`, and return the response once its headers have come.

        `unsent` is called before an error that shows that the provider got nothing.
        """
        if self._client.is_closed:
            unsent()
            raise CallFailed("interrupted")
        timeout = httpx.Timeout(seconds, connect=min(seconds, 10))
        with self._explain_errors():
            request = self._client.build_request("POST", url, content=body, headers=headers, timeout=timeout)
            try:
                response = self._client.send(request, stream=True)
            except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
                unsent()
                raise
        self._reached = True
        return response

    def read(self, response: httpx.Response, deadline: float) -> HttpResponse:
        """Read the rest of a response, within the size limit and by `deadline`."""
        content = bytearray()
        with self._explain_errors(), closing(response):
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > _RESPONSE_BYTES:
                    raise CallFailed(f"the answer is over {_RESPONSE_BYTES // limits.MIB} MiB")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("it kept sending")
        return HttpResponse.of(response.status_code, content.decode(errors="replace"), response.headers)

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except httpx.ReadTimeout:
            reason = f"no answer within --timeout ({self._timeout:g} s)"
            raise ProviderFailed(
                reason, "Raise --timeout, or lower the model's effort.", may_pass=True
            ) from None
        except httpx.RequestError as cause:
            detail = quoted(str(cause) or type(cause).__name__, self._endpoint)
            reason = f"cannot reach {self._endpoint.shown}: {detail}"
            if not self._reached and isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
                raise EvalkitError(f"{reason}. Check the address, and that the server runs.") from None
            raise TransientError(reason) from None
