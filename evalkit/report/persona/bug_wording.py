"""Shipped bugs in words, and their recall by evidence, by size of change and by kind."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evalkit.persona.records.lines import Evidence
from evalkit.persona.records.results import Score, Status
from evalkit.report.persona.run_wording import Measure, count_or_range, recall_measure
from evalkit.stats.proportions import bounded_share_interval

TWINS = (
    "A twin is a bug’s change with the later fix folded in. The bug is gone there, so a reviewer that still "
    "reports it is guessing or remembering."
)
STATUSES: dict[Status, str] = {
    "missed": "Missed",
    "unscored": "Unscored",
    "matched": "Found",
    "uncatchable": "Missed, beyond the diff",
    "not substantive": "Unconfirmed",
}


class EvidenceWords(NamedTuple):
    """A kind of evidence, by its name and as the sentence that explains it."""

    name: str
    meaning: str


EVIDENCE: dict[Evidence | None, EvidenceWords] = {
    "named": EvidenceWords("Named by the fix", "The fix’s message names this change as the cause."),
    "revert": EvidenceWords("Reverted", "The fix reverts this change."),
    "blame": EvidenceWords("Traced by git blame", "Git blame traces the fixed lines to this change."),
    None: EvidenceWords("Not stated", "The dataset does not say what links the fix to this change."),
}
# Each band's name, by the most lines that a change in it adds and removes.
_SIZES = {20: "Up to 20 lines", 100: "21 to 100 lines", 400: "101 to 400 lines"}
_LARGEST = "Over 400 lines"
_SUBJECT_CHARS = 160


class Breakdown(NamedTuple):
    """The recall on each group of a run's confirmed bugs."""

    key: str  # the page's filter for these groups
    title: str
    measures: list[Measure]


def bugs_of(scores: Iterable[Score]) -> list[Score]:
    return [score for score in scores if score.bug]


def comments_of(scores: Iterable[Score]) -> list[Score]:
    return [score for score in scores if not score.bug]


def groups_of(score: Score) -> dict[str, str]:
    """Return the name of a bug's group in each breakdown, by the breakdown's key."""
    assert score.bug
    lines = score.bug.change_lines
    return {
        "evidence": EVIDENCE[score.bug.evidence].name,
        "size": next((name for most, name in _SIZES.items() if lines <= most), _LARGEST),
        "kind": (score.kind or "unsorted").capitalize(),
    }


def breakdowns(scores: Sequence[Score]) -> list[Breakdown]:
    """Return the recall by evidence, by size of change and, if there is more than one, by kind.

    There is none if no bug is confirmed.
    """
    bugs = [(groups_of(score), score) for score in bugs_of(scores) if score.substantive]

    def breakdown(key: str, title: str, names: Iterable[str]) -> Breakdown:
        groups = {name: [score for own, score in bugs if own[key] == name] for name in names}
        return Breakdown(key, title, [_recall(name, group) for name, group in groups.items() if group])

    kinds = sorted({groups["kind"] for groups, _ in bugs})
    found = (
        breakdown("evidence", "Evidence", (words.name for words in EVIDENCE.values())),
        breakdown("size", "Size of change", (*_SIZES.values(), _LARGEST)),
        breakdown("kind", "Kind of bug", kinds if len(kinds) > 1 else ()),
    )
    return [table for table in found if table.measures]


def _recall(name: str, bugs: Sequence[Score]) -> Measure:
    outcomes = [score.match for score in bugs]
    matched, unscored = outcomes.count(True), outcomes.count(None)
    interval = bounded_share_interval(outcomes, [(score.repo, score.pr) for score in bugs])
    about = f"{count_or_range(matched, unscored)} of {len(bugs):,}"
    return recall_measure(name, about, matched, len(bugs), unscored, interval)


def unconfirmed(scores: Sequence[Score]) -> str:
    """Return the sentence that counts the bugs that triage did not confirm, or nothing if there is none."""
    bugs = bugs_of(scores)
    count = sum(not score.substantive for score in bugs)
    return f"Not confirmed by triage, and so left out of recall: {count:,} of {len(bugs):,}." if count else ""


def subject_of(message: str) -> str:
    """Return the first line of a fix's message, cut off if it is very long."""
    subject = message.strip().partition("\n")[0].strip()
    return subject if len(subject) <= _SUBJECT_CHARS else f"{subject[:_SUBJECT_CHARS]}…"
