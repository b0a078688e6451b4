"""Whether run B's findings are more useful than run A's, and less noisy. Both are paired by PR."""

from collections.abc import Iterator, Sequence
from typing import Literal

from evalkit.notices import Notice, Stage
from evalkit.persona.records.noise import PullWorth, worth_by_pull
from evalkit.persona.records.results import RunRecord
from evalkit.stats.counts import count_difference
from evalkit.stats.paired import bounded_ratio_difference
from evalkit.stats.proportions import Interval, widest
from evalkit.store.records import Record

ChangeVerdict = Literal["better", "worse", "cannot tell"]


class GradedChange(Record):
    """How the useful rate, or the noise, moved from run A to run B. Less noise is better."""

    verdict: ChangeVerdict
    difference: float | None  # null where there is nothing to compare
    difference_ci: Interval | None  # 95%; it allows for either outcome of each failed call
    prs: int
    ungraded: int  # findings, in either run
    failed_reviews: int = 0  # in either run; their PRs are left out


def graded_changes(a: RunRecord, b: RunRecord) -> tuple[GradedChange, GradedChange] | tuple[None, None]:
    """Return the changes in the useful rate and in the noise, if one judge graded both runs."""
    if not _are_graded_alike(a, b):
        return None, None
    first, second = (worth_by_pull(run.revisions) for run in (a, b))
    shared = [name for name in first if name in second and first[name].whole and second[name].whole]
    before, after = [first[name] for name in shared], [second[name] for name in shared]
    failed = sum(bool(revision.error) for run in (a, b) for revision in run.revisions)

    def change(difference: float | None, interval: Interval | None, *, more_is_better: bool) -> GradedChange:
        verdict: ChangeVerdict = "cannot tell"
        if interval and not (failed or interval[0] <= 0 <= interval[1]):
            leader = b if (interval[0] > 0) == more_is_better else a
            # A reviewer that says nothing makes no noise, and is no better for that.
            if leader.summary.useful_credible is not False and leader.summary.useful:
                verdict = "better" if leader is b else "worse"
        ungraded = sum(pull.worths["unknown"] for pull in (*before, *after))
        return GradedChange(
            verdict=verdict,
            difference=difference,
            difference_ci=interval,
            prs=len(shared),
            ungraded=ungraded,
            failed_reviews=failed,
        )

    return (
        change(*_useful_difference(before, after), more_is_better=True),
        change(*_noise_difference(before, after), more_is_better=False),
    )


def _are_graded_alike(a: RunRecord, b: RunRecord) -> bool:
    return a.summary.is_graded and b.summary.is_graded and a.summary.judge.grader == b.summary.judge.grader


def _useful_difference(
    before: Sequence[PullWorth], after: Sequence[PullWorth]
) -> tuple[float | None, Interval | None]:
    first, second = (
        [(pull.worths["useful"], pull.worths["unknown"], pull.worths.total()) for pull in pulls]
        for pulls in (before, after)
    )
    return bounded_ratio_difference(first, second)


def _noise_difference(
    before: Sequence[PullWorth], after: Sequence[PullWorth]
) -> tuple[float | None, Interval | None]:
    if not before:
        return None, None
    low_a, low_b = ([pull.noise for pull in pulls] for pulls in (before, after))
    high_a, high_b = ([pull.noise_if_unlucky for pull in pulls] for pulls in (before, after))
    interval = widest([count_difference(high_a, low_b)[1], count_difference(low_a, high_b)[1]])
    return count_difference(low_a, low_b)[0], interval


def grade_notes(a: RunRecord, b: RunRecord) -> Iterator[Notice]:
    """Say why there is no verdict on the useful rate and the noise, where a run has those figures."""
    if a.summary.is_graded != b.summary.is_graded:
        why = "only one run is graded"
    elif a.summary.is_graded and not _are_graded_alike(a, b):
        why = "the runs were graded with different prompts"
    else:
        return
    yield Stage.RESULT.note(
        "grades_not_compared",
        f"There is no verdict on the useful rate or the noise, since {why}. To grade a run again: "
        "evalkit judge FOLDER --grade",
    )
