"""Work out precision and F1 from the judged findings."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evalkit.persona.judge.whole.verify import PlacedTruth
from evalkit.persona.records.results import FindingFigures, ReviewedRevision, Score
from evalkit.stats.proportions import bounded_share_interval, f1, f1_interval, share


class FindingTally(NamedTuple):
    """The outcomes of one PR's findings, how many were over the budget, and whether any review succeeded."""

    outcomes: list[bool | None]
    over_budget: int
    answered: bool

    @classmethod
    def of(cls, revisions: Sequence[ReviewedRevision]) -> "FindingTally":
        return cls(
            [finding.match for revision in revisions for finding in revision.findings],
            sum(revision.over_budget for revision in revisions),
            any(not revision.error for revision in revisions),
        )


def figures_of(
    tallies: Mapping[str, FindingTally], scores: Mapping[PlacedTruth, Score], max_findings: int
) -> FindingFigures:
    """Return precision, F1 and the counts behind them. `tallies` are by stem."""
    findings = [(outcome, stem) for stem, tally in tallies.items() for outcome in tally.outcomes]
    outcomes = [outcome for outcome, _ in findings]
    comments = [(score.match, item.stem) for item, score in scores.items() if score.substantive]
    precision_ci, recall_ci = (
        bounded_share_interval([outcome for outcome, _ in pairs], [stem for _, stem in pairs])
        for pairs in (findings, comments)
    )
    precision = share(outcomes.count(True), len(findings))
    recall = share(sum(outcome is True for outcome, _ in comments), len(comments))
    complete = all(outcome is not None for outcome, _ in (*findings, *comments))
    return FindingFigures(
        findings=len(findings),
        findings_matched=outcomes.count(True),
        findings_unscored=outcomes.count(None),
        precision=precision,
        precision_ci=precision_ci,
        # Without findings the recall is 0, and so is F1, whatever the precision would have been.
        f1=f1(precision or 0, recall) if complete and recall is not None else None,
        f1_ci=f1_interval(precision_ci, recall_ci) if complete and precision_ci and recall_ci else None,
        findings_per_pr=share(len(findings), sum(tally.answered for tally in tallies.values())),
        max_findings=max_findings,
        over_budget=sum(tally.over_budget for tally in tallies.values()),
    )
