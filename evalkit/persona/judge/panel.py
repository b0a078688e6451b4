"""Several judges that vote."""

from collections.abc import Mapping, Sequence
from statistics import mode

from evalkit.models.runner import Failure
from evalkit.models.usage import Spending, Usage
from evalkit.persona.judge.protocol import Judge, JudgeInput, Pair
from evalkit.persona.judge.verdicts import Match, Triage
from evalkit.store.digests import digest


class Panel:
    """A tie goes against the reviewer: no match, and a comment that counts. One failed vote is no verdict."""

    def __init__(self, members: Mapping[str, Judge]) -> None:
        self.members = members
        self.name = f"a vote of {', '.join(members)}"
        self.fingerprint = self.first_fingerprint = digest(
            sorted(one.fingerprint for one in members.values())
        )

    def anew(self) -> "Panel":
        return Panel({name: judge.anew() for name, judge in self.members.items()})

    @property
    def usage(self) -> Usage:
        return Usage.total(judge.usage for judge in self.members.values())

    @property
    def spent(self) -> Spending:
        return Spending.total([judge.spent for judge in self.members.values()])

    @property
    def paid(self) -> float:
        """They share one purse."""
        return max(judge.paid for judge in self.members.values())

    @property
    def warnings(self) -> list[str]:
        return [*dict.fromkeys(text for judge in self.members.values() for text in judge.warnings)]

    def triage(self, comments: Sequence[JudgeInput]) -> list[Triage | Failure]:
        said = zip(*(judge.triage(comments) for judge in self.members.values()), strict=True)
        return [
            self._failure(votes) or _triaged([one for one in votes if isinstance(one, Triage)])
            for votes in said
        ]

    def match(self, pairs: Sequence[Pair], label: str, *, shared: bool = False) -> list[Match | Failure]:
        asked = (
            judge.match(pairs, f"{label}: {name}", shared=shared) for name, judge in self.members.items()
        )
        return [
            self._failure(votes) or self._matched([one for one in votes if isinstance(one, Match)])
            for votes in zip(*asked, strict=True)
        ]

    def _failure(self, votes: Sequence[object]) -> Failure | None:
        named = zip(self.members, votes, strict=True)
        return next(
            (Failure(f"{name}: {one.reason}") for name, one in named if isinstance(one, Failure)), None
        )

    def _matched(self, said: Sequence[Match]) -> Match:
        votes = {name: one.match for name, one in zip(self.members, said, strict=True)}
        match = 2 * sum(votes.values()) > len(votes)
        reason = next(one.reason for one in said if one.match == match)
        return Match(
            match, f"{sum(votes.values())} of {len(votes)} judges saw a match. {reason}".strip(), votes
        )


def _triaged(said: Sequence[Triage]) -> Triage:
    substantive = 2 * sum(one.substantive for one in said) >= len(said)
    most = [one for one in said if one.substantive == substantive]
    catchable = 2 * sum(one.catchable for one in most) >= len(most)
    reason = next(one.reason for one in most if one.catchable == catchable)
    return Triage(substantive, catchable, reason, mode([one.kind for one in most if one.kind] or [None]))
