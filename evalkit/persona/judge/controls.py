"""Three ways to win recall without the persona's judgement, each measured."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from evalkit.models.runner import Failure
from evalkit.persona.formats.lines import Review
from evalkit.persona.formats.results import Controls, Score
from evalkit.persona.formats.sampling import control_sample
from evalkit.persona.judge.evidence import Item
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.scoring import match_reviews
from evalkit.persona.judge.verdicts import Match
from evalkit.persona.spec import ControlLevel
from evalkit.stats.paired import paired_difference
from evalkit.stats.proportions import share
from evalkit.store.digests import digest


@dataclass(frozen=True)
class Measured:
    controls: Controls
    no_persona: dict[Item, bool | None]
    failures: list[str]  # of the judge; the reviewer's are in the receipts


def measure(
    judge: Judge, scores: Mapping[Item, Score], decoys: Sequence[Review], level: ControlLevel
) -> Measured:
    if level == "none":
        return Measured(Controls(level=level), {}, [])
    substantive = [item for item, score in scores.items() if score.substantive and score.triaged]
    alarms = [not decoy.clean for decoy in decoys if not decoy.failed]

    unrelated = _unrelated(list(scores), control_sample(substantive, _name, level))
    plain = [(item, item.no_persona) for item in substantive if item.no_persona]
    by_chance, chance_failures = _outcomes(judge, unrelated, "Chance control")
    no_persona, plain_failures = _outcomes(judge, plain, "No-persona control")
    lucky = [outcome for outcome in by_chance.values() if outcome is not None]

    # Over recall's own denominator, so that the two can be set side by side.
    counted = [item for item, score in scores.items() if score.substantive] if plain else []
    without = [no_persona.get(item) for item in counted]
    lift, lift_ci = paired_difference(
        without, [scores[one].match for one in counted], [one.stem for one in counted]
    )
    complete = None not in without
    known = complete and all(scores[item].parsed for item in counted)
    controls = Controls(
        level=level,
        false_alarm_rate=share(sum(alarms), len(alarms)),
        chance_recall=share(sum(lucky), len(lucky)),
        no_persona_recall=share(without.count(True), len(without)) if complete else None,
        lift=lift if known else None,
        lift_ci=lift_ci if known else None,
        decoys=len(alarms),
        chance_pairs=len(lucky),
    )
    return Measured(controls, no_persona, chance_failures + plain_failures)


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
