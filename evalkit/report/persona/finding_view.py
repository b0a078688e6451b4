"""A graded run's findings as the page lists them: by grade, each with the code around it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalkit.persona.records.results import JudgedFinding, ReviewedRevision, RunRecord, Score
from evalkit.report.persona.diff_view import Line, index_by_number, patch_lines
from evalkit.report.persona.grade_wording import MEANINGS

_AROUND = 3  # lines of code on each side of a finding's line
_ORDER = {grade: at for at, grade in enumerate(MEANINGS)}
_TRAITS = {
    "useful": "Useful",
    "noise": "Noise",
    "matched": "Matched",
    "repeat": "Repeats",
    "quiet": "On quiet {}",
}


@dataclass(frozen=True)
class FindingView:
    """One finding, with its revision, its code, and the comments or bugs that it matched."""

    finding: JudgedFinding
    revision: ReviewedRevision
    code: Sequence[Line]  # empty if its line is not in the diff
    earned: Sequence[Score]

    @property
    def traits(self) -> list[str]:
        """The page's filters, besides its grade, under which it is shown."""
        has = {"matched": self.finding.match, "repeat": self.finding.repeat, "quiet": self.revision.quiet}
        return [self.finding.worth, *(trait for trait, holds in has.items() if holds)]


def finding_views(run: RunRecord) -> list[FindingView]:
    """Return a run's findings from `bug` to `ungraded`. Within a grade, the repeats come last."""
    scores = {(score.repo, score.pr, score.id): score for score in run.scores}
    views = [
        FindingView(
            finding,
            revision,
            code,
            [scores[key] for id_ in finding.comments if (key := (revision.repo, revision.pr, id_)) in scores],
        )
        for revision in run.revisions
        for finding, code in zip(revision.findings, _code_of_findings(revision), strict=True)
    ]
    return sorted(views, key=lambda view: (_ORDER[view.finding.grade or "ungraded"], view.finding.repeat))


def trait_counts(views: Sequence[FindingView], pulls: str) -> list[tuple[str, str, int]]:
    """Return each trait that a finding has, with its name and its count. `pulls` is the word for PRs."""
    counts = Counter(trait for view in views for trait in view.traits)
    return [(trait, name.format(pulls), counts[trait]) for trait, name in _TRAITS.items() if counts[trait]]


def _code_of_findings(revision: ReviewedRevision) -> Iterator[Sequence[Line]]:
    """Yield the lines around each of a revision's findings. Each file is read once."""
    paths = {finding.path for finding in revision.findings}
    lines = {file.path: patch_lines(file.patch) for file in revision.files if file.path in paths}
    indices = {path: index_by_number(own) for path, own in lines.items()}
    for finding in revision.findings:
        path = finding.path or ""
        if (at := indices.get(path, {}).get(finding.line or 0)) is None:
            yield ()
        else:
            own = lines[path]
            yield [
                *own[max(0, at - _AROUND) : at],
                own[at]._replace(marked=True),
                *own[at + 1 : at + 1 + _AROUND],
            ]
