"""What stops a run between two calls: the money is spent, or the provider keeps failing."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evalkit.errors import EvalkitError, IncompleteError
from evalkit.models.model import Identity, ModelSettings, ProviderFailed, Reply
from evalkit.models.prices import calls_in, dollars, is_free, require_price

MAX_FAILURES_IN_A_ROW = 5


class CostLimit:
    """The limit that --max-cost sets on one invocation.

    A call is expected to cost as much as the model's most expensive one so far. So a model's first call is
    made alone, with no estimate.
    """

    def __init__(self, settings: ModelSettings | None = None) -> None:
        self._most, self._before = (settings.max_cost, settings.paid) if settings else (None, 0.0)
        self.paid = 0.0
        self._highest_price: dict[str, float] = {}
        self._free: dict[str, bool] = {}
        self._in_flight = 0
        self._changed = threading.Condition()

    @contextmanager
    def paying(self, model: Identity) -> Iterator[Callable[[Reply], None]]:
        """Wait until a call can be afforded, then yield a function that charges for its reply."""
        if self._most is None:
            yield lambda _: None
            return
        with self._changed:
            self._reserve(model, self._most)
        try:
            yield lambda reply: self._pay(model, reply)
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def _reserve(self, model: Identity, most: float) -> None:
        if model.fingerprint not in self._free:
            require_price(model)
            self._free[model.fingerprint] = is_free(model)
        while not self._free[model.fingerprint]:
            left, price = most - self._before - self.paid, self._highest_price.get(model.fingerprint)
            if left > 1e-12 and (
                not self._in_flight if price is None else price * (self._in_flight + 1) <= left + 1e-12
            ):
                break
            spent = self._before + self.paid
            if not self._in_flight:  # one that is still in flight is paid for, and must be kept
                raise IncompleteError(
                    f"the run stopped at --max-cost {most:g}, after spending ${spent:,.4f}. "
                    "Finished calls are kept: the same command goes on, and may spend as much again."
                )
            self._changed.wait()
        self._in_flight += 1

    def _pay(self, model: Identity, reply: Reply) -> None:
        if (price := dollars(model, calls_in(reply))) is None:
            name = (model.gateway or model).name
            raise EvalkitError(f"--max-cost cannot work: {name} does not say how many tokens it took.")
        with self._changed:
            self.paid += price
            self._highest_price[model.fingerprint] = max(price, self._highest_price.get(model.fingerprint, 0))


class FailureLimit:
    """A count of the provider's failures since the last answer, new or reused."""

    def __init__(self) -> None:
        self._failures: list[ProviderFailed] = []

    def note(self, failure: ProviderFailed | None) -> None:
        """Count a failure. None stands for an answer, and resets the count."""
        if failure:
            self._failures.append(failure)
        else:
            self._failures = []

    def require_closed(self) -> None:
        """Stop the run if too many calls in a row have failed."""
        if len(failures := self._failures) >= MAX_FAILURES_IN_A_ROW:
            last = failures[-1]
            raise (IncompleteError if last.may_pass else EvalkitError)(
                f"{len(failures)} calls in a row failed, so the run stops. The last: {last}\n"
                f"{last.remedy} Finished calls are kept."
            )
