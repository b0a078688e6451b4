"""Which findings a comment meets, and the earliest of them that matches it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evalkit.models.runner import Failure
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.questions import MATCH, Match
from evalkit.persona.judge.whole.verify import Candidate, PlacedTruth

NEAR = 15  # lines


def met_by(item: PlacedTruth, raised: Iterable[Candidate]) -> list[Candidate]:
    return [one for one in raised if _meets(item, one)]


def _meets(item: PlacedTruth, one: Candidate) -> bool:
    place, finding = item.place, one.finding
    on_revision = one.revision in (None, place.revision) or (place.commit is None and not place.in_diff)
    if one.outside or not (on_revision and finding.precedes(place)):
        return False
    return not (item.path and finding.path) or (item.path == finding.path and abs(_offset(item, one)) <= NEAR)


def _offset(item: PlacedTruth, one: Candidate) -> int:
    """How far below the comment's lines the finding's lie. Zero where they touch, or either has none."""
    ours, theirs = item.place.lines, one.finding.lines
    if not (ours and theirs and item.path == one.finding.path):
        return 0
    return max(0, theirs[0] - ours[1]) or min(0, theirs[1] - ours[0])


@dataclass
class MatchAttempts:
    """One comment's verdicts, in the order of the findings. None follows a match."""

    verdicts: dict[Candidate, Match | Failure] = field(default_factory=dict)

    @property
    def credited(self) -> Candidate | None:
        return next(
            (one for one, said in self.verdicts.items() if isinstance(said, Match) and said.match), None
        )

    @property
    def failures(self) -> list[Failure]:
        return [said for said in self.verdicts.values() if isinstance(said, Failure)]

    @property
    def telling(self) -> Candidate | None:
        """The finding to show beside the comment."""
        return self.credited or next(iter(self.verdicts), None)

    @property
    def verdict(self) -> Match | Failure:
        if self.failures and not self.credited:
            return self.failures[0]
        if not self.telling:
            return Match(False, "No finding lies near it.")
        if isinstance(told := self.verdicts[self.telling], Match) and told.votes:
            # A judge's vote on the comment is whether it took any of the findings.
            votes = [one.votes for one in self.verdicts.values() if isinstance(one, Match) and one.votes]
            return replace(told, votes={name: any(one[name] for one in votes) for name in told.votes})
        return told


def try_findings(
    judge: Judge, met: Mapping[PlacedTruth, Sequence[Candidate]], label: str, *, placed: bool = True
) -> dict[PlacedTruth, MatchAttempts]:
    """A finding at a time for all comments, so that none is judged after its comment's match.

    Unless they are `placed`, the judge is not told where the findings lie.
    """
    tried = {item: MatchAttempts() for item in met}
    waiting, turn = [item for item in met if met[item]], 0
    while waiting:
        pairs = [
            (replace(item.comment, review_offset=_offset(item, one) if placed else 0), one.finding.body)
            for item in waiting
            for one in [met[item][turn]]
        ]
        verdicts = dict(zip(waiting, judge.ask(MATCH, pairs, f"{label}, turn {turn + 1}"), strict=True))
        for item, verdict in verdicts.items():
            tried[item].verdicts[met[item][turn]] = verdict
        turn += 1
        waiting = [
            item
            for item, verdict in verdicts.items()
            if turn < len(met[item]) and not (isinstance(verdict, Match) and verdict.match)
        ]
    return tried
