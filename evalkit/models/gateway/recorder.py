"""Recording an agent's exchange with its model as it happens."""

import re
import threading

from pydantic import JsonValue
from pydantic_core import to_json

from evalkit import limits
from evalkit.models.exchange import Exchange, Turn
from evalkit.models.gateway.allow_list_rules import is_too_deep
from evalkit.models.gateway.routes import JsonBody, Route

_REFUSED_CHARS = 4000
_ID = re.compile(rb'"id": ?"([^"]{1,200})"')


class ExchangeRecorder:
    """The exchange of one review so far. Any thread may add to it."""

    def __init__(self) -> None:
        self._parts: dict[bytes, tuple[int, JsonValue]] = {}
        self._turns: list[Turn] = []
        self._size = 0
        self._lock = threading.Lock()
        self.ids: set[str] = set()  # every id that has appeared in an answer

    @property
    def is_full(self) -> bool:
        return self._size > limits.EXCHANGE_BYTES

    def refused(self, route: str, body: bytes, status: int, why: str) -> None:
        """Record a request that the gateway refused."""
        with self._lock:
            start = self._part(body[:_REFUSED_CHARS].decode(errors="replace"))
            self._turns.append(Turn(route=route[:200], settings=start, status=status, refused=why))

    def asked(self, route: Route, body: JsonBody) -> int:
        """Record a request that goes to the model, and return its turn's number."""
        history = body[route.history]
        with self._lock:
            settings = self._part({name: value for name, value in body.items() if name != route.history})
            messages = tuple(map(self._part, history if isinstance(history, list) else [history]))
            self._size += len(messages)
            self._turns.append(Turn(route=f"POST /v1{route.path}", settings=settings, messages=messages))
            return len(self._turns) - 1

    def note_ids(self, answer: bytes) -> None:
        """Add the ids in a response, or in one event of a stream, to `ids`."""
        self.ids.update(found.decode(errors="replace") for found in _ID.findall(answer))

    def answered(self, turn: int, answer: JsonValue = None, **fields: object) -> None:
        """Add the answer, and any other `fields` of a Turn, to the turn with this number."""
        text = to_json(answer, inf_nan_mode="null")
        with self._lock:
            self._size += len(text)
            kept = text.decode() if is_too_deep(answer) else answer
            self._turns[turn] = self._turns[turn].replace(**{"answer": kept, **fields})

    def failed(self, turn: int, error: str) -> None:
        """Add an error to the turn with this number, and keep any answer that it has."""
        with self._lock:
            self._turns[turn] = self._turns[turn].replace(error=error)

    def _part(self, value: JsonValue) -> int:
        """Return the index of `value` among the shared parts, adding it if it is new."""
        if (text := to_json(value, inf_nan_mode="null")) not in self._parts:
            self._parts[text] = len(self._parts), value
            self._size += len(text)
        return self._parts[text][0]

    def exchange(self) -> Exchange:
        with self._lock:
            parts = tuple(value for _, value in self._parts.values())
            return Exchange.model_construct(parts=parts, turns=tuple(self._turns))
