"""How two models differ on each trait, with the interval of the difference itself."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from threading import Event
from typing import Literal

import numpy as np
from pydantic import FiniteFloat

from evalkit.bench.ratings.elo import by_trait, for_each_trait, refit
from evalkit.bench.ratings.intervals import MARGIN
from evalkit.bench.ratings.outcomes import TraitVerdicts
from evalkit.bench.ratings.verdicts import Verdict, VerdictTable, verdict_table
from evalkit.bench.settings import FEWEST_QUESTIONS
from evalkit.stats.bradley_terry import groups
from evalkit.store.records import Record

MOST_MODELS_IN_ALL_PAIRS = 8


class Difference(Record):
    """Model B's Elo minus model A's, on one trait."""

    difference: FiniteFloat
    difference_ci: tuple[FiniteFloat, FiniteFloat] | None  # 95%
    verdict: Literal["more", "less", "cannot tell"]
    # B's verdicts against A itself. The difference also rests on how each did against other models.
    wins: int
    ties: int
    losses: int
    drawn_out: bool  # false where the trait's verdicts are nearly all ties


class PairDifferences(Record):
    """How model B differs from model A, on each trait whose verdicts link the two."""

    a: str
    b: str
    traits: dict[str, Difference]


def linked_to(anchor: str, verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Return the verdicts among models that were compared with the anchor, directly or through others.

    Each trait is taken by itself.
    """
    by_trait, code = defaultdict(list), {anchor: 0}
    for verdict in verdicts:
        by_trait[verdict.trait].append(verdict)
        for model in (verdict.model_a, verdict.model_b):
            code.setdefault(model, len(code))
    linked = []
    for rows in by_trait.values():
        compared = np.zeros((len(code), len(code)))
        compared[[code[row.model_a] for row in rows], [code[row.model_b] for row in rows]] = 1
        group = set(groups(compared + compared.T)[0])
        linked += [row for row in rows if code[row.model_a] in group]
    return linked


def differences(
    verdicts: Sequence[Verdict], a: str, b: str, resamples: int, seed: int
) -> dict[str, Difference]:
    """Return B's difference from A on each trait whose verdicts link the two."""
    if not (linked := linked_to(a, verdicts)):
        return {}
    return pair_differences(verdict_table(linked), a, [(a, b)], resamples, seed)[0].traits


def pairs_to_show(models: Sequence[str], anchor: str) -> list[tuple[str, str]]:
    """Return the anchor with each other model and, if the models are few, every other pair too."""
    others = [model for model in models if model != anchor]
    rest = combinations(others, 2) if len(models) <= MOST_MODELS_IN_ALL_PAIRS else ()
    return [*((anchor, model) for model in others), *rest]


def pair_differences(
    table: VerdictTable, anchor: str, pairs: Sequence[tuple[str, str]], resamples: int, seed: int
) -> tuple[PairDifferences, ...]:
    """Return the differences within each pair (A, B), from a table that links all its models to `anchor`.

    A claim about two models must hold on other questions, so questions are resampled. A few questions can
    agree by luck, so the interval is never narrower than the one from resampling verdicts.
    """
    found = for_each_trait(
        "Comparing models",
        by_trait(table, anchor),
        lambda trait, stop: _on_trait(trait, pairs, resamples, seed, stop),
    )
    return tuple(
        PairDifferences(a=a, b=b, traits={trait: own[a, b] for trait, own in found.items() if (a, b) in own})
        for a, b in pairs
    )


def _on_trait(
    trait: TraitVerdicts, pairs: Sequence[tuple[str, str]], resamples: int, seed: int, stop: Event
) -> dict[tuple[str, str], Difference]:
    by_question, by_verdict = (
        refit(trait, count, resamples, seed, stop) for count in (trait.questions, None)
    )
    places = {model: place for place, model in enumerate(trait.models)}
    asked, is_drawn_out, found = trait.questions_of(), trait.is_drawn_out, {}
    for a in dict.fromkeys(a for a, _ in pairs if a in places):
        base = places[a]
        leads, against = by_question.leads(base), trait.outcomes((trait.sides == base).any(axis=0))
        wide, narrow = by_question.bounds(base, MARGIN), by_verdict.bounds(base, MARGIN)
        for b in (b for first, b in pairs if first == a and b in places):
            other, interval = places[b], None
            if wide is not None and narrow is not None and min(asked[[base, other]]) >= FEWEST_QUESTIONS:
                ends = [*wide[:, other], *narrow[:, other], *([] if is_drawn_out else [0])]
                interval = round(min(ends), 4), round(max(ends), 4)
            low, high = interval or (0, 0)
            found[a, b] = Difference(
                difference=round(leads[other], 4),
                difference_ci=interval,
                verdict="more" if low > 0 else "less" if high < 0 else "cannot tell",
                **dict(against[b]),
                drawn_out=is_drawn_out,
            )
    return found
