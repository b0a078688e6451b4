"""Each cell's own figures, over all its repeats."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from evalkit.persona.records.results import Summary
from evalkit.persona.study.bugs import BugTable
from evalkit.persona.study.results import Cell, OtherInput, Repeat
from evalkit.persona.study.samples import CellKey, Sample, Samples
from evalkit.stats.paired import mean_difference
from evalkit.stats.proportions import share, share_interval, widest

Figures = dict[str, object]  # by their names in a `Cell`


def cells_of(samples: Samples, mined: BugTable | None, graded: BugTable | None) -> dict[CellKey, Cell]:
    """Return every cell with its figures, but not yet with its standing."""
    every = [sample for own in samples.cells.values() for sample in own]
    all_have_trees = all(sample.has_tree for sample in every)
    fewest_cuts = min((_cuts(sample.summary) for sample in every if not sample.summary.is_posted), default=0)

    def other_input(own: Sequence[Sample]) -> Iterator[OtherInput]:
        if any(sample.summary.is_posted for sample in own):
            yield "posted"
        if not all_have_trees and any(sample.has_tree for sample in own):
            yield "tree"
        if any(_cuts(sample.summary) > fewest_cuts for sample in own):
            yield "cut"

    cells = {}
    for key, own in samples.cells.items():
        figures = _recall_figures(samples, key)
        if counted := mined or graded:
            figures |= counted.figures(key)
        if graded and key in graded.low:
            figures |= _grade_figures([sample.summary for sample in own])
            figures |= {"graded_bugs_found": graded.found(key), "graded_only_found": graded.only_found(key)}
        if "recall" in figures or figures.get("bugs_found") is not None:
            figures |= _price_figures(own)
        cells[key] = _unscored_cell(samples, key).replace(**figures, other_input=tuple(other_input(own)))
    return cells


def _cuts(summary: Summary) -> int:
    """Return how many of a run's reviews saw only a part of their input at once."""
    return (summary.reviews.split or 0) + summary.reviews.context_trimmed + summary.reviews.hunk_trimmed


def _unscored_cell(samples: Samples, key: CellKey) -> Cell:
    own = samples.cells[key]
    return Cell(
        persona=key.persona,
        model=key.model,
        run=own[0].run if own else None,
        repeats=tuple(
            Repeat(
                run=sample.run,
                folder=sample.folder,
                recall=None if sample.summary.unscored else sample.summary.recall,
            )
            for sample in own
        ),
        cost=_cost(own),
        isolation=own[0].summary.isolation if own else None,
        failed_calls=samples.failed_calls(key),
        error=samples.first_error(key),
        warnings=max((sample.summary.warnings for sample in own), key=len, default=()),
    )


def _cost(own: Sequence[Sample]) -> float | None:
    """Return what a cell's reviews cost. Findings that existed already had a price that we do not know."""
    costs = [None if sample.summary.is_posted else sample.reviewed.cost for sample in own]
    return round(sum(cost or 0 for cost in costs), 10) if own and None not in costs else None


def _price_figures(own: Sequence[Sample]) -> Figures:
    cost = _cost(own)
    return {
        "cost_per_review": cost and cost / sum(sample.reviewed.calls for sample in own),
        "seconds_per_review": _mean(sample.reviewed.seconds for sample in own),
    }


def _recall_figures(samples: Samples, key: CellKey) -> Figures:
    """Return the figures that rest on the comments and the mined bugs, or none if none was scored."""
    own = samples.cells[key]
    if all(sample.matched[at] is None for sample in own for at in samples.comments):
        return {}
    summaries = [sample.summary for sample in own]
    low, high = samples.shares([key]), samples.shares([key], lucky=True)
    findings = sum(summary.findings or 0 for summary in summaries)
    figures: Figures = {
        "recall": fmean(low),
        "recall_upper": fmean(high),
        "recall_ci": widest(share_interval(shares, samples.pulls) for shares in (low, high)),
        "credible": _in_all([summary.credible for summary in summaries]),
        "precision": share(sum(summary.findings_matched or 0 for summary in summaries), findings),
        "precision_ci": widest(summary.precision_ci for summary in summaries),
        "false_alarm_rate": _mean(summary.controls.false_alarm_rate for summary in summaries),
        "by_reviewer": by_reviewer(samples, low),
    }
    if any(summary.by_origin.bug.substantive for summary in summaries):
        figures |= {
            "comment_recall": _mean(summary.by_origin.comment.recall for summary in summaries),
            "twin_recall": _mean(summary.controls.twin_recall for summary in summaries),
        }
    if samples.is_whole(key) and len(own) > 1:
        recalls = [summary.recall or 0 for summary in summaries]
        figures |= {
            "spread": max(recalls) - min(recalls),
            "unsteady": fmean(0 < matched < 1 for matched in low),
        }
    alone = key._replace(persona=None)
    if key.persona and samples.is_whole(key) and samples.is_whole(alone):
        figures["lift"], figures["lift_ci"] = mean_difference(samples.shares([alone]), low, samples.pulls)
    return figures


def _grade_figures(summaries: Sequence[Summary]) -> Figures:
    """Return the useful rate and the noise. Repeats are on the same PRs, so they narrow no interval."""
    findings = sum(summary.grades.total for summary in summaries if summary.grades)
    return {
        "useful_rate": share(sum(summary.useful or 0 for summary in summaries), findings),
        "useful_rate_ci": widest(summary.useful_rate_ci for summary in summaries),
        "useful_credible": _in_all([summary.useful_credible for summary in summaries]),
        "noise_per_pr": _mean(summary.noise_per_pr for summary in summaries),
        "noise_per_pr_ci": widest(summary.noise_per_pr_ci for summary in summaries),
        "noise_upper": _mean(summary.noise_upper for summary in summaries),
    }


def _in_all(credible: Sequence[bool | None]) -> bool | None:
    return None if credible[0] is None else all(credible)


def by_reviewer(samples: Samples, shares: Sequence[float]) -> dict[str, float]:
    """Return the recall on each real reviewer's comments, the busiest reviewer first."""
    found = defaultdict(list)
    for asked, value in zip(samples.comments.values(), shares, strict=True):
        if asked.reviewer:
            found[asked.reviewer].append(value)
    return {name: fmean(found[name]) for name in sorted(found, key=lambda name: (-len(found[name]), name))}


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
