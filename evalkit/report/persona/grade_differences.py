"""How the useful rate and the noise moved between two runs, in words."""

from evalkit.persona.compare.comparison import Comparison
from evalkit.persona.compare.grades import GradedChange
from evalkit.persona.records.nouns import nouns_of
from evalkit.report.persona.grade_wording import amount
from evalkit.report.render import charts, figures


def is_shown(change: GradedChange) -> bool:
    """Return whether a difference may be given. Ungraded findings would pass for a gain or a loss."""
    return change.difference is not None and not change.ungraded


def signed(findings: float) -> str:
    """Write a difference between two mean numbers of findings, like `+1.5`."""
    return figures.signed(findings, 2 if abs(findings) < 0.1 else 1)


def useful_difference(comparison: Comparison) -> str:
    """Return the sentence that says how far the useful rate moved. It is empty if it was not compared."""
    if not (change := comparison.useful_rate):
        return ""
    if not is_shown(change):
        return f"The useful rate is not compared, since {_why_missing(comparison, change)}."
    spread = change.difference_ci and figures.points_interval(change.difference_ci)
    moved = f"The useful rate moved by {figures.signed_points(change.difference)}"
    return _with_verdict(moved, spread, comparison, change)


def noise_difference(comparison: Comparison) -> str:
    """Return the sentence that says how far the noise moved. It is empty if it was not compared."""
    if not (change := comparison.noise_per_pr):
        return ""
    if not is_shown(change):
        return f"The noise is not compared, since {_why_missing(comparison, change)}."
    spread = change.difference_ci and " to ".join(map(signed, change.difference_ci))
    moved = f"The noise moved by {signed(change.difference or 0)} for each {nouns_of(comparison).pull.one}"
    return _with_verdict(moved, spread, comparison, change)


def has_failed_calls(comparison: Comparison) -> bool:
    """Return whether a call failed in either run."""
    return bool(comparison.a.failed_calls or comparison.b.failed_calls)


def _why_missing(comparison: Comparison, change: GradedChange) -> str:
    if change.ungraded:
        return f"calls failed for {figures.counted(change.ungraded, 'finding')}"
    if not change.prs:
        return f"no {nouns_of(comparison).pull.one} was reviewed whole in both runs"
    return "a run has no finding"


def _with_verdict(moved: str, spread: str | None, comparison: Comparison, change: GradedChange) -> str:
    pull, interval, why = nouns_of(comparison).pull, change.difference_ci, ""
    if change.verdict == "cannot tell" and interval and not interval[0] <= 0 <= interval[1]:
        failed = has_failed_calls(comparison)
        why = ", as calls failed" if failed else ", as the run that leads is not shown to be useful"
    spread = f"95% interval {spread}" if spread else f"too few {pull.many} for an interval"
    return f"{moved} ({spread}) on {pull.counted(change.prs)}: {change.verdict}{why}."


def noise_axis(comparison: Comparison) -> charts.Axis:
    """Return an axis from zero that holds both runs' noise and their intervals."""
    ends = (side.noise_per_pr_ci or (side.noise_per_pr or 0,) for side in (comparison.a, comparison.b))
    ticks = charts.axis_around(0, [1, *map(max, ends)], 0, amount).ticks
    return charts.Axis(ticks, "{:g}".format)
