"""Who meets whom in one trait, on which question, under which judge and in which order."""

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
    question: str
    model_a: str  # shown first
    model_b: str
    judge: str


@dataclass(frozen=True)
class Contestants:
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


def schedule(
    field: Contestants, comparisons: int, seed: str, earlier: Iterable[ScheduledPair] = ()
) -> list[ScheduledPair]:
    """`earlier`, less those of models and judges that have left, and as many more as are missing."""
    targets = field.targets(comparisons)
    draw = _Draw(field, targets, random.Random(seed))
    kept = [
        one for one in _handed_on(list(earlier), field.judges) if {one.model_a, one.model_b} <= targets.keys()
    ]
    for comparison in kept:
        draw.add(comparison)
    draw.veterans = {model for one in kept for model in (one.model_a, one.model_b)}
    if kept and comparisons >= len(field.judges):  # with fewer, a judge may have had none from the start
        for judge in sorted(set(field.judges) - {one.judge for one in kept}):
            draw.give_share(judge)
    # The neediest goes first, so that no model is left at the end with only itself to meet.
    while draw.need[model := draw.least(draw.models, lambda name: -draw.need[name])] > 0:
        draw.meet(model, draw.opponent(model))
    # Very low targets can be met by groups that never meet each other.
    for group in groups(draw.games):
        if draw.models.index(field.anchor) not in group:
            draw.meet(draw.models[group[0]], field.anchor)
    while (cut := thin_cut(draw.games)) and draw.join([draw.models[at] for at in cut.group], cut.across):
        pass
    return draw.comparisons


def _handed_on(earlier: Sequence[ScheduledPair], judges: Sequence[str]) -> list[ScheduledPair]:
    """A new judge takes the pairs of one that left. If only its name is new, it has judged them."""
    before = {one.judge for one in earlier}
    heirs = dict(zip(sorted(before.difference(judges)), sorted(set(judges) - before), strict=False))
    handed = (one._replace(judge=heirs.get(one.judge, one.judge)) for one in earlier)
    return [one for one in handed if one.judge in judges]


class _Draw:
    """Each choice takes what has been used least so far, and chance breaks the ties."""

    def __init__(self, field: Contestants, targets: dict[str, int], chance: random.Random) -> None:
        self._field, self._chance = field, chance
        # Sorted, so that the order of lines in a file changes nothing.
        self.models, self._judges, self._questions = map(
            sorted, (field.models, field.judges, field.questions)
        )
        self._targets, self.need = targets, dict(targets)
        self.veterans: set[str] = set()  # that had comparisons before
        self.comparisons: list[ScheduledPair] = []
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

    @property
    def games(self) -> Floats:
        return np.array([[self.met[a][b] for b in self.models] for a in self.models], dtype=float)

    def _weight(self, model: str) -> int:
        return self._field.anchor_factor if model == self._field.anchor else 1

    def _most(self, model: str, other: str) -> int:
        """Past about twice their share, meetings of these two tell little more, and do not count."""
        return (2 * ceil(self._targets[model] / (len(self.models) - 1)) + 1) * self._weight(other)

    def _free(self, model: str) -> list[str]:
        return [one for one in self.models if one != model and self.met[model][one] < self._field.pair_room]

    def opponent(self, model: str) -> str:
        """A newcomer meets veterans as often as other newcomers, though their targets are reached."""
        met, welcome = self.met[model], set() if model in self.veterans else self.veterans
        return self.least(
            self._free(model),
            lambda other: (
                met[other] >= self._most(model, other),
                self.need[other] <= 0 and other not in welcome,
                met[other] // self._weight(other),
                other not in welcome,
                -self.need[other],
            ),
        )

    def give_share(self, judge: str) -> None:
        """To one that joins the panel: of each veteran, as many as it would have had from the start."""
        models, room = sorted(self.veterans), len(self._questions)
        shares = {model: self._targets[model] // len(self._judges) for model in models}

        def lack(model: str) -> int:
            return shares[model] - self._judged[model][judge]

        def used(a: str, b: str) -> int:
            return len(self._used[frozenset((a, b)), judge])

        while lack(model := self.least(models, lambda name: -lack(name))) > 0:
            if free := [other for other in models if other != model and used(model, other) < room]:
                costs = {
                    one: (lack(one) <= 0, used(model, one) // self._weight(one), -lack(one)) for one in free
                }
                self.meet(model, self.least(free, costs.__getitem__), judge)
            else:
                shares[model] = 0

    def join(self, group: Sequence[str], across: int) -> bool:
        """Give it the meetings with the rest that even pairing would have. False where none can be added."""
        rest, before = set(self.models).difference(group), len(self.comparisons)
        wanted = sum(self._targets[model] for model in group) * len(rest) // (len(self.models) - 1)
        for turn in range(wanted - across):
            model = group[turn % len(group)]
            if costs := {
                one: (self.met[model][one], self.met[one].total()) for one in self._free(model) if one in rest
            }:
                self.meet(model, self.least(list(costs), costs.__getitem__))
        return len(self.comparisons) > before

    def meet(self, a: str, b: str, judge: str | None = None) -> None:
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
            self.need[model] -= self.met[model][other] < self._most(model, other)
            self.met[model][other] += 1
            self._judged[model][judge] += 1
            self._asked[model][question] += 1
            self._first[model][judge] += side
