"""From judged findings to precision and F1."""

from collections.abc import Mapping, Sequence

from evalkit.persona.formats.results import ReviewedRevision, Score
from evalkit.persona.judge.whole.evidence import Placed
from evalkit.stats.proportions import bounded_share_interval, f1, f1_interval, share


def tally_of(revisions: Sequence[ReviewedRevision]) -> dict[str, int]:
    outcomes = [finding.match for revision in revisions for finding in revision.findings]
    return {
        "findings": len(outcomes),
        "findings_matched": outcomes.count(True),
        "findings_unscored": outcomes.count(None),
    }


def figures_of(
    revisions: Mapping[str, Sequence[ReviewedRevision]], scores: Mapping[Placed, Score], budget: int
) -> dict[str, object]:
    """The summary's keys. `revisions` are by stem."""
    every = [revision for of_pull in revisions.values() for revision in of_pull]
    tally = tally_of(every)
    findings = [
        (one.match, stem) for stem in revisions for revision in revisions[stem] for one in revision.findings
    ]
    comments = [(score.match, item.stem) for item, score in scores.items() if score.substantive]
    precision_ci, recall_ci = (
        bounded_share_interval([outcome for outcome, _ in pairs], [stem for _, stem in pairs])
        for pairs in (findings, comments)
    )
    precision = share(tally["findings_matched"], len(findings))
    recall = share(sum(outcome is True for outcome, _ in comments), len(comments))
    complete = all(outcome is not None for outcome, _ in (*findings, *comments))
    answered = sum(any(not revision.error for revision in of_pull) for of_pull in revisions.values())
    return {
        "task": "pr",
        **tally,
        "precision": precision,
        "precision_ci": precision_ci,
        # With no finding nothing was raised, whatever the precision would have been.
        "f1": f1(precision or 0, recall) if complete and recall is not None else None,
        "f1_ci": f1_interval(precision_ci, recall_ci) if complete and precision_ci and recall_ci else None,
        "findings_per_pr": share(len(findings), answered),
        "max_findings": budget,
        "over_budget": sum(revision.over_budget for revision in every),
    }
