"""Who meets whom in one trait, on which question, under which judge and in which order."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalkit.stats.bradley_terry import groups


class Pairing(NamedTuple):
    question: str
    model_a: str  # shown first
    model_b: str
    judge: str


@dataclass(frozen=True)
class Field:
    models: Sequence[str]
    anchor: str
    judges: Sequence[str]
    questions: Sequence[str]
    anchor_factor: int

    @property
    def pair_room(self) -> int:
        """How often two models can meet without a repeat."""
        return len(self.questions) * len(self.judges)

    def targets(self, comparisons: int) -> dict[str, int]:
        """For each model: what was asked, or as much of it as fits."""
        others = len(self.models) - 1
        anchor = min(self.anchor_factor * comparisons, others * min(comparisons, self.pair_room))
        return dict.fromkeys(self.models, min(comparisons, others * self.pair_room)) | {self.anchor: anchor}


def schedule(field: Field, comparisons: int, seed: str, earlier: Iterable[Pairing] = ()) -> list[Pairing]:
    """`earlier`, less the comparisons of models that have left, and as many more as the targets need."""
    draw = _Draw(field, field.targets(comparisons), random.Random(seed))
    for comparison in earlier:
        if comparison.model_a in draw.need and comparison.model_b in draw.need:
            draw.add(comparison)
    # The neediest goes first, so that no model is left at the end with only itself to meet.
    while draw.need[model := draw.least(draw.models, lambda name: -draw.need[name])] > 0:
        draw.meet(model, draw.opponent(model))
    # Very low targets can be met by groups that never meet each other.
    met = np.array([[draw.met[a][b] for b in draw.models] for a in draw.models], dtype=float)
    for group in groups(met):
        if draw.models.index(field.anchor) not in group:
            draw.meet(draw.models[group[0]], field.anchor)
    return draw.comparisons


class _Draw:
    """Each choice takes what has been used least so far, and chance breaks the ties."""

    def __init__(self, field: Field, targets: dict[str, int], chance: random.Random) -> None:
        self._field, self._chance = field, chance
        # Sorted, so that the order of lines in a file changes nothing.
        self.models, self._judges, self._questions = map(
            sorted, (field.models, field.judges, field.questions)
        )
        self.need = targets
        self.comparisons: list[Pairing] = []
        self.met: dict[str, Counter[str]] = defaultdict(Counter)
        self._judged: dict[str, Counter[str]] = defaultdict(Counter)
        self._asked: dict[str, Counter[str]] = defaultdict(Counter)
        self._first: dict[str, Counter[str]] = defaultdict(Counter)  # times first less times second, by judge
        self._used: dict[tuple[frozenset[str], str], set[str]] = defaultdict(set)

    def least(self, choices: Sequence[str], cost: Callable[[str], float | tuple[float, ...]]) -> str:
        costs = list(map(cost, choices))
        lowest = min(costs)
        best = [choice for choice, found in zip(choices, costs, strict=True) if found == lowest]
        return best[int(self._chance.random() * len(best))]  # only random() is the same in every Python

    def opponent(self, model: str) -> str:
        met = self.met[model]
        return self.least(
            [other for other in self.models if other != model and met[other] < self._field.pair_room],
            lambda other: (
                self.need[other] <= 0,
                met[other] // (self._field.anchor_factor if other == self._field.anchor else 1),
                -self.need[other],
            ),
        )

    def meet(self, a: str, b: str) -> None:
        pair = frozenset((a, b))
        judge = self.least(
            [judge for judge in self._judges if len(self._used[pair, judge]) < len(self._questions)],
            lambda judge: self._judged[a][judge] + self._judged[b][judge],
        )
        used, asked_a, asked_b = self._used[pair, judge], self._asked[a], self._asked[b]
        question = self.least(
            [question for question in self._questions if question not in used],
            lambda question: asked_a[question] + asked_b[question],
        )
        first = self.least((a, b), lambda model: self._first[model][judge])
        self.add(Pairing(question, first, b if first == a else a, judge))

    def add(self, comparison: Pairing) -> None:
        question, a, b, judge = comparison
        self.comparisons.append(comparison)
        self._used[frozenset((a, b)), judge].add(question)
        for model, other, side in ((a, b, 1), (b, a, -1)):
            self.need[model] -= 1
            self.met[model][other] += 1
            self._judged[model][judge] += 1
            self._asked[model][question] += 1
            self._first[model][judge] += side
