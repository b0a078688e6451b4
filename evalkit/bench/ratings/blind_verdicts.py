"""Verdicts that a judge could give without reading: ties throughout, or the same side throughout."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from math import sqrt

from evalkit.bench.ratings.verdicts import Verdict
from evalkit.bench.settings import FEWEST_QUESTIONS

_ONE_SIDE = 0.75  # of the picks
_BEYOND_CHANCE = 2  # standard errors
_WEIGHTY = 0.2  # a judge with this share of the verdicts is also looked at by itself


def why_blind(verdicts: Sequence[Verdict], checked: Collection[str]) -> str | None:
    """Say why these verdicts on one trait show nothing, or return None if they show something.

    A judge that passed its check is believed even if it calls every pair a tie. `checked` names those judges.
    """
    by_judge = defaultdict(list)
    for verdict in verdicts:
        if verdict.judge not in checked:
            by_judge[verdict.judge].append(verdict)
    if by_judge and (pattern := _pattern(verdicts)):
        return pattern
    # One blind judge of a panel pulls a real difference toward zero.
    for judge, own in by_judge.items():
        if len(own) >= max(FEWEST_QUESTIONS, _WEIGHTY * len(verdicts)) and (pattern := _pattern(own)):
            return f"under the judge {judge}, {pattern}"
    return None


def _pattern(verdicts: Sequence[Verdict]) -> str | None:
    picks = [verdict.winner for verdict in verdicts if verdict.winner != "tie"]
    if len(picks) < min(FEWEST_QUESTIONS, len(verdicts) / 2):
        return f"{len(verdicts) - len(picks):,} of {len(verdicts):,} verdicts are ties"
    for side, place in (("A", "first"), ("B", "second")):
        count = picks.count(side)
        is_beyond_chance = count == len(picks) or 2 * count - len(picks) > _BEYOND_CHANCE * sqrt(len(picks))
        if picks and count >= _ONE_SIDE * len(picks) and is_beyond_chance:
            return f"{count:,} of {len(picks):,} picks went to the answer that was shown {place}"
    return None
