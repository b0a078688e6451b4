"""The bounded part of the verdicts that the page itself holds."""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from evalkit.bench.run.evidence import ReasonLine
from evalkit.report.bench.evidence import Evidence

EMBEDDED_CHARS = 1_500_000
_MARKUP_CHARS = 500  # around each verdict


def excerpt(evidence: Evidence) -> list[ReasonLine]:
    """Traits take turns, and no text is cut: a verdict that does not fit is left out."""
    by_trait = defaultdict(list)
    for verdict in evidence.verdicts:
        by_trait[verdict.trait].append(verdict)
    chosen, left = [], EMBEDDED_CHARS
    for turn in zip_longest(*map(_new_models_first, by_trait.values())):
        for verdict in filter(None, turn):
            texts = (evidence.questions[verdict.question], verdict.reason, *evidence.pair(verdict))
            if (size := _MARKUP_CHARS + sum(map(len, texts))) <= left:
                chosen.append(verdict)
                left -= size
    return chosen


def _new_models_first(verdicts: Sequence[ReasonLine]) -> list[ReasonLine]:
    """Otherwise by chance, so that the excerpt favours no question and no outcome."""
    seen: set[str] = set()

    def models_added(verdict: ReasonLine) -> int:
        before = len(seen)
        seen.update((verdict.model_a, verdict.model_b))
        return len(seen) - before

    return sorted(random.Random(0).sample(verdicts, len(verdicts)), key=lambda one: -models_added(one))
