"""What stops a run whose provider keeps failing."""

from evalkit.errors import EvalkitError, IncompleteError
from evalkit.models.model import ProviderFailed

MAX_FAILURES_IN_A_ROW = 5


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
