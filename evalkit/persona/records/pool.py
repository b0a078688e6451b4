"""The bugs that several runs found between them, as the judge zone hands them to a study."""

from evalkit.models.usage import Spending
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.targets import PullNumber
from evalkit.store.records import Record


class PooledBug(Record):
    """One bug, with the runs that reported it. A run is known by its index among the judge's jobs."""

    repo: str | None
    pr: PullNumber | None
    finding: Finding  # one of those that report it, shortened, and still scrubbed
    found_by: frozenset[int]
    unknown_for: frozenset[int]  # runs that may have reported it too, but for a failed call


class Pool(Record):
    """Every bug among the findings that were graded `bug`."""

    bugs: tuple[PooledBug, ...] = ()
    failures: dict[int, tuple[str, ...]] = {}  # noqa: RUF012 (why a run's findings could not be placed)
    spent: Spending = Spending()
    paid: float = 0
