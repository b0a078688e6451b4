"""Two whole-PR runs' precisions, paired by PR."""

from collections import Counter
from typing import Literal

from evalkit.persona.formats.results import ReviewedRevision, RunRecord
from evalkit.stats.paired import Count, ratio_difference
from evalkit.stats.proportions import Interval, widest
from evalkit.store.records import Record

Verdict = Literal["better", "worse", "cannot tell"]


class PrecisionChange(Record):
    verdict: Verdict
    difference: float | None  # null where a run has no finding
    difference_ci: Interval | None
    unscored: int  # findings, in either run


def verdict_of(interval: Interval | None, a: RunRecord, b: RunRecord) -> tuple[Verdict, bool]:
    """And whether it is "cannot tell" only because the run that leads is not credible."""
    if not interval or interval[0] <= 0 <= interval[1]:
        return "cannot tell", False
    if (b if interval[0] > 0 else a).summary.credible is False:
        return "cannot tell", True
    return "better" if interval[0] > 0 else "worse", False


def precision_change(a: RunRecord, b: RunRecord) -> PrecisionChange:
    """On the revisions that both have answered. The interval lets each unscored finding go either way."""
    shared = set.intersection(*({_key(one) for one in run.revisions if not one.error} for run in (a, b)))
    first, second = _outcomes(a, shared), _outcomes(b, shared)

    def counts(by_pull: list[Counter[bool | None]], *, lucky: bool) -> list[Count]:
        return [(one[True] + one[None] * lucky, one.total()) for one in by_pull]

    difference, _ = ratio_difference(counts(first, lucky=False), counts(second, lucky=False))
    _, worst = ratio_difference(counts(first, lucky=True), counts(second, lucky=False))
    _, best = ratio_difference(counts(first, lucky=False), counts(second, lucky=True))
    interval = widest([worst, best])
    failed = any(one.error for run in (a, b) for one in run.revisions)
    return PrecisionChange(
        verdict="cannot tell" if failed else verdict_of(interval, a, b)[0],
        difference=difference,
        difference_ci=interval,
        unscored=sum(one[None] for one in (*first, *second)),
    )


def _key(revision: ReviewedRevision) -> tuple[str, int, int]:
    return (revision.repo or "").lower(), revision.pr or 0, revision.revision


def _outcomes(run: RunRecord, shared: set[tuple[str, int, int]]) -> list[Counter[bool | None]]:
    by_pull = {key[:2]: Counter[bool | None]() for key in sorted(shared)}
    for revision in run.revisions:
        if (key := _key(revision)) in shared:
            by_pull[key[:2]].update(finding.match for finding in revision.findings)
    return list(by_pull.values())
