"""The gateway for one review. It refuses or passes each request, and holds the agent to its budget."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.isolation.sandbox import Connection
from evalkit.models.call_limits import CostLimit
from evalkit.models.exchange import Exchange
from evalkit.models.gateway.agent_http import AgentHttp, AgentRequest
from evalkit.models.gateway.allow_list_rules import Refused
from evalkit.models.gateway.recorder import ExchangeRecorder
from evalkit.models.gateway.routes import CHAT, ROUTES, ApiFamily, JsonBody, Route, broken_answer, error_body
from evalkit.models.gateway.upstream import Clock, ReviewEnded, Upstream, UpstreamAnswer
from evalkit.models.model import CallFailed, PromptTooLong, ProviderFailed, Reply


def passed_on(
    wire: AgentHttp, route: Route, answer: UpstreamAnswer, minutes: ExchangeRecorder, wants_usage: bool
) -> tuple[Any, CallFailed | None]:
    """The answer as JSON, and what is wrong with it. A stream goes to the agent as it comes."""
    if answer.events is None:
        minutes.note_ids(answer.content)
        whole = _parsed(answer.content)
        if answer.failure or isinstance(whole, dict):
            return whole or answer.content[:4000].decode(errors="replace"), answer.failure
        why = "it is not JSON"
    else:
        events = list(_relayed(wire, answer.events, minutes, wants_usage))
        try:
            return route.joined(events), None
        except (ValueError, LookupError, TypeError, AttributeError) as cause:
            why = str(cause)[:300]
    return None, broken_answer(why)


def _relayed(
    wire: AgentHttp, events: Iterable[bytes], minutes: ExchangeRecorder, wants_usage: bool
) -> Iterator[Any]:
    for event in events:
        minutes.note_ids(event)
        value = _parsed(b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:")))
        # The gateway asks for the usage. A client that did not expects a choice in every piece.
        if wants_usage or not (isinstance(value, dict) and value.get("usage") and not value.get("choices")):
            wire.send_piece(event)
        if value is not None:
            yield value


def _parsed(text: bytes) -> Any:
    with suppress(ValueError):
        return from_json(text, allow_inf_nan=False)
    return None


SPARE_REQUESTS = 200  # that reach no model, on top of one for each call of the budget

_MAKERS = {"openai": "OpenAI's", "anthropic": "Anthropic's"}


class GatewayConnection:
    def __init__(self, upstream: Upstream, budget: int, timeout: float, purse: CostLimit) -> None:
        self._upstream, self._budget, self._timeout, self._purse = upstream, budget, timeout, purse
        self._clock = Clock(time.monotonic() + timeout)
        self._end_call: Callable[[], None] = lambda: None
        self._minutes = ExchangeRecorder()
        self._changed = threading.Condition()
        self._calls = self._others = self._in_flight = self._answered = 0
        self._ending: Exception | None = None  # why the gateway ended the review
        self._last_failure: CallFailed | None = None
        self._is_waiting = self._gave_up = False  # the agent, for an answer to begin

    def begin(self, end_call: Callable[[], None]) -> None:
        self._clock, self._end_call = Clock(time.monotonic() + self._timeout), end_call

    def broken(self) -> None:
        self._end(CallFailed("the agent wrote to the gateway's pipes itself, and was ended."))

    def close(self) -> Exchange:
        """It waits for the calls in flight, which are paid for, until the review's time is up."""
        with self._changed:
            self._clock.ended.set()
            self._gave_up = self._is_waiting
            self._changed.wait_for(lambda: not self._in_flight, self._clock.deadline - time.monotonic())
        return self._minutes.exchange()

    @property
    def failure(self) -> Exception | None:
        """Whatever the agent then printed is no review: it may have taken an error for a clean bill."""
        if self._ending:
            return self._ending
        if self._gave_up:
            return CallFailed("the agent ended before its last call to the model was answered.")
        if not (last := self._last_failure):
            return None
        reason = f"the agent's last call to the model failed: {last}"
        if isinstance(last, ProviderFailed):
            return ProviderFailed(reason, last.remedy, may_pass=last.may_pass)
        # A shorter prompt helps only where the agent had added nothing to it.
        return (PromptTooLong if isinstance(last, PromptTooLong) and not self._answered else CallFailed)(
            reason
        )

    def serve(self, connection: Connection) -> None:
        wire = AgentHttp(connection)
        try:
            try:
                if wire.read():
                    self._take(wire)
            except Refused as cause:
                self._refuse(wire, cause)
        except ReviewEnded:
            pass
        except Exception as cause:  # the review's own thread raises it
            self._end(cause)

    def _take(self, wire: AgentHttp) -> None:
        asked, upstream = wire.asked, self._upstream
        path = asked.path.removeprefix("/v1").rstrip("/")
        if asked.method == "GET" and path.startswith("/models"):
            self._count_other()
            one = {"id": upstream.model, "object": "model", "type": "model", "display_name": upstream.model}
            listing = {"object": "list", "data": [one], "has_more": False}
            return wire.answer(200, listing if path == "/models" else one)
        if asked.method != "POST" or not (route := ROUTES.get(path)):
            served = ", ".join(f"/v1{one.path}" for one in ROUTES.values() if one.maker in upstream.makers)
            raise Refused(f"{asked.method} {asked.path}", f"it serves only POST {served}", 404)
        if route.maker not in upstream.makers:
            why = f"the model behind it does not speak {_MAKERS[route.maker]} API, and nothing is translated"
            raise Refused(f"POST {asked.path}", why, 404)
        try:
            given = from_json(asked.body, allow_inf_nan=False)
        except ValueError as cause:
            raise Refused(None, f"the body is not plain JSON ({cause})") from None
        body = route.request(given, upstream.model, upstream.identity.options, self._minutes.ids)
        if not route.counts:
            self._count_other()
            with upstream.post(route, body, asked.headers, self._clock) as answer:
                return wire.send_whole(answer.status, answer.content)
        wants_usage = route is not CHAT or bool((given.get("stream_options") or {}).get("include_usage"))
        return self._call(wire, route, body, wants_usage)

    def _call(self, wire: AgentHttp, route: Route, body: JsonBody, wants_usage: bool) -> None:
        with self._changed:
            self._clock.left()
            if self._calls == self._budget or self._minutes.is_full:
                spent = (
                    f"its budget of {self._budget:,} calls to the model (--gateway-calls)"
                    if self._calls == self._budget
                    else f"the {limits.EXCHANGE_BYTES // limits.MIB} MiB that an exchange may have"
                )
                self._ending = self._ending or CallFailed(f"the agent used up {spent}, and was ended.")
                raise Refused(None, f"the review has used up {spent}")
            self._calls += 1
            self._in_flight += 1
            self._is_waiting = True
            turn = self._minutes.asked(route, body)
        try:
            with (
                self._purse.paying(self._upstream.identity) as pay,
                self._upstream.post(route, body, wire.asked.headers, self._clock) as answer,
            ):
                self._is_waiting = False
                whole, broken = passed_on(wire, route, answer, self._minutes, wants_usage)
                usage, failure = (None, broken) if broken else (route.usage(whole), route.fault(whole))
                error = failure and str(failure)
                self._minutes.answered(turn, whole, status=answer.status, usage=usage, error=error)
                self._last_failure, self._answered = failure, self._answered + (not failure)
                if usage:
                    pay(Reply(text="", **dict(usage)))
        except (CallFailed, EvalkitError) as cause:
            self._minutes.answered(turn, error=str(cause))
            self._end(cause)
            return
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()
        # Only now, so that the agent's next request finds this one written down.
        if not answer.events:
            wire.send_whole(answer.status, answer.content)
        elif not broken:
            wire.send_piece(b"")

    def _refuse(self, wire: AgentHttp, cause: Refused) -> None:
        asked = wire.asked
        self._count_other()
        self._minutes.refused(f"{asked.method} {asked.path}", asked.body, cause.status, str(cause))
        wire.answer(cause.status, error_body(_maker_of(asked), cause.status, str(cause), cause.field))
        if self._ending:
            self._end(self._ending)

    def _count_other(self) -> None:
        with self._changed:
            self._clock.left()
            self._others += 1
        if self._others > (most := SPARE_REQUESTS + self._budget):
            self._end(
                CallFailed(f"the agent sent over {most:,} requests that reach no model, and was ended.")
            )
            raise ReviewEnded

    def _end(self, cause: Exception) -> None:
        """What stops the run outranks what ends the review."""
        with self._changed:
            if not self._ending or (
                isinstance(self._ending, CallFailed) and not isinstance(cause, CallFailed)
            ):
                self._ending = cause
            was_running = not self._clock.ended.is_set()
            self._clock.ended.set()
        if was_running:
            self._end_call()


def _maker_of(asked: AgentRequest) -> ApiFamily:
    return "anthropic" if "/messages" in asked.path or "anthropic-version" in asked.headers else "openai"
