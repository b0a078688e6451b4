"""Which gaps from the anchor a run may claim, once the number of traits and models is allowed for."""

from collections.abc import Sequence

from evalkit.bench.ratings.differences import PairDifferences
from evalkit.bench.ratings.elo import by_trait
from evalkit.bench.ratings.outcomes import TraitVerdicts
from evalkit.bench.ratings.verdicts import TIE, VerdictTable
from evalkit.stats.contrasts import contrasts, evidence_by_cluster, sign_flip_chance
from evalkit.store.records import Record

# The share of runs of equal models that may claim any gap. 5% is promised, but the test is exact only for two
# models, so some room is left.
_FALSE_CLAIMS = 1 / 30


class Gap(Record):
    """A model's clear difference from the anchor on one trait, in Elo, with its 95% interval."""

    trait: str
    model: str
    difference: float
    difference_ci: tuple[float, float]


class Conclusion(Record):
    """What a run shows about the models' differences from the anchor."""

    gaps: tuple[Gap, ...]  # those that chance does not explain among so many tests, the widest first
    tests: int  # differences from the anchor that have an interval, on traits that were drawn out
    unconfirmed: int  # further differences whose own interval leaves out zero


def conclude(table: VerdictTable, anchor: str, pairs: Sequence[PairDifferences]) -> Conclusion:
    """Test each model's difference from the anchor on each trait, sharing the risk among all those tests.

    `pairs` are the table's differences, among them every model's from the anchor.
    """
    tested = [
        Gap(trait=trait, model=pair.b, difference=found.difference, difference_ci=found.difference_ci)
        for pair in pairs
        for trait, found in pair.traits.items()
        if pair.a == anchor and found.difference_ci and found.drawn_out
    ]
    alone = [gap for gap in tested if gap.difference_ci[0] > 0 or gap.difference_ci[1] < 0]
    traits = by_trait(table, anchor)
    gaps = [
        gap
        for gap in alone  # with only one test, its interval has said all that there is to say
        if len(tested) == 1 or _chance(traits[gap.trait], anchor, gap) <= _FALSE_CLAIMS / len(tested)
    ]
    gaps.sort(key=lambda gap: -abs(gap.difference))
    return Conclusion(gaps=tuple(gaps), tests=len(tested), unconfirmed=len(alone) - len(gaps))


def _chance(trait: TraitVerdicts, anchor: str, gap: Gap) -> float:
    """Return the chance of evidence this strong if the model were the anchor's equal."""
    rows = contrasts(len(trait.models), trait.sides, trait.models.index(anchor))
    scores = trait.points.astype(float) - TIE
    terms = evidence_by_cluster(rows, trait.models.index(gap.model), trait.sides, scores, trait.question)
    return sign_flip_chance(terms) if terms.sum() * gap.difference > 0 else 1
