"""A comparison in words, shared by the terminal, the page and the Markdown."""

from evalkit.persona.analysis.compare import Comparison, Side
from evalkit.report.persona.findings import Measure, doubt, precision_measure, recall_measure
from evalkit.report.render import figures
from evalkit.report.render.settings import worded


def changes(comparison: Comparison) -> list[tuple[str, str, str]]:
    """Each setting that differs, with its value in A and in B."""
    return [
        (name, worded(comparison.a.settings.get(name)), worded(comparison.b.settings.get(name)))
        for name in comparison.changed
    ]


def verdict(comparison: Comparison) -> str:
    if comparison.precision and comparison.b.credible is not False:
        on = {"recall": comparison.verdict, "precision": comparison.precision.verdict}
        if told := [f"{said} on {name}" for name, said in on.items() if said != "cannot tell"]:
            unknown = "".join(
                f"; cannot tell on {name}" for name, said in on.items() if said == "cannot tell"
            )
            return f"B is {' and '.join(told)}{unknown}"
    if comparison.verdict == "cannot tell" and comparison.b.credible is False:
        return "Cannot tell whether B is better than A: B is not credible"
    if comparison.verdict == "cannot tell":
        return "Cannot tell whether B is better than A"
    return f"B is {comparison.verdict} than A"


def sides(comparison: Comparison) -> list[tuple[Side, Measure]]:
    return [
        (
            side,
            recall_measure(
                name,
                label(side) + doubt(side),
                side.matched,
                side.substantive,
                side.unscored,
                side.recall_ci,
            ),
        )
        for name, side in (("A", comparison.a), ("B", comparison.b))
    ]


def difference(comparison: Comparison) -> str:
    if comparison.difference is None:
        return "No comment is substantive, so there is no difference to give."
    if comparison.unscored == comparison.substantive:
        return "No comment was scored in both runs, so there is no difference to give."
    spread = (
        f"95% interval {figures.points_interval(comparison.difference_ci)}"
        if comparison.difference_ci
        else "no interval from one PR"
    )
    found = (
        f"Recall moved by {figures.signed_points(comparison.difference)} ({spread}) on "
        f"{figures.counted(comparison.substantive, 'substantive comment')} "
        f"in {figures.counted(comparison.prs, 'PR')}."
    )
    if comparison.unscored:
        found += (
            f" That counts no change for the {comparison.unscored:,} unscored, which could go either way."
        )
    if comparison.more_prs:
        found += f" About {figures.counted(comparison.more_prs, 'more PR')} would settle it, if it is real."
    return found


def label(side: Side, nameless: str = "no persona") -> str:
    """Findings that existed already have no persona to go by."""
    return side.persona or (side.model if side.isolation == "unverified" else None) or nameless


def precisions(comparison: Comparison) -> list[Measure]:
    sides = (("A", comparison.a), ("B", comparison.b)) if comparison.precision else ()
    return [precision_measure(name, side) for name, side in sides]


def precision_difference(comparison: Comparison) -> str:
    """Empty in the hunk task."""
    if not (change := comparison.precision):
        return ""
    if change.difference is None:
        return "A run has no finding, and so no precision to compare."
    spread = (
        f"95% interval {figures.points_interval(change.difference_ci)}"
        if change.difference_ci
        else "no interval, as a run has findings in only one PR"
    )
    return f"Precision moved by {figures.signed_points(change.difference)} ({spread})."
