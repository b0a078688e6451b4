"""Pool the findings that several runs had graded `bug`, so that each bug counts once, whoever found it.

A finding is compared with only a few others of its PR, so the calls grow in step with the findings.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

from evalkit.models.runner import Failure
from evalkit.persona.judge.grading.repeats import are_near, as_pair, likeness
from evalkit.persona.judge.overlap import content_words
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.questions import SAME_FINDING, JudgeInput, Pair
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.leaks import words
from evalkit.persona.records.pool import Pool, PooledBug
from evalkit.persona.records.results import ReviewedRevision
from evalkit.persona.records.targets import PullNumber

TRIES = 5  # the most other bugs that the judge compares a finding with
_LOOKED_AT = 100  # the most findings, the nearest by place, that those are chosen from
_CODE_CHARS = 6000  # more than the prompt shows
_KEPT_CHARS = 400  # of a bug's text


@dataclass(eq=False)
class _Report:
    """A finding that was graded `bug`, with every run that wrote those words at that place."""

    finding: Finding
    as_first: JudgeInput  # how the judge sees it beside a later one
    runs: set[int] = field(default_factory=set)
    candidates: list["_Report"] = field(default_factory=list)  # the likeliest first
    tried: list["_Report"] = field(default_factory=list)
    same_as: "_Report | None" = None
    failure: str | None = None

    @property
    def first(self) -> "_Report":
        """The first report of its bug, as far as the verdicts so far show."""
        report = self
        while report.same_as:
            report = report.same_as
        return report

    def next_candidate(self) -> "_Report | None":
        """Return the likeliest report of a bug that this one has not been compared with."""
        ruled_out = {report.first for report in self.tried}
        return next((report for report in self.candidates if report.first not in ruled_out), None)

    def after(self, earlier: "_Report") -> Pair:
        return replace(earlier.as_first, review_place=self.finding.place), self.as_first.body


@dataclass
class _Pull:
    """What all the runs reported on one PR."""

    reports: dict[object, _Report] = field(default_factory=dict)  # by place and words
    unfinished: set[int] = field(default_factory=set)  # runs with a failed review or grade on it

    def add(self, run: int, revision: ReviewedRevision, finding_chars: int) -> None:
        if revision.error or any(finding.grade == "ungraded" for finding in revision.findings):
            self.unfinished.add(run)
        for finding in revision.findings:
            if finding.grade == "bug" and not finding.repeat:
                key = finding.place, *words(finding.body)
                # Of two spellings the same one is kept, whatever the order of the runs.
                if not (known := self.reports.get(key)) or finding.body < known.finding.body:
                    seen = as_pair(finding, finding, revision.files, finding_chars)[0]
                    seen = replace(seen, code=seen.code[-_CODE_CHARS:])
                    self.reports[key] = _Report(finding, seen, known.runs if known else set())
                self.reports[key].runs.add(run)

    def in_order(self) -> list[_Report]:
        """Return the reports by their places, so that no prompt depends on the order of the runs."""
        return sorted(
            self.reports.values(),
            key=lambda report: (report.finding.path or "", report.finding.line or 0, report.finding.body),
        )


def pool_bugs(judge: Judge, runs: Iterable[Iterable[ReviewedRevision]]) -> Pool:
    """Return the bugs among these runs' graded findings. Two findings are one bug if the judge says so.

    A finding whose comparison failed, and that matched no other, is no bug: it may be one that is known.
    """
    pulls: dict[tuple[str | None, PullNumber | None], _Pull] = defaultdict(_Pull)
    for run, revisions in enumerate(runs):
        for revision in revisions:
            pulls[revision.repo, revision.pr].add(run, revision, judge.review_chars)
    _join(judge, [report for pull in pulls.values() for report in _with_candidates(pull.in_order())])
    bugs, failures = list[PooledBug](), defaultdict[int, list[str]](list)
    for (repo, pr), pull in pulls.items():
        finders: dict[_Report, set[int]] = defaultdict(set)
        for report in pull.in_order():
            finders[report.first] |= report.runs
        for first, found_by in finders.items():
            for run in found_by if first.failure else ():
                failures[run].append(f"the check for the same bug failed: {first.failure}")
                pull.unfinished.add(run)
        bugs += [
            PooledBug(
                repo=repo,
                pr=pr,
                finding=Finding(
                    path=first.finding.path, line=first.finding.line, body=first.finding.body[:_KEPT_CHARS]
                ),
                found_by=frozenset(found_by),
                unknown_for=frozenset(pull.unfinished - found_by),
            )
            for first, found_by in finders.items()
            if not first.failure
        ]
    return Pool(bugs=tuple(bugs), failures={run: tuple(reasons) for run, reasons in failures.items()})


def _with_candidates(reports: Sequence[_Report]) -> Iterator[_Report]:
    """Yield one PR's reports, each with the earlier ones that it may be the same as."""
    vocabulary = {report: content_words(report.as_first.body) for report in reports}
    for turn, report in enumerate(reports):
        alike = {
            other: likeness(report.finding, other.finding, vocabulary[report], vocabulary[other])
            for other in reversed(reports[max(0, turn - _LOOKED_AT) : turn])
        }
        ranked = sorted(alike, key=alike.__getitem__, reverse=True)
        # A reviewer's stock phrases make all its findings alike, so near ones take every other turn.
        near = (other for other in ranked if are_near(report.finding, other.finding))
        report.candidates = [*dict.fromkeys(filter(None, chain.from_iterable(zip_longest(near, ranked))))]
        yield report


def _join(judge: Judge, reports: Sequence[_Report]) -> None:
    """Tie each report to an earlier one of the same bug. No call is made for one that has been tied."""
    for turn in range(TRIES):
        waiting = (report for report in reports if not report.same_as)
        asked = [(report, other) for report in waiting if (other := report.next_candidate())]
        if not asked:
            return
        pairs = [report.after(other) for report, other in asked]
        verdicts = judge.ask(SAME_FINDING, pairs, f"Pooling the bugs, turn {turn + 1}")
        for (report, other), verdict in zip(asked, verdicts, strict=True):
            report.tried.append(other)
            if isinstance(verdict, Failure):
                report.failure = report.failure or verdict.reason
            elif verdict.match:
                report.same_as = other
