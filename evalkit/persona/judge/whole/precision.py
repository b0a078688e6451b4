"""From judged findings to precision and F1."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evalkit.persona.judge.whole.verify import PlacedTruth
from evalkit.persona.records.results import FindingFigures, ReviewedRevision, Score
from evalkit.stats.proportions import bounded_share_interval, f1, f1_interval, share


class FindingTally(NamedTuple):
    """Of one PR."""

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


def counts(outcomes: Sequence[bool | None]) -> dict[str, int]:
    return {
        "findings": len(outcomes),
        "findings_matched": outcomes.count(True),
        "findings_unscored": outcomes.count(None),
    }


def figures_of(
    tallies: Mapping[str, FindingTally], scores: Mapping[PlacedTruth, Score], budget: int
) -> FindingFigures:
    """Return precision, F1 and the counts behind them. `tallies` are by stem."""
    findings = [(outcome, stem) for stem, tally in tallies.items() for outcome in tally.outcomes]
    total = counts([outcome for outcome, _ in findings])
    comments = [(score.match, item.stem) for item, score in scores.items() if score.substantive]
    precision_ci, recall_ci = (
        bounded_share_interval([outcome for outcome, _ in pairs], [stem for _, stem in pairs])
        for pairs in (findings, comments)
    )
    precision = share(total["findings_matched"], len(findings))
    recall = share(sum(outcome is True for outcome, _ in comments), len(comments))
    complete = all(outcome is not None for outcome, _ in (*findings, *comments))
    return FindingFigures(
        findings=len(findings),
        findings_matched=total["findings_matched"],
        findings_unscored=total["findings_unscored"],
        precision=precision,
        precision_ci=precision_ci,
        # With no finding nothing was raised, whatever the precision would have been.
        f1=f1(precision or 0, recall) if complete and recall is not None else None,
        f1_ci=f1_interval(precision_ci, recall_ci) if complete and precision_ci and recall_ci else None,
        findings_per_pr=share(len(findings), sum(tally.answered for tally in tallies.values())),
        max_findings=budget,
        over_budget=sum(tally.over_budget for tally in tallies.values()),
    )
