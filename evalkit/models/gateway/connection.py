"""The gateway for one review. It refuses or passes each request, and holds the agent to its budget."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.isolation.sandbox import Connection
from evalkit.models.cost_limit import CostLimit
from evalkit.models.exchange import Exchange
from evalkit.models.gateway.agent_http import AgentHttp, AgentRequest
from evalkit.models.gateway.allow_list_rules import Refused
from evalkit.models.gateway.recorder import ExchangeRecorder
from evalkit.models.gateway.routes import CHAT, ROUTES, JsonBody, Route, broken_answer, error_body
from evalkit.models.gateway.upstream import ReviewClock, ReviewEnded, Upstream, UpstreamAnswer
from evalkit.models.hosted.paid_call import PaidCall
from evalkit.models.model import CallFailed, PromptTooLong, ProviderFailed
from evalkit.models.spec import ApiFamily

SPARE_REQUESTS = 200  # requests that reach no model are limited to this many more than the budget
MOST_REPEATS = 3  # of one request that gets an error, with no answer between them

# Clients ask these, or send a HEAD, only to see that a server is there.
_GREETINGS = ("", "/api/hello", "/health", "/healthz")
_CALL_PATHS = [path for path, route in ROUTES.items() if route.counts]
_API_OWNERS = {"openai": "OpenAI's", "anthropic": "Anthropic's"}


class GatewayConnection:
    """The service that answers an agent's requests during one review, and records them."""

    def __init__(self, upstream: Upstream, budget: int, timeout: float, cost_limit: CostLimit) -> None:
        self._upstream, self._budget, self._timeout, self._cost_limit = upstream, budget, timeout, cost_limit
        self._clock = ReviewClock(time.monotonic() + timeout)
        self._end_call: Callable[[], None] = lambda: None
        self._recorder = ExchangeRecorder()
        self._changed = threading.Condition()
        self._calls = self._others = self._in_flight = self._answered = 0
        self._end_cause: Exception | None = None  # why the gateway ended the review
        self._last_failure: CallFailed | None = None
        self._last_error: CallFailed | None = None  # the provider's or the gateway's, since the last answer
        self._repeats = Counter[int]()  # of the requests that got an error since then, by their hashes
        self._last_paid: PaidCall | None = None
        self._is_waiting = self._gave_up = False  # whether the agent waits, or left, before an answer began

    def begin(self, end_call: Callable[[], None]) -> None:
        self._clock, self._end_call = ReviewClock(time.monotonic() + self._timeout), end_call

    def broken(self) -> None:
        self._end(CallFailed("the agent wrote to the gateway's pipes itself, and was ended."))

    def close(self) -> Exchange:
        """End the review and return its exchange.

        Calls in flight are paid for, so this waits for them until the review's time is up.
        """
        with self._changed:
            self._clock.ended.set()
            self._gave_up = self._is_waiting
            self._changed.wait_for(lambda: not self._in_flight, self._clock.deadline - time.monotonic())
        return self._recorder.exchange()

    @property
    def failure(self) -> Exception | None:
        """Why the review failed, if it did.

        Whatever the agent then printed is no review: it may have taken an error to mean that all is well.
        """
        if self._end_cause:
            return self._end_cause
        if self._gave_up:
            return CallFailed("the agent ended before its last call to the model was answered.")
        return self._last_failure and self._explained(self._last_failure)

    @property
    def last_error(self) -> CallFailed | None:
        """The error that the agent's last call got, which is the cause if it then hung or gave up."""
        return self._last_error and self._explained(self._last_error)

    def _explained(self, last: CallFailed) -> CallFailed:
        reason = f"the agent's last call to the model failed: {last}"
        if isinstance(last, ProviderFailed):
            return ProviderFailed(reason, last.remedy, may_pass=last.may_pass)
        # A shorter prompt helps only where the agent had added nothing to it.
        return (PromptTooLong if isinstance(last, PromptTooLong) and not self._answered else CallFailed)(
            reason
        )

    def serve(self, connection: Connection) -> None:
        http = AgentHttp(connection)
        try:
            try:
                if http.read():
                    self._handle(http)
            except Refused as cause:
                self._refuse(http, cause)
        except ReviewEnded:
            pass
        except Exception as cause:  # the review's own thread raises it
            self._end(cause)

    def _handle(self, http: AgentHttp) -> None:
        request, upstream = http.request, self._upstream
        path = request.path.removeprefix("/v1").rstrip("/")
        if request.method == "HEAD" or (request.method == "GET" and path in _GREETINGS):
            self._count_other()
            return http.answer(200, {})
        if request.method == "GET" and path.startswith("/models"):
            self._count_other()
            model = {"id": upstream.model, "object": "model", "type": "model", "display_name": upstream.model}
            listing = {"object": "list", "data": [model], "has_more": False}
            return http.answer(200, listing if path == "/models" else model)
        if request.method != "POST" or not (route := ROUTES.get(path)):
            served = ", ".join(
                f"/v1{known.path}" for known in ROUTES.values() if known.api_family in upstream.api_families
            )
            raise Refused(f"{request.method} {request.path}", f"it serves only POST {served}", 404)
        if route.api_family not in upstream.api_families:
            owner = _API_OWNERS[route.api_family]
            why = f"the model behind it does not speak {owner} API, and nothing is translated"
            raise Refused(f"POST {request.path}", why, 404)
        try:
            given = from_json(request.body, allow_inf_nan=False)
        except ValueError as cause:
            raise Refused(None, f"the body is not plain JSON ({cause})") from None
        body = route.request(given, upstream.model, upstream.identity.options, self._recorder.ids)
        if not route.counts:
            self._count_other()
            free = PaidCall(CostLimit(), upstream.identity)
            with upstream.post(route, body, request.headers, self._clock, free) as answer:
                return http.send_whole(answer.status, answer.content)
        wants_usage = route is not CHAT or bool((given.get("stream_options") or {}).get("include_usage"))
        return self._call(http, route, body, wants_usage)

    def _call(self, http: AgentHttp, route: Route, body: JsonBody, wants_usage: bool) -> None:
        with self._changed:
            self._clock.seconds_left()
            if self._calls == self._budget or self._recorder.is_full:
                spent = (
                    f"its budget of {self._budget:,} calls to the model (--gateway-calls)"
                    if self._calls == self._budget
                    else f"the {limits.EXCHANGE_BYTES // limits.MIB} MiB that an exchange may have"
                )
                self._end_cause = self._end_cause or CallFailed(f"the agent used up {spent}, and was ended.")
                raise Refused(None, f"the review has used up {spent}")
            self._calls += 1
            self._in_flight += 1
            self._is_waiting = True
            turn = self._recorder.asked(route, body)
        try:
            with (
                PaidCall(
                    self._cost_limit, self._upstream.identity, of_agent=True, after=self._last_paid
                ) as paid,
                self._upstream.post(route, body, http.request.headers, self._clock, paid) as answer,
            ):
                self._is_waiting = False
                whole, broken = _relay_answer(http, route, answer, self._recorder, wants_usage)
                usage, failure = (None, broken) if broken else (route.usage(whole), route.fault(whole))
                error = failure and str(failure)
                self._recorder.answered(turn, whole, status=answer.status, usage=usage, error=error)
                self._last_failure, self._answered = failure, self._answered + (not failure)
                if not failure:
                    self._last_error, self._repeats = None, Counter()
                if usage:
                    self._last_paid = paid
                    paid.answered(usage, cut_off=route.is_cut_off(whole))
        except (CallFailed, EvalkitError) as cause:
            self._recorder.failed(turn, str(cause))
            self._end(cause)
            return
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()
        if answer.failure:
            self._note_error(http.request, answer.failure)
        # Only now, so that the agent's next request finds this one written down.
        if not answer.events:
            http.send_whole(answer.status, answer.content)
        elif not broken:
            http.send_piece(b"")

    def _refuse(self, http: AgentHttp, cause: Refused) -> None:
        request = http.request
        self._count_other()
        self._recorder.refused(f"{request.method} {request.path}", request.body, cause.status, str(cause))
        if request.method == "POST" and cause.field and request.path.removeprefix("/v1") in _CALL_PATHS:
            self._note_error(request, CallFailed(str(cause)))
        http.answer(cause.status, error_body(_api_family_of(request), cause.status, str(cause), cause.field))
        if self._end_cause:
            self._end(self._end_cause)

    def _note_error(self, request: AgentRequest, error: CallFailed) -> None:
        """Note an error that a call got. An agent that only sends the same call again is ended."""
        with self._changed:
            self._last_error = error
            self._repeats[key := hash((request.path, request.body))] += 1
            is_stuck = self._repeats[key] >= MOST_REPEATS
        if is_stuck:
            self._end(self._explained(error))

    def _count_other(self) -> None:
        """Count a request that reaches no model, and end the review after too many."""
        with self._changed:
            self._clock.seconds_left()
            self._others += 1
        if self._others > (most := SPARE_REQUESTS + self._budget):
            self._end(
                CallFailed(f"the agent sent over {most:,} requests that reach no model, and was ended.")
            )
            raise ReviewEnded

    def _end(self, cause: Exception) -> None:
        """End the review. A cause that stops the whole run replaces one that only fails this review."""
        with self._changed:
            if not self._end_cause or (
                isinstance(self._end_cause, CallFailed) and not isinstance(cause, CallFailed)
            ):
                self._end_cause = cause
            was_running = not self._clock.ended.is_set()
            self._clock.ended.set()
        if was_running:
            self._end_call()


def _api_family_of(request: AgentRequest) -> ApiFamily:
    return "anthropic" if "/messages" in request.path or "anthropic-version" in request.headers else "openai"


def _relay_answer(
    http: AgentHttp, route: Route, answer: UpstreamAnswer, recorder: ExchangeRecorder, wants_usage: bool
) -> tuple[Any, CallFailed | None]:
    """Return the answer as JSON, and what is wrong with it. A stream goes to the agent as it comes."""
    if answer.events is None:
        recorder.note_ids(answer.content)
        whole = _parsed(answer.content)
        if answer.failure or isinstance(whole, dict):
            return whole or answer.content[:4000].decode(errors="replace"), answer.failure
        why = "it is not JSON"
    else:
        events = list(_relay_events(http, answer.events, recorder, wants_usage))
        try:
            return route.joined(events), None
        except (ValueError, LookupError, TypeError, AttributeError) as cause:
            why = str(cause)[:300]
    return None, broken_answer(why)


def _relay_events(
    http: AgentHttp, events: Iterable[bytes], recorder: ExchangeRecorder, wants_usage: bool
) -> Iterator[Any]:
    for event in events:
        recorder.note_ids(event)
        value = _parsed(b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:")))
        # The gateway asks for the usage. A client that did not expects a choice in every piece.
        if wants_usage or not (isinstance(value, dict) and value.get("usage") and not value.get("choices")):
            http.send_piece(event)
        if value is not None:
            yield value


def _parsed(text: bytes) -> Any:
    with suppress(ValueError):
        return from_json(text, allow_inf_nan=False)
    return None
