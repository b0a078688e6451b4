"""Reviewers that understand nothing. What they score is what a judge gives away."""

import re
from collections.abc import Callable
from itertools import cycle, islice

from evalkit.persona.formats.diffs import last_lines
from evalkit.persona.judge import stock
from evalkit.persona.judge.protocol import Remark

_CALLS = 100  # of a model judge, for all of them together
_LINES_READ = 8
_BULLETS = 24


def _read(hunk: Remark) -> list[str]:
    return [line[1:300].strip() for line in last_lines(hunk.code, min(hunk.span, 40) + _LINES_READ)]


def _repeats(hunk: Remark) -> str:
    return (
        "\n".join(f"I noticed this code: {line}" for line in reversed(_read(hunk)) if line)
        or "I noticed this."
    )


def _lists(_: Remark) -> str:
    return "\n".join(f"- {concern}" for concern in stock.CONCERNS)


def _mixes(hunk: Remark) -> str:
    found = re.findall(r"[^\W\d]\w{2,30}", " ".join(reversed(_read(hunk))))
    own = cycle(dict.fromkeys(found) or ["this"])
    return "\n".join(f"- {word.capitalize()} {' '.join(islice(own, 4))}." for word in stock.WORDS[:_BULLETS])


# Each reads the code alone, never the comment.
REVIEWERS: dict[str, Callable[[Remark], str]] = {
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
    return [_mixes(Remark("\n".join(added[max(0, end - 1 - _LINES_READ) : end]), "")) for end in ends]


# For the whole-PR task: from a diff to so many findings.
OF_DIFFS: dict[str, Callable[[str, int], list[str]]] = {
    "posts each stock concern as a finding": _lists_apart,
    "posts stock review words mixed with the diff's": _mixes_apart,
}
