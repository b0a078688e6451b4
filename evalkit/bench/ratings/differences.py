"""How two models differ on each trait, with the interval of the difference itself."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from pydantic import FiniteFloat

from evalkit.bench.ratings.elo import ANCHOR_ELO, rate
from evalkit.bench.ratings.verdicts import Verdict, verdict_table
from evalkit.stats.bradley_terry import groups
from evalkit.store.records import Record

FEWEST_QUESTIONS = 6  # on fewer, one model wins or loses them all by luck more often than 1 time in 20
_MARGIN = 1.08  # without it, benchmarks/bench_gate.py finds designs with over 5% of false alarms


class Difference(Record):
    """Model B's Elo minus model A's, on one trait."""

    difference: FiniteFloat
    difference_ci: tuple[FiniteFloat, FiniteFloat] | None  # 95%
    verdict: Literal["more", "less", "cannot tell"]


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


def asked_enough(verdicts: Iterable[Verdict], a: str, b: str) -> set[str]:
    """Return the traits on which both models were judged on enough questions for an interval."""
    asked = {(row.trait, model, row.question) for row in verdicts for model in (row.model_a, row.model_b)}
    questions = Counter(key[:2] for key in asked)
    return {
        trait for trait, _ in questions if min(questions[trait, a], questions[trait, b]) >= FEWEST_QUESTIONS
    }


def differences(
    verdicts: Sequence[Verdict], a: str, b: str, resamples: int, seed: int
) -> dict[str, Difference]:
    """Return B's difference from A on each trait whose verdicts link the two.

    With A as the anchor, B's interval is that of the difference. A claim about two models must hold on other
    questions, so questions are resampled. A few questions can agree by luck, so the interval is never
    narrower than the one from resampling verdicts.
    """
    if not (linked := linked_to(a, verdicts)):
        return {}
    table = verdict_table(linked)
    by_question, by_verdict = rate(table, a, resamples, seed, "questions"), rate(table, a, resamples, seed)
    enough, found = asked_enough(linked, a, b), {}
    for trait in (trait for trait, models in by_question.traits.items() if b in models):
        both = by_question.traits[trait][b], by_verdict.traits[trait][b]
        bounds = [
            round(rating.elo - ANCHOR_ELO + _MARGIN * (bound - rating.elo), 4)
            for rating in both
            for bound in (rating.low, rating.high)
            if bound is not None
        ]
        is_known = len(bounds) == 4 and trait in enough
        low, high = (min(bounds), max(bounds)) if is_known else (0, 0)
        found[trait] = Difference(
            difference=round(both[0].elo - ANCHOR_ELO, 4),
            difference_ci=(low, high) if is_known else None,
            verdict="more" if low > 0 else "less" if high < 0 else "cannot tell",
        )
    return found
