"""The ways to win recall without judgement, each measured, and whether the recall clears them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalkit.models.runner import Failure
from evalkit.persona.formats.results import Controls, Score
from evalkit.persona.formats.sampling import control_sample, shuffled
from evalkit.persona.judge import floor
from evalkit.persona.judge.admission import T, Target
from evalkit.persona.judge.protocol import Judge, Remark
from evalkit.persona.judge.verdicts import Match
from evalkit.persona.spec import ControlLevel
from evalkit.stats.credibility import uncleared
from evalkit.stats.paired import paired_difference
from evalkit.stats.proportions import Sample, share

_FREE_SAMPLE = 400  # comments, where the judge costs nothing


class Outcomes(NamedTuple):
    """Whether a control matched each comment. None is unknown."""

    matched: dict[Target, bool | None]
    failures: list[str]  # of the judge; the reviewer's are in the receipts


@dataclass(frozen=True)
class Measured:
    controls: Controls
    no_persona: dict[Target, bool | None]
    failures: list[str]
    uncleared: list[str] | None = None  # "floor", "chance" or both; none without controls or a recall


def measure(
    judge: Judge,
    scores: Mapping[T, Score],
    level: ControlLevel,
    *,
    free: bool,
    by_chance: Callable[[Sequence[T]], Outcomes],
    without_persona: Callable[[Sequence[T]], Outcomes],
    own_floors: Callable[[Sequence[T]], dict[str, Outcomes]] = lambda _: {},
) -> Measured:
    """Each task says how its comments meet unrelated reviews, and those made without the persona."""
    if level == "none":
        return Measured(Controls(level=level), {}, [])
    counted = [item for item, score in scores.items() if score.substantive]
    triaged = [item for item in counted if scores[item].triaged]

    sampled = control_sample(triaged, name_of, level)
    if free and level == "basic":
        sampled = shuffled(triaged, name_of)[:_FREE_SAMPLE]
    unrelated = by_chance(sampled)
    # This sample depends on the comments alone, so every run on them shares its verdicts.
    shared = shuffled(triaged, lambda item: (item.comment.code, item.comment.body))
    shared = shared[: _FREE_SAMPLE if free else floor.SAMPLE]
    mindless = _floors(judge, shared) | own_floors(shared)
    plain = without_persona(triaged)

    floors = {name: sample for name, one in mindless.items() if (sample := _sample(one.matched.items()))}
    best = max(floors, key=lambda name: floors[name].mean) if len(floors) == len(mindless) else None
    chance = _sample(unrelated.matched.items())
    controls = Controls(
        level=level,
        chance_recall=chance and chance.mean,
        chance_pairs=len(chance.outcomes) if chance else 0,
        floor_recall=floors[best].mean if best else None,
        floor_reviewer=best if best and floors[best].mean else None,
        floor_comments=len(floors[best].outcomes) if best else 0,
    ).model_copy(update=_lift(scores, counted, plain.matched) if plain.matched else {})
    recall = _sample((item, scores[item].match is True) for item in counted)
    highest = max(filter(None, map(_at_most, mindless.values())), key=lambda one: one.mean) if best else None
    short = uncleared(recall, highest, _at_most(unrelated)) if recall else None
    failures = [reason for one in (unrelated, *mindless.values(), plain) for reason in one.failures]
    return Measured(controls, plain.matched, failures, short)


def name_of(item: Target) -> object:
    return item.stem, item.truth.id


def _sample(outcomes: Iterable[tuple[Target, bool | None]]) -> Sample | None:
    return Sample.of((outcome, item.stem) for item, outcome in outcomes)


def _at_most(control: Outcomes) -> Sample | None:
    """Where the judge failed, an unknown outcome counts as a match, so that no failure lowers the bar."""
    unknown = True if control.failures else None
    return _sample((item, unknown if said is None else said) for item, said in control.matched.items())


def _floors(judge: Judge, items: Sequence[Target]) -> dict[str, Outcomes]:
    asked = [
        (item.comment, review(Remark(item.comment.code, "", item.comment.span)))
        for review in floor.REVIEWERS.values()
        for item in items
    ]
    verdicts = iter(judge.match(asked, "Floor control", shared=True))
    return {name: outcomes_of({item: next(verdicts) for item in items}) for name in floor.REVIEWERS}


def outcomes_of(
    verdicts: Mapping[T, Match | Failure], excused: Callable[[T], bool] = lambda _: False
) -> Outcomes:
    """An item is `excused` where the reviewer failed, not the judge."""
    return Outcomes(
        {item: one.match if isinstance(one, Match) else None for item, one in verdicts.items()},
        [one.reason for item, one in verdicts.items() if isinstance(one, Failure) and not excused(item)],
    )


def _lift(
    scores: Mapping[T, Score], counted: Sequence[T], no_persona: Mapping[Target, bool | None]
) -> dict[str, object]:
    """Over recall's own denominator, so that the two can be set side by side."""
    without, outcomes = [no_persona.get(item) for item in counted], [scores[item].match for item in counted]
    if None in without:
        return {}
    lift, lift_ci = paired_difference(without, outcomes, [item.stem for item in counted])
    known = {} if None in outcomes else {"lift": lift, "lift_ci": lift_ci}
    return {"no_persona_recall": share(without.count(True), len(without)), **known}
