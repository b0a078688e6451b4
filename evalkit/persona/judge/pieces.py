"""Judge a long review in pieces, so that a right point counts wherever it stands.

A piece has at most --review-chars characters, and the judge reads `READ_LIMIT` times as many in all. The
reviews of the controls are read in the same way.
"""

import re
from collections.abc import Sequence

from evalkit.models.runner import Failure
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.questions import Match, Pair, ask_match

READ_LIMIT = 4
_POINT_START = re.compile(r"\n+|(?<=[.!?])\s+|(?<=[。！？])")


def pieces_of(review: str, size: int) -> list[str]:
    """Cut a review into pieces of at most `size` characters.

    Each piece repeats up to a quarter of the one before, from the start of a line or a sentence, so that a
    point which one piece cuts off is whole in the next.
    """
    review, start, pieces = review[: READ_LIMIT * size], 0, []
    while (end := start + size) < len(review):
        pieces.append(review[start:end])
        point = _POINT_START.search(review, end - size // 4, end)
        start = point.end() if point else end - size // 4
    return [*pieces, review[start:]]


def match_reviews(
    judge: Judge, pairs: Sequence[Pair], label: str, *, shared: bool = False
) -> list[Match | Failure]:
    """Return the verdict on each comment's review. No piece is judged after one that matches.

    Without a match, a failed call on any piece makes the verdict a failure.
    """
    waiting = {at: pieces_of(review, judge.review_chars) for at, (_, review) in enumerate(pairs)}
    verdicts: dict[int, Match | Failure] = {}
    while waiting:
        asked = [(pairs[at][0], pieces.pop(0)) for at, pieces in waiting.items()]
        step = f"{label}, long reviews" if verdicts else label
        for at, verdict in zip(list(waiting), ask_match(judge, asked, step, shared=shared), strict=True):
            is_match = isinstance(verdict, Match) and verdict.match
            if is_match or isinstance(verdict, Failure) or at not in verdicts:
                verdicts[at] = verdict
            if is_match or not waiting[at]:
                del waiting[at]
    return [verdicts[at] for at in range(len(pairs))]
