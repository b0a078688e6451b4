"""How far a panel's judges agree, and whether one favours its own model's reviews."""

from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import NamedTuple

from evalkit.models.spec import same_model
from evalkit.persona.study.config import Study
from evalkit.persona.study.results import Voter
from evalkit.persona.study.samples import Samples
from evalkit.stats.paired import contrast


class Ballot(NamedTuple):
    """The judges' votes on one comment and one review."""

    model: str
    pull: Hashable
    votes: tuple[bool, ...]  # in the order of the study's judges

    def others(self, judge: int) -> float:
        """Return the share of the other judges that said yes."""
        return (sum(self.votes) - self.votes[judge]) / (len(self.votes) - 1)


def ballots_of(samples: Samples) -> list[Ballot]:
    """Return the ballots of every run, on the comments that all runs share."""
    return [
        Ballot(cell.model, samples.comments[at].pull, votes)
        for cell, repeats in samples.cells.items()
        for sample in repeats
        for at, votes in sample.votes.items()
        if at in samples.comments
    ]


def voters(study: Study, ballots: Sequence[Ballot]) -> list[Voter]:
    """Return how each judge voted, and whether it favours its own model's reviews."""
    found = []
    for at, (name, judge) in enumerate(study.judges.items()):
        own = tuple(
            key
            for key, entry in study.models.items()
            if key == name or (entry.model and same_model(entry.model, judge))
        )
        voter = Voter(judge=name, own_models=own)
        if ballots:
            figures: dict[str, object] = {
                "yes_share": fmean(ballot.votes[at] for ballot in ballots),
                "agreement": fmean(1 - abs(ballot.votes[at] - ballot.others(at)) for ballot in ballots),
            }
            ours, theirs = (
                [
                    (ballot.votes[at] - ballot.others(at), ballot.pull)
                    for ballot in ballots
                    if (ballot.model in own) == is_own
                ]
                for is_own in (True, False)
            )
            if ours and theirs:
                figures["favour"], figures["favour_ci"] = contrast(ours, theirs)
            voter = voter.replace(**figures)
        found.append(voter)
    return found


def agreement(judges: Sequence[Voter]) -> tuple[float | None, float | None]:
    """Return how often two judges agree on average, and Fleiss's (1971) kappa."""
    if any(judge.agreement is None for judge in judges):
        return None, None
    seen, yes = (
        fmean(judge.agreement or 0 for judge in judges),
        fmean(judge.yes_share or 0 for judge in judges),
    )
    chance = yes**2 + (1 - yes) ** 2
    return seen, (seen - chance) / (1 - chance) if chance < 1 else None
