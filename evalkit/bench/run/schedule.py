"""Drawing one trait's comparisons: which two models, on which question, for which judge, in which order."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from evalkit.stats.bradley_terry import Floats, groups
from evalkit.stats.cuts import thin_cut


class ScheduledPair(NamedTuple):
    """One comparison that a judge is to decide."""

    question: str
    model_a: str  # shown first
    model_b: str
    judge: str


@dataclass(frozen=True)
class Contestants:
    """The models, judges and questions that one trait's comparisons are drawn from."""

    models: Sequence[str]
    anchor: str
    judges: Sequence[str]
    questions: Sequence[str]
    anchor_factor: int

    @property
    def most_per_pair(self) -> int:
        """How often two models can be compared without repeating a question for the same judge."""
        return len(self.questions) * len(self.judges)

    def targets(self, comparisons: int) -> dict[str, int]:
        """Return how many comparisons each model should get: those asked for, or as many as fit."""
        others = len(self.models) - 1
        anchor = min(self.anchor_factor * comparisons, others * min(comparisons, self.most_per_pair))
        return dict.fromkeys(self.models, min(comparisons, others * self.most_per_pair)) | {
            self.anchor: anchor
        }


def schedule(
    contestants: Contestants, comparisons: int, seed: str, earlier: Iterable[ScheduledPair] = ()
) -> list[ScheduledPair]:
    """Return a schedule in which every model has its target number of comparisons.

    It starts with the `earlier` comparisons, except those of models and judges that have been removed.
    """
    targets = contestants.targets(comparisons)
    draw = _Draw(contestants, targets, random.Random(seed))
    kept = [
        pair
        for pair in _reassign_judges(list(earlier), contestants.judges)
        if {pair.model_a, pair.model_b} <= targets.keys()
    ]
    for comparison in kept:
        draw.add(comparison)
    draw.earlier_models = {model for pair in kept for model in (pair.model_a, pair.model_b)}
    if kept and comparisons >= len(
        contestants.judges
    ):  # with fewer, a judge may have had none from the start
        for judge in sorted(set(contestants.judges) - {pair.judge for pair in kept}):
            draw.give_share(judge)
    # The model that lacks the most goes first, so that none is left at the end without an opponent.
    while draw.need[model := draw.least(draw.models, lambda name: -draw.need[name])] > 0:
        draw.compare(model, draw.opponent(model))
    # Very low targets can be reached within groups that are never compared with each other.
    for group in groups(draw.games):
        if draw.models.index(contestants.anchor) not in group:
            draw.compare(draw.models[group[0]], contestants.anchor)
    while (cut := thin_cut(draw.games)) and draw.join([draw.models[at] for at in cut.group], cut.across):
        pass
    return draw.comparisons


def _reassign_judges(earlier: Sequence[ScheduledPair], judges: Sequence[str]) -> list[ScheduledPair]:
    """Give each removed judge's comparisons to a new judge, and drop those that are left over.

    If the judge was only renamed, its verdicts are then found in the cache.
    """
    before = {pair.judge for pair in earlier}
    successors = dict(zip(sorted(before.difference(judges)), sorted(set(judges) - before), strict=False))
    reassigned = (pair._replace(judge=successors.get(pair.judge, pair.judge)) for pair in earlier)
    return [pair for pair in reassigned if pair.judge in judges]


class _Draw:
    """A schedule in the making. Each choice takes what has been used least so far, and chance breaks ties."""

    def __init__(self, contestants: Contestants, targets: dict[str, int], chance: random.Random) -> None:
        self._contestants, self._chance = contestants, chance
        # Sorted, so that the order of lines in a file changes nothing.
        self.models, self._judges, self._questions = map(
            sorted, (contestants.models, contestants.judges, contestants.questions)
        )
        self._targets, self.need = targets, dict(targets)
        self.earlier_models: set[str] = set()  # those that an earlier schedule had
        self.comparisons: list[ScheduledPair] = []
        self.pair_counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._judged: dict[str, Counter[str]] = defaultdict(Counter)
        self._asked: dict[str, Counter[str]] = defaultdict(Counter)
        self._first: dict[str, Counter[str]] = defaultdict(Counter)  # times first minus second, by judge
        self._used: dict[tuple[frozenset[str], str], set[str]] = defaultdict(set)

    def least(self, choices: Sequence[str], cost: Callable[[str], float | tuple[float, ...]]) -> str:
        """Return the choice with the lowest cost, or a random one of several that tie."""
        costs = list(map(cost, choices))
        lowest = min(costs)
        best = [choice for choice, found in zip(choices, costs, strict=True) if found == lowest]
        return best[int(self._chance.random() * len(best))]  # only random() is the same in every Python

    @property
    def games(self) -> Floats:
        """How often each two models are compared, as a symmetric matrix."""
        return np.array([[self.pair_counts[a][b] for b in self.models] for a in self.models], dtype=float)

    def _weight(self, model: str) -> int:
        return self._contestants.anchor_factor if model == self._contestants.anchor else 1

    def _most_counted(self, model: str, other: str) -> int:
        """Return how many comparisons with `other` count toward the model's target.

        Past about twice their even share, more comparisons of the same two tell little.
        """
        return (2 * ceil(self._targets[model] / (len(self.models) - 1)) + 1) * self._weight(other)

    def _open_opponents(self, model: str) -> list[str]:
        """Return the models that this one can still be compared with."""
        return [
            other
            for other in self.models
            if other != model and self.pair_counts[model][other] < self._contestants.most_per_pair
        ]

    def opponent(self, model: str) -> str:
        """Choose the model to compare this one with next.

        A new model is compared with earlier models as often as with other new ones, even though the earlier
        models have reached their targets.
        """
        counts, preferred = (
            self.pair_counts[model],
            set() if model in self.earlier_models else self.earlier_models,
        )
        return self.least(
            self._open_opponents(model),
            lambda other: (
                counts[other] >= self._most_counted(model, other),
                self.need[other] <= 0 and other not in preferred,
                counts[other] // self._weight(other),
                other not in preferred,
                -self.need[other],
            ),
        )

    def give_share(self, judge: str) -> None:
        """Give a new judge as many comparisons of each earlier model as it would have had from the start."""
        models, room = sorted(self.earlier_models), len(self._questions)
        shares = {model: self._targets[model] // len(self._judges) for model in models}

        def missing(model: str) -> int:
            return shares[model] - self._judged[model][judge]

        def used(a: str, b: str) -> int:
            return len(self._used[frozenset((a, b)), judge])

        while missing(model := self.least(models, lambda name: -missing(name))) > 0:
            if free := [other for other in models if other != model and used(model, other) < room]:
                costs = {
                    other: (missing(other) <= 0, used(model, other) // self._weight(other), -missing(other))
                    for other in free
                }
                self.compare(model, self.least(free, costs.__getitem__), judge)
            else:
                shares[model] = 0

    def join(self, group: Sequence[str], across: int) -> bool:
        """Add comparisons between `group` and the rest, up to the number that even pairing would give.

        `across` is how many there are already. Return False if none can be added.
        """
        rest, before = set(self.models).difference(group), len(self.comparisons)
        wanted = sum(self._targets[model] for model in group) * len(rest) // (len(self.models) - 1)
        for turn in range(wanted - across):
            model = group[turn % len(group)]
            if costs := {
                other: (self.pair_counts[model][other], self.pair_counts[other].total())
                for other in self._open_opponents(model)
                if other in rest
            }:
                self.compare(model, self.least(list(costs), costs.__getitem__))
        return len(self.comparisons) > before

    def compare(self, a: str, b: str, judge: str | None = None) -> None:
        """Add a comparison of two models, with the judge, question and order that have been used least."""
        pair = frozenset((a, b))
        judge = judge or self.least(
            [judge for judge in self._judges if len(self._used[pair, judge]) < len(self._questions)],
            lambda judge: self._judged[a][judge] + self._judged[b][judge],
        )
        used, asked_a, asked_b = self._used[pair, judge], self._asked[a], self._asked[b]
        question = self.least(
            [question for question in self._questions if question not in used],
            lambda question: asked_a[question] + asked_b[question],
        )
        first = self.least((a, b), lambda model: self._first[model][judge])
        self.add(ScheduledPair(question, first, b if first == a else a, judge))

    def add(self, comparison: ScheduledPair) -> None:
        question, a, b, judge = comparison
        self.comparisons.append(comparison)
        self._used[frozenset((a, b)), judge].add(question)
        for model, other, side in ((a, b, 1), (b, a, -1)):
            self.need[model] -= self.pair_counts[model][other] < self._most_counted(model, other)
            self.pair_counts[model][other] += 1
            self._judged[model][judge] += 1
            self._asked[model][question] += 1
            self._first[model][judge] += side
