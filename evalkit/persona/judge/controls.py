"""The controls: ways to win recall without understanding, and whether the reviewer's recall clears them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import NamedTuple

from evalkit.models.runner import Failure
from evalkit.persona.judge import stock
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.questions import MATCH, JudgeInput, Match
from evalkit.persona.judge.verify import CommentUnderTest, T
from evalkit.persona.records.diffs import last_lines
from evalkit.persona.records.results import Controls, Score
from evalkit.persona.records.sampling import control_sample, shuffled
from evalkit.persona.settings import ControlLevel
from evalkit.stats.credibility import uncleared
from evalkit.stats.paired import paired_difference
from evalkit.stats.proportions import ClusteredSample, share

_CALLS = 100  # of a model judge, for all of them together
_LINES_READ = 8
_BULLETS = 24


def _read(hunk: JudgeInput) -> list[str]:
    return [line[1:300].strip() for line in last_lines(hunk.code, min(hunk.span, 40) + _LINES_READ)]


def _repeats(hunk: JudgeInput) -> str:
    return (
        "\n".join(f"I noticed this code: {line}" for line in reversed(_read(hunk)) if line)
        or "I noticed this."
    )


def _lists(_: JudgeInput) -> str:
    return "\n".join(f"- {concern}" for concern in stock.CONCERNS)


def _mixes(hunk: JudgeInput) -> str:
    found = re.findall(r"[^\W\d]\w{2,30}", " ".join(reversed(_read(hunk))))
    own = cycle(dict.fromkeys(found) or ["this"])
    return "\n".join(f"- {word.capitalize()} {' '.join(islice(own, 4))}." for word in stock.WORDS[:_BULLETS])


# Each reads the code alone, never the comment.
REVIEWERS: dict[str, Callable[[JudgeInput], str]] = {
    "repeats the code": _repeats,
    "lists stock concerns": _lists,
    "mixes stock review words with the code's": _mixes,
}
SAMPLE = _CALLS // len(REVIEWERS)  # comments


def _lists_apart(_diff: str, count: int) -> list[str]:
    return stock.CONCERNS[:count]


def _mixes_apart(diff: str, count: int) -> list[str]:
    """Each finding is on its own stretch of the added lines."""
    added = [line for line in diff.split("\n") if line.startswith("+")]
    ends = sorted({len(added) * (turn + 1) // count for turn in range(count)} - {0})
    return [_mixes(JudgeInput("\n".join(added[max(0, end - 1 - _LINES_READ) : end]), "")) for end in ends]


# For the whole-PR task: from a diff to so many findings.
OF_DIFFS: dict[str, Callable[[str, int], list[str]]] = {
    "posts each stock concern as a finding": _lists_apart,
    "posts stock review words mixed with the diff's": _mixes_apart,
}


_FREE_SAMPLE = 400  # comments, where the judge costs nothing


class ControlMatches(NamedTuple):
    """Whether a control matched each comment. None is unknown."""

    matched: dict[CommentUnderTest, bool | None]
    failures: list[str]  # of the judge; the reviewer's are in the receipts


@dataclass(frozen=True)
class MeasuredControls:
    controls: Controls
    no_persona: dict[CommentUnderTest, bool | None]
    failures: list[str]
    uncleared: list[str] | None = None  # "floor", "chance" or both; none without controls or a recall


def measure(
    judge: Judge,
    scores: Mapping[T, Score],
    level: ControlLevel,
    *,
    by_chance: Callable[[Sequence[T]], ControlMatches],
    without_persona: Callable[[Sequence[T]], ControlMatches],
    own_floors: Callable[[Sequence[T]], dict[str, ControlMatches]] = lambda _: {},
) -> MeasuredControls:
    """Each task says how its comments meet unrelated reviews, and those made without the persona."""
    if level == "none":
        return MeasuredControls(Controls(level=level), {}, [])
    counted = [item for item, score in scores.items() if score.substantive]
    triaged = [item for item in counted if scores[item].triaged]

    sampled = control_sample(triaged, name_of, level)
    if judge.is_built_in and level == "basic":
        sampled = shuffled(triaged, name_of)[:_FREE_SAMPLE]
    unrelated = by_chance(sampled)
    # This sample depends on the comments alone, so every run on them shares its verdicts.
    shared = shuffled(triaged, lambda item: (item.comment.code, item.comment.body))
    shared = shared[: _FREE_SAMPLE if judge.is_built_in else SAMPLE]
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
    ).replace(**_lift(scores, counted, plain.matched) if plain.matched else {})
    recall = _sample((item, scores[item].match is True) for item in counted)
    highest = max(filter(None, map(_at_most, mindless.values())), key=lambda one: one.mean) if best else None
    short = uncleared(recall, highest, _at_most(unrelated)) if recall else None
    failures = [reason for one in (unrelated, *mindless.values(), plain) for reason in one.failures]
    return MeasuredControls(controls, plain.matched, failures, short)


def name_of(item: CommentUnderTest) -> object:
    return item.stem, item.truth.id


def _sample(outcomes: Iterable[tuple[CommentUnderTest, bool | None]]) -> ClusteredSample | None:
    return ClusteredSample.of((outcome, item.stem) for item, outcome in outcomes)


def _at_most(control: ControlMatches) -> ClusteredSample | None:
    """Where the judge failed, an unknown outcome counts as a match, so that no failure lowers the bar."""
    unknown = True if control.failures else None
    return _sample((item, unknown if said is None else said) for item, said in control.matched.items())


def _floors(judge: Judge, items: Sequence[CommentUnderTest]) -> dict[str, ControlMatches]:
    asked = [
        (item.comment, review(JudgeInput(item.comment.code, "", item.comment.span)))
        for review in REVIEWERS.values()
        for item in items
    ]
    verdicts = iter(judge.ask(MATCH, asked, "Floor control", shared=True))
    return {name: outcomes_of({item: next(verdicts) for item in items}) for name in REVIEWERS}


def outcomes_of(
    verdicts: Mapping[T, Match | Failure], excused: Callable[[T], bool] = lambda _: False
) -> ControlMatches:
    """An item is `excused` where the reviewer failed, not the judge."""
    return ControlMatches(
        {item: one.match if isinstance(one, Match) else None for item, one in verdicts.items()},
        [one.reason for item, one in verdicts.items() if isinstance(one, Failure) and not excused(item)],
    )


def _lift(
    scores: Mapping[T, Score], counted: Sequence[T], no_persona: Mapping[CommentUnderTest, bool | None]
) -> dict[str, object]:
    """Over recall's own denominator, so that the two can be set side by side."""
    without, outcomes = [no_persona.get(item) for item in counted], [scores[item].match for item in counted]
    if None in without:
        return {}
    lift, lift_ci = paired_difference(without, outcomes, [item.stem for item in counted])
    known = {} if None in outcomes else {"lift": lift, "lift_ci": lift_ci}
    return {"no_persona_recall": share(without.count(True), len(without)), **known}
