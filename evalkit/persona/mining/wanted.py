"""Which bugs the user asks for."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import get_args

from evalkit.errors import UsageError
from evalkit.persona.records.lines import Evidence

EVIDENCE: tuple[Evidence, ...] = get_args(Evidence)


@dataclass(frozen=True)
class Wanted:
    """The kinds of evidence to use, and the limits on a bug's age and on the number of bugs."""

    evidence: tuple[Evidence, ...] = EVIDENCE
    since: float = 0  # the earliest time of a culprit, in seconds since 1970
    last: int | None = None

    @classmethod
    def parse(cls, evidence: str, since: str | None, last: int | None) -> "Wanted":
        """Read the values of --evidence, --since and --last."""
        kinds = set(evidence.lower().replace(",", " ").split())
        if not kinds or kinds.difference(EVIDENCE):
            raise UsageError(f"--evidence {evidence!r} is not known. Choose from {','.join(EVIDENCE)}.")
        return cls(tuple(kind for kind in EVIDENCE if kind in kinds), _seconds(since), last)


def _seconds(date: str | None) -> float:
    if date is None:
        return 0
    try:
        moment = datetime.fromisoformat(date)
    except ValueError:
        raise UsageError(f"--since {date!r} is not a date. Write it as 2025-01-31.") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
