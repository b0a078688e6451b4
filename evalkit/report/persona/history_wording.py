"""The history in words, shared by the terminal, the page and the Markdown."""

from dataclasses import dataclass
from typing import NamedTuple

from evalkit.persona.compare.history import History, HistoryEntry, PullUse, use_key
from evalkit.persona.settings import REVIEWERS
from evalkit.persona.tasks import TASKS
from evalkit.report.persona.run_wording import Measure, doubt, matches, recall_measure
from evalkit.report.render import figures


class HistoryPoint(NamedTuple):
    """One run in a series, with its recall."""

    run: HistoryEntry
    measure: Measure  # named for its persona's version


@dataclass(frozen=True)
class Series:
    """Runs whose recalls can be set side by side: those that `compare` can pair. Oldest first."""

    use: PullUse
    judge: str
    points: list[HistoryPoint]

    @property
    def task(self) -> str:
        """The words that follow the judge's name to say which task it was. The hunk task needs none."""
        return ", on whole PRs" if TASKS[self.points[0].run.task].has_findings else ""


def series(history: History) -> list[Series]:
    """Group the history's runs into series. The series with the latest run comes first."""
    uses = {use_key(use): use for use in history.uses}
    found: dict[tuple[object, str | None], list[HistoryEntry]] = {}
    for run in reversed(history.runs):
        found.setdefault((use_key(run), run.series), []).append(run)
    return [Series(uses[key], runs[0].judge, _points(runs[::-1])) for (key, _), runs in found.items()]


def _points(runs: list[HistoryEntry]) -> list[HistoryPoint]:
    versions: dict[str, int] = {}
    points = []
    for run in runs:
        name = (
            f"v{versions.setdefault(run.persona_sha256, len(versions) + 1)}" if run.persona_sha256 else "none"
        )
        measure = recall_measure(
            name,
            matches(run) + precision(run) + doubt(run),
            run.matched,
            run.substantive,
            run.unscored,
            run.recall_ci,
        )
        points.append(HistoryPoint(run, measure))
    return points


def reuse(use: PullUse) -> str:
    """Return the sentences that say how often these PRs have been the test."""
    found = (
        f"These PRs have been the test in {figures.counted(use.runs, 'run')}, "
        f"for {figures.counted(use.persona_versions, 'persona version')}."
    )
    if use.persona_versions > 1:
        found += " Tuning on them overfits: confirm the best version on PRs that you have not used."
    return found


def precision(run: HistoryEntry) -> str:
    """Return the words that follow a run's recall to give its precision, if it has one."""
    failures = run.unscored + (run.findings_unscored or 0)
    return "" if run.precision is None else f", precision {figures.so_far(run.precision, failures)}"


def changes(run: HistoryEntry) -> str:
    """Return the names of the settings that changed since the run before.

    The flags that can name the reviewer all count as "model".
    """
    return ", ".join(dict.fromkeys("model" if name in REVIEWERS else name for name in run.changed))
