"""What findings score that understand nothing, or that were made for another PR."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from evalkit.persona.judge import controls
from evalkit.persona.judge.controls import ControlMatches, name_of, outcomes_of
from evalkit.persona.judge.overlap import content
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.whole.matching import met_by, try_findings
from evalkit.persona.judge.whole.verify import Candidate, PlacedTruth, VerifiedFindings
from evalkit.persona.records.blind import read_diffs
from evalkit.persona.records.findings import Finding
from evalkit.store.digests import digest


def by_chance(
    judge: Judge, pulls: Mapping[str, VerifiedFindings], sampled: Sequence[PlacedTruth]
) -> ControlMatches:
    """Each comment meets as many findings as it really did, but another PR's: those most like the real ones.

    A draw at random would let a reviewer thin out its one stock finding with others that meet no comment.
    """
    donors = [(stem, pull.reviews.raised) for stem, pull in sorted(pulls.items()) if pull.reviews.raised]
    met = {}
    for item in sampled if len(pulls) > 1 else ():
        own = pulls[item.stem].reviews
        if own.error_on(item.place.revision):
            continue
        start = int(digest("chance", name_of(item)), 16) % max(len(donors), 1)
        turn = (donors[(start + step) % len(donors)] for step in range(min(len(donors), 2)))
        others = next((raised for stem, raised in turn if stem != item.stem), ())
        met[item] = _most_like(met_by(item, own.raised), others)
    tried = try_findings(judge, met, "Chance control", placed=False)
    return outcomes_of({item: one.verdict for item, one in tried.items()})


def _most_like(real: Sequence[Candidate], others: Sequence[Candidate]) -> list[Candidate]:
    left = {one: content(one.finding.body) for one in others}
    found = []
    for words in (content(one.finding.body) for one in real[: len(others)]):
        likeness = {one: len(words & its) / (len(words | its) or 1) for one, its in left.items()}
        found.append(best := max(likeness, key=likeness.__getitem__))
        del left[best]
    return found


def blind_floors(
    judge: Judge, pulls: Mapping[str, VerifiedFindings], sampled: Sequence[PlacedTruth], budget: int
) -> dict[str, ControlMatches]:
    """Reviewers that spend the whole budget on findings with no place, which meet every comment."""
    met: dict[str, dict[PlacedTruth, list[Candidate]]] = {name: {} for name in controls.OF_DIFFS}
    for stem, of_pull in groupby(
        sorted(sampled, key=lambda item: (item.stem, item.place.revision)), lambda item: item.stem
    ):
        texts = {diff.id: diff.text for diff in read_diffs(pulls[stem].blind)}
        for revision, items in groupby(of_pull, lambda item: item.place.revision):
            on_it = list(items)
            for name, review in controls.OF_DIFFS.items():
                bodies = review(texts.get(revision, ""), budget)
                raised = [Candidate(Finding(body=one), None, False) for one in bodies]
                met[name] |= {item: [*raised] for item in on_it}
    return {
        name: outcomes_of(
            {item: one.verdict for item, one in try_findings(judge, pairs, "Floor control").items()}
        )
        for name, pairs in met.items()
    }
