"""What the gateway needs of the model behind it."""

import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from evalkit.models.gateway.routes import ApiFamily, JsonBody, Route
from evalkit.models.model import CallFailed, Identity


@dataclass(frozen=True)
class Clock:
    """Of one review."""

    deadline: float
    ended: threading.Event = field(default_factory=threading.Event)

    def left(self) -> float:
        """In seconds. No call is begun for a review that has ended."""
        if self.ended.is_set() or (left := self.deadline - time.monotonic()) <= 0:
            raise ReviewEnded
        return left


class ReviewEnded(Exception):
    pass


@dataclass(frozen=True)
class UpstreamAnswer:
    """It holds no key."""

    status: int
    content: bytes = b""
    events: Iterator[bytes] | None = None  # of a stream, each with its empty line
    failure: CallFailed | None = None  # what it means for the review, if the agent gets no further


class Upstream(Protocol):
    @property
    def identity(self) -> Identity: ...

    @property
    def model(self) -> str:
        """Its name in a request."""

    @property
    def makers(self) -> Collection[ApiFamily]:
        """Whose routes it serves."""

    def prepare(self) -> None:
        """Before a review's time starts."""

    def post(
        self, route: Route, body: JsonBody, headers: Mapping[str, str], clock: Clock
    ) -> AbstractContextManager[UpstreamAnswer]:
        """A CallFailed ends the review, and an EvalkitError the run."""
