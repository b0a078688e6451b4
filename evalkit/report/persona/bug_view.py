"""A bug as the page shows it: its change, its later fix, and what the reviewer said."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalkit.persona.records.results import JudgedFinding, RunRecord, Score
from evalkit.report.persona.bug_wording import bugs_of
from evalkit.report.persona.diff_view import RevisionView, revision_views
from evalkit.report.persona.outcomes import in_reading_order


@dataclass(frozen=True)
class BugView:
    """One bug with its change. The hunk task shows no whole change, so there `change` is None."""

    score: Score
    change: RevisionView | None
    shows_change: bool  # only a change's first bug does, or the page would grow with bugs times lines

    @property
    def findings(self) -> Sequence[JudgedFinding]:
        """All the findings on the bug's change."""
        return self.change.revision.findings if self.change else ()


def bug_views(run: RunRecord) -> Iterator[BugView]:
    """Yield a run's bugs, with the misses first."""
    changes = {
        (view.revision.repo, view.revision.pr, view.revision.revision): view
        for view in revision_views(run, "bug")
    }
    shown = set()
    for score in in_reading_order(bugs_of(run.scores)):
        key = score.repo, score.pr, score.place.revision if score.place else 0
        yield BugView(score, changes.get(key), key not in shown)
        shown.add(key)
