"""The ways to win recall without judgement, each measured, and whether the recall clears them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from evalkit.models.runner import Failure
from evalkit.persona.formats.lines import Review
from evalkit.persona.formats.results import Controls, Score
from evalkit.persona.formats.sampling import control_sample, shuffled
from evalkit.persona.judge import floor
from evalkit.persona.judge.evidence import Evidence, Item
from evalkit.persona.judge.protocol import Judge, Remark
from evalkit.persona.judge.scoring import match_reviews
from evalkit.persona.judge.verdicts import Match
from evalkit.persona.spec import ControlLevel
from evalkit.stats.credibility import uncleared
from evalkit.stats.paired import paired_difference
from evalkit.stats.proportions import Sample, difference_limits, share
from evalkit.store.digests import digest

_FREE_SAMPLE = 400  # comments, where the judge costs nothing


@dataclass(frozen=True)
class Measured:
    controls: Controls
    no_persona: dict[Item, bool | None]
    failures: list[str]  # of the judge; the reviewer's are in the receipts
    uncleared: list[str] | None = None  # "floor", "chance" or both; none without controls or a recall


def measure(
    judge: Judge, scores: Mapping[Item, Score], pulls: Sequence[Evidence], level: ControlLevel, *, free: bool
) -> Measured:
    if level == "none":
        return Measured(Controls(level=level), {}, [])
    counted = [item for item, score in scores.items() if score.substantive]
    triaged = [item for item in counted if scores[item].triaged]

    sampled = control_sample(triaged, _name, level)
    if free and level == "basic":
        sampled = shuffled(triaged, _name)[:_FREE_SAMPLE]
    by_chance, chance_failures = _outcomes(judge, _unrelated(list(scores), sampled), "Chance control")
    floors, floor_failures = _floors(judge, triaged, _FREE_SAMPLE if free else floor.SAMPLE)
    plain = [(item, item.no_persona) for item in triaged if item.no_persona]
    no_persona, plain_failures = _outcomes(judge, plain, "No-persona control")

    chance, best = _sample(by_chance.items()), max(floors, key=lambda name: floors[name].mean, default=None)
    controls = Controls(
        level=level,
        chance_recall=chance and chance.mean,
        chance_pairs=len(chance.outcomes) if chance else 0,
        floor_recall=floors[best].mean if best else None,
        floor_reviewer=best if best and floors[best].mean else None,
        floor_comments=len(floors[best].outcomes) if best else 0,
    ).model_copy(update=_alarms(pulls) | (_lift(scores, counted, no_persona) if plain else {}))
    recall = _sample((item, scores[item].match is True) for item in counted)
    short = uncleared(recall, floors[best] if best else None, chance) if recall else None
    return Measured(controls, no_persona, chance_failures + floor_failures + plain_failures, short)


def _sample(outcomes: Iterable[tuple[Item, bool | None]]) -> Sample | None:
    return Sample.of((outcome, item.stem) for item, outcome in outcomes)


def _floors(judge: Judge, items: Sequence[Item], size: int) -> tuple[dict[str, Sample], list[str]]:
    """The sample depends on the comments alone, so every run on them shares these verdicts."""
    sampled = shuffled(items, lambda item: (item.comment.code, item.comment.body))[:size]
    asked = [
        (item.comment, review(Remark(item.comment.code, "", item.comment.span)))
        for review in floor.REVIEWERS.values()
        for item in sampled
    ]
    verdicts = judge.match(asked, "Floor control", shared=True)
    said = iter(verdict.match if isinstance(verdict, Match) else None for verdict in verdicts)
    samples = {name: _sample([(item, next(said)) for item in sampled]) for name in floor.REVIEWERS}
    failures = [verdict.reason for verdict in verdicts if isinstance(verdict, Failure)]
    known = {name: sample for name, sample in samples.items() if sample}
    return (known if len(known) == len(samples) else {}), failures


def _alarms(pulls: Sequence[Evidence]) -> dict[str, object]:
    def drew(reviews: Callable[[Evidence], Iterable[Review]]) -> Sample | None:
        return Sample.of(
            (not one.clean, at) for at, pull in enumerate(pulls) for one in reviews(pull) if not one.failed
        )

    commented, decoys = (
        drew(lambda pull: (item.review for item in pull.items)),
        drew(lambda pull: pull.decoys),
    )
    if not decoys:
        return {}
    found: dict[str, object] = {"false_alarm_rate": decoys.mean, "decoys": len(decoys.outcomes)}
    if commented:
        several = all(len(set(sample.clusters)) > 1 for sample in (commented, decoys))
        found["selectivity"] = commented.mean - decoys.mean
        found["selectivity_ci"] = difference_limits(commented, decoys) if several else None
    return found


def _lift(
    scores: Mapping[Item, Score], counted: Sequence[Item], no_persona: Mapping[Item, bool | None]
) -> dict[str, object]:
    """Over recall's own denominator, so that the two can be set side by side."""
    without, outcomes = [no_persona.get(item) for item in counted], [scores[item].match for item in counted]
    if None in without:
        return {}
    lift, lift_ci = paired_difference(without, outcomes, [item.stem for item in counted])
    known = {} if None in outcomes else {"lift": lift, "lift_ci": lift_ci}
    return {"no_persona_recall": share(without.count(True), len(without)), **known}


def _name(item: Item) -> object:
    return item.stem, item.truth.id


def _outcomes(
    judge: Judge, pairs: Sequence[tuple[Item, Review]], label: str
) -> tuple[dict[Item, bool | None], list[str]]:
    judged = list(zip(pairs, match_reviews(judge, pairs, label), strict=True))
    return (
        {item: verdict.match if isinstance(verdict, Match) else None for (item, _), verdict in judged},
        [
            verdict.reason
            for (_, review), verdict in judged
            if isinstance(verdict, Failure) and not review.failed
        ],
    )


def _unrelated(items: Sequence[Item], wanted: Sequence[Item]) -> list[tuple[Item, Review]]:
    """Pair each with the review of another PR; failing that, of another file, or of another hunk."""
    groupings: list[Callable[[Item], str]] = [
        lambda item: item.stem,
        lambda item: item.path or "",
        lambda item: item.comment.code or str(item.truth.id),
    ]
    group = next((group for group in groupings if len(set(map(group, items))) > 1), None)
    if group is None:
        return []
    ordered = sorted(items, key=group)
    sizes = Counter(map(group, ordered))
    ends = {group(item): index + 1 for index, item in enumerate(ordered)}
    pairs = []
    for item in wanted:
        step = int(digest("chance", _name(item)), 16) % (len(ordered) - sizes[group(item)])
        pairs.append((item, ordered[(ends[group(item)] + step) % len(ordered)].review))
    return pairs
