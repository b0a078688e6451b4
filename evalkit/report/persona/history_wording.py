"""The history in words, shared by the terminal, the page and the Markdown."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from evalkit.persona.compare.history import History, HistoryEntry, PullUse, use_key
from evalkit.persona.records.lines import TruthOrigin
from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.records.targets import CHANGE_CHARS
from evalkit.persona.settings import REVIEWERS
from evalkit.persona.tasks import TASKS
from evalkit.report.persona.run_wording import Measure, doubt, matches, origin_measures, recall_measure
from evalkit.report.render import figures

_BEFORE_CHANGE = re.compile(f"#(?=[0-9a-f]{{{CHANGE_CHARS}}}$)")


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
    def origins(self) -> tuple[TruthOrigin, ...]:
        return self.points[0].run.origins

    @property
    def pulls(self) -> list[str]:
        """The names of its PRs and changes."""
        return [_BEFORE_CHANGE.sub("@", str(pull)) for pull in self.use.pulls or self.use.prs]

    @property
    def graded(self) -> list[HistoryEntry]:
        """Its runs that were graded, or were meant to be."""
        return [run for run, _ in self.points if run.grades]

    @property
    def has_trend(self) -> bool:
        """Whether it has recalls to plot one after the other."""
        return len(self.points) > 1 and any(run.substantive for run, _ in self.points)

    @property
    def task(self) -> str:
        """The words that follow the judge's name to say which task it was. The hunk task needs none."""
        return f", on whole {nouns_of(self).pull.many}" if TASKS[self.points[0].run.task].has_findings else ""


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
            matches(run, nouns_of(run)) + other_figures(run) + doubt(run),
            run.matched,
            run.substantive,
            run.unscored,
            run.recall_ci,
        )
        points.append(HistoryPoint(run, measure))
    return points


def reuse(series: Series) -> str:
    """Return the sentences that say how often a series' PRs or changes have been the test."""
    use, pulls = series.use, nouns_of(series).pull.many
    found = (
        f"These {pulls} have been the test in {figures.counted(use.runs, 'run')}, "
        f"for {figures.counted(use.persona_versions, 'persona version')}."
    )
    if use.persona_versions > 1:
        found += f" Tuning on them overfits: confirm the best version on {pulls} that you have not used."
    return found


def other_figures(run: HistoryEntry) -> str:
    """Return the words that follow a run's recall: that on bugs and comments, twin recall and precision."""
    apart = origin_measures(run.by_origin) if run.by_origin else []
    found = [f"{row.name.lower()} {figures.at_least(row.value, run.unscored)}" for row in apart]
    if run.twin_recall is not None:
        found.append(f"twin recall {figures.percent(run.twin_recall)}")
    failures = run.unscored + (run.findings_unscored or 0)
    if run.precision is not None and nouns_of(run).has_comments:
        found.append(f"precision {figures.so_far(run.precision, failures)}")
    if run.labels:
        found.append(f"with {figures.counted(run.labels, 'label')}")
    return "".join(f", {figure}" for figure in found)


def changes(run: HistoryEntry) -> str:
    """Return the names of the settings that changed since the run before.

    The flags that can name the reviewer all count as "model".
    """
    return ", ".join(dict.fromkeys("model" if name in REVIEWERS else name for name in run.changed))
