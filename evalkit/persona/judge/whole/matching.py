"""Choose the findings that a comment is compared with, and find the earliest of them that matches it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evalkit.models.runner import Failure
from evalkit.persona.judge.pieces import match_reviews
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.questions import JudgeInput, Match
from evalkit.persona.judge.whole.verify import Candidate, PlacedTruth

NEAR = 15  # the most lines between a comment and a finding that are compared


def comparable_findings(item: PlacedTruth, candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return the findings that a comment is compared with: earlier ones near it, on its revision.

    A finding without a line is compared with every comment in its file. One without a path is compared with
    all of them. A bug is compared with every finding on its revision, wherever that points.
    """
    return [candidate for candidate in candidates if _is_comparable(item, candidate)]


def _is_comparable(item: PlacedTruth, candidate: Candidate) -> bool:
    place, finding = item.place, candidate.finding
    on_revision = candidate.revision in (None, place.revision) or (place.commit is None and not place.in_diff)
    if not (on_revision and finding.precedes(place)):
        return False
    if item.truth.bug or candidate.outside:
        return bool(item.truth.bug)
    return not (item.path and finding.path) or (
        item.path == finding.path and abs(_offset(item, candidate)) <= NEAR
    )


def _offset(item: PlacedTruth, candidate: Candidate) -> int:
    """Return how many lines below the comment the finding lies, or a negative number if it lies above.

    Return zero if the two overlap, or if either has no line.
    """
    commented, found = item.place.lines, candidate.finding.lines
    if not (commented and found and item.path == candidate.finding.path):
        return 0
    return max(0, found[0] - commented[1]) or min(0, found[1] - commented[0])


def as_placed(item: PlacedTruth, candidate: Candidate) -> JudgeInput:
    """Return a comment or a bug as the judge sees it beside this finding, with where the finding lies."""
    if not item.truth.bug:
        return replace(item.comment, review_offset=_offset(item, candidate))
    path, line = candidate.finding.path, candidate.finding.line
    return replace(item.comment, review_place=f"{path}:{line}" if path and line else path or "")


@dataclass
class MatchAttempts:
    """The verdicts on one comment's findings, in their order. They end at the first match."""

    verdicts: dict[Candidate, Match | Failure] = field(default_factory=dict)
    without_finding: str = "No finding lies near it."  # the reason, if there was none to judge

    @property
    def credited(self) -> Candidate | None:
        """The finding that matched the comment, if one did."""
        return next(
            (
                candidate
                for candidate, verdict in self.verdicts.items()
                if isinstance(verdict, Match) and verdict.match
            ),
            None,
        )

    @property
    def failures(self) -> list[Failure]:
        return [verdict for verdict in self.verdicts.values() if isinstance(verdict, Failure)]

    @property
    def shown(self) -> Candidate | None:
        """The finding to show beside the comment: the credited one, or else the first."""
        return self.credited or next(iter(self.verdicts), None)

    @property
    def verdict(self) -> Match | Failure:
        """The verdict on the comment. Without a match, any failed call makes it a failure."""
        if self.failures and not self.credited:
            return self.failures[0]
        if not self.shown:
            return Match(False, self.without_finding)
        if isinstance(on_shown := self.verdicts[self.shown], Match) and on_shown.votes:
            # A judge's vote on the comment is whether it saw a match in any of the findings.
            votes = [
                verdict.votes
                for verdict in self.verdicts.values()
                if isinstance(verdict, Match) and verdict.votes
            ]
            return replace(
                on_shown, votes={name: any(by_judge[name] for by_judge in votes) for name in on_shown.votes}
            )
        return on_shown


def try_findings(
    judge: Judge, candidates: Mapping[PlacedTruth, Sequence[Candidate]], label: str, *, placed: bool = True
) -> dict[PlacedTruth, MatchAttempts]:
    """Judge each comment against its findings in order, until one matches.

    Each turn asks about one finding for every comment that still waits, so no call is made after a match. If
    `placed` is false, the judge is not told where the findings lie.
    """
    attempts = {
        item: MatchAttempts(without_finding="The review raised nothing.")
        if item.truth.bug
        else MatchAttempts()
        for item in candidates
    }
    waiting, turn = [item for item in candidates if candidates[item]], 0
    while waiting:
        current = {item: candidates[item][turn] for item in waiting}
        pairs = [
            (
                as_placed(item, candidate) if placed else item.comment,
                candidate.finding.body,
            )
            for item, candidate in current.items()
        ]
        verdicts = dict(zip(waiting, match_reviews(judge, pairs, f"{label}, turn {turn + 1}"), strict=True))
        for item, verdict in verdicts.items():
            attempts[item].verdicts[current[item]] = verdict
        turn += 1
        waiting = [
            item
            for item, verdict in verdicts.items()
            if turn < len(candidates[item]) and not (isinstance(verdict, Match) and verdict.match)
        ]
    return attempts
