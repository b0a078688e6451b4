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
    model: str
    pull: Hashable
    votes: tuple[bool, ...]  # in the order of the study's judges

    def others(self, judge: int) -> float:
        """The share of them that said yes."""
        return (sum(self.votes) - self.votes[judge]) / (len(self.votes) - 1)


def ballots_of(samples: Samples) -> list[Ballot]:
    return [
        Ballot(cell.model, samples.comments[at].pull, votes)
        for cell, repeats in samples.cells.items()
        for sample in repeats
        for at, votes in sample.votes.items()
        if at in samples.comments
    ]


def voters(study: Study, ballots: Sequence[Ballot]) -> list[Voter]:
    found = []
    for at, (name, judge) in enumerate(study.judges.items()):
        own = tuple(key for key, one in study.models.items() if key == name or same_model(one.model, judge))
        voter = Voter(judge=name, own_models=own)
        if ballots:
            figures: dict[str, object] = {
                "yes_share": fmean(one.votes[at] for one in ballots),
                "agreement": fmean(1 - abs(one.votes[at] - one.others(at)) for one in ballots),
            }
            ours, theirs = (
                [
                    (one.votes[at] - one.others(at), one.pull)
                    for one in ballots
                    if (one.model in own) == is_own
                ]
                for is_own in (True, False)
            )
            if ours and theirs:
                figures["favour"], figures["favour_ci"] = contrast(ours, theirs)
            voter = voter.replace(**figures)
        found.append(voter)
    return found


def agreement(judges: Sequence[Voter]) -> tuple[float | None, float | None]:
    """Of two judges on average, and Fleiss's (1971) kappa."""
    if any(one.agreement is None for one in judges):
        return None, None
    seen, yes = fmean(one.agreement or 0 for one in judges), fmean(one.yes_share or 0 for one in judges)
    chance = yes**2 + (1 - yes) ** 2
    return seen, (seen - chance) / (1 - chance) if chance < 1 else None
