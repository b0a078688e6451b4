"""Ratings from a run's verdicts, which failed calls may have left with gaps, and what each persona shifts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from evalkit.bench.ratings.elo import ANCHOR_ELO, Ratings, rate
from evalkit.bench.ratings.verdicts import Verdict, verdict_table
from evalkit.bench.run.config import Bench
from evalkit.bench.run.results import PersonaShifts, Shift
from evalkit.bench.spec import Resample
from evalkit.names import listed
from evalkit.stats.bradley_terry import groups

_SHIFT_QUESTIONS = 6  # on fewer, a persona wins or loses them all by luck more often than 1 time in 20


def rate_linked(
    bench: Bench, verdicts: Iterable[Verdict], anchor: str, resamples: int, seed: int, resample: Resample
) -> Ratings:
    """Rate the models that have a link to `anchor`."""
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


def persona_shifts(
    bench: Bench, verdicts: Sequence[Verdict], resamples: int, seed: int
) -> dict[str, PersonaShifts]:
    """With its baseline as the anchor, a persona's interval is that of the difference between the two.

    Questions are resampled, since a shift is a claim about the persona and not about these answers.
    """
    baselines = {
        name: base for name, s in bench.models.items() if s.persona and (base := bench.baseline(name))
    }
    against = {
        base: rate_linked(bench, verdicts, base, resamples, seed, "questions")
        for base in set(baselines.values())
    }
    return {name: _shifts(name, against[base], verdicts) for name, base in baselines.items()}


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


def _shifts(name: str, against_baseline: Ratings, verdicts: Iterable[Verdict]) -> PersonaShifts:
    asked = {(v.trait, v.question) for v in verdicts if name in (v.model_a, v.model_b)}
    questions = Counter(trait for trait, _ in asked)
    shifts = {}
    for trait, models in against_baseline.traits.items():
        if rating := models.get(name):
            low, high = (
                round(bound - ANCHOR_ELO, 4)
                if bound is not None and questions[trait] >= _SHIFT_QUESTIONS
                else None
                for bound in (rating.low, rating.high)
            )
            shifts[trait] = Shift(difference=round(rating.elo - ANCHOR_ELO, 4), low=low, high=high)
    largest_first = sorted(shifts.items(), key=lambda entry: -abs(entry[1].difference))
    return PersonaShifts(baseline=against_baseline.anchor, traits=dict(largest_first))
