"""Ratings from a run's verdicts, which failed calls may have left with gaps, and what each persona shifts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from evalkit.bench.cautions import listed
from evalkit.bench.config import Bench
from evalkit.bench.ratings import ANCHOR_ELO, Ratings, Resample, rate
from evalkit.bench.record import PersonaShifts, Shift
from evalkit.bench.verdicts import Verdict, verdict_table
from evalkit.stats.bradley_terry import groups


def rate_run(
    bench: Bench, verdicts: Sequence[Verdict], resamples: int, seed: int, resample: Resample
) -> tuple[Ratings, dict[str, PersonaShifts]]:
    def rated(anchor: str) -> Ratings:
        if linked := _linked_to(anchor, list(bench.models), verdicts):
            return rate(verdict_table(linked), anchor, resamples, seed, resample)
        return Ratings(
            traits={},
            indices={},
            verdicts={},
            redraws={},
            warnings=[],
            anchor=anchor,
            resample=resample,
            resamples=resamples,
            seed=seed,
        )

    baselines = {
        name: base for name, s in bench.models.items() if s.persona and (base := bench.baseline(name))
    }
    # With its baseline as the anchor, a persona's interval is that of the difference between the two.
    by_anchor = {anchor: rated(anchor) for anchor in {bench.anchor, *baselines.values()}}
    shifts = {name: _shifts(name, by_anchor[base]) for name, base in baselines.items()}
    return by_anchor[bench.anchor], shifts


def unrated_warnings(bench: Bench, ratings: Ratings) -> list[str]:
    gaps = [
        f"{trait} ({listed(absent, 3)})" if trait in ratings.traits else trait
        for trait in bench.questions
        if (absent := [name for name in bench.models if name not in ratings.traits.get(trait, {})])
    ]
    return [f"no rating on {listed(gaps, 3)}: failed calls left no link to the anchor."] if gaps else []


def _linked_to(anchor: str, models: Sequence[str], verdicts: Iterable[Verdict]) -> list[Verdict]:
    """In each trait, the verdicts among the models that met the anchor, directly or through others."""
    code = {name: place for place, name in enumerate(models)}
    by_trait = defaultdict(list)
    for verdict in verdicts:
        by_trait[verdict.trait].append(verdict)
    linked = []
    for rows in by_trait.values():
        met = np.zeros((len(models), len(models)))
        met[[code[row.model_a] for row in rows], [code[row.model_b] for row in rows]] = 1
        [group] = (set(group) for group in groups(met + met.T) if code[anchor] in group)
        linked += [row for row in rows if code[row.model_a] in group]
    return linked


def _shifts(name: str, against_baseline: Ratings) -> PersonaShifts:
    def above(elo: float | None) -> float | None:
        return None if elo is None else round(elo - ANCHOR_ELO, 4)

    shifts = {
        trait: Shift(difference=above(rating.elo) or 0, low=above(rating.low), high=above(rating.high))
        for trait, models in against_baseline.traits.items()
        if (rating := models.get(name))
    }
    largest_first = sorted(shifts.items(), key=lambda entry: -abs(entry[1].difference))
    return PersonaShifts(baseline=against_baseline.anchor, traits=dict(largest_first))
