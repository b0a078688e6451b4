"""Warnings and notes that stay with a result.

Code tells notices apart by their `code`, and never by their text, which may be reworded at any time:

    notice = Stage.JUDGE.warning("not_credible", "Not credible: a recall of 3% is not above the floor.")
    with_code(summary.notices, "not_credible")
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from evalkit.logs import log

# A warning says why a figure may mislead. A note says how to read it.
NoticeLevel = Literal["warning", "note"]


class Stage(StrEnum):
    """The step of a run that gave a notice. When a step is made again, its notices are replaced."""

    SETTINGS = "settings"
    PREP = "prep"
    REVIEW = "review"  # in a bench, the models' answers
    JUDGE = "judge"
    RESULT = "result"  # what is worked out from the verdicts: a ranking, ratings, a place in the history

    def warning(self, code: str, text: str) -> "Notice":
        return Notice(code, self, "warning", text)

    def note(self, code: str, text: str) -> "Notice":
        return Notice(code, self, "note", text)


@dataclass(frozen=True)
class Notice:
    """One thing that a user should know. Codes are stored and printed as JSON, so they never change."""

    code: str
    stage: Stage
    level: NoticeLevel
    text: str
    about: str | None = None  # the run that it concerns, in a result that speaks of several

    def __str__(self) -> str:
        return f"{self.about}: {self.text}" if self.about else self.text


def texts(notices: Iterable[Notice], level: NoticeLevel) -> tuple[str, ...]:
    """Return the texts of the warnings, or of the notes, in order."""
    return tuple(str(notice) for notice in notices if notice.level == level)


def with_code(notices: Iterable[Notice], code: str) -> Notice | None:
    """Return the first notice with this code, if there is one."""
    return next((notice for notice in notices if notice.code == code), None)


def announce(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Log the warnings now, and return all the notices, to be kept with the result."""
    found = tuple(notices)
    for text in texts(found, "warning"):
        log.warning(text)
    return found
