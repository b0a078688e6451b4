"""Runs side by side, for a terminal: two of them compared, or all in the history."""

from collections.abc import Sequence
from textwrap import shorten

from rich.console import Console

from evalkit.persona.analysis.compare import Change, Comparison
from evalkit.persona.analysis.history import History
from evalkit.report.persona import differences, findings, past
from evalkit.report.render import charts, figures
from evalkit.report.render.sentences import print_caveats, say
from evalkit.report.render.tables import print_table
from evalkit.terminal import console

_LISTED = 20


def print_comparison(comparison: Comparison) -> None:
    out = console()
    say(out, f"{differences.verdict(comparison)}.", "bold")
    say(
        out,
        f"{differences.difference(comparison)} {differences.precision_difference(comparison)}".strip() + "\n",
    )
    rows = [
        (
            name,
            side.run,
            differences.label(side, "none"),
            side.matched,
            figures.recall(side.matched, side.substantive, side.unscored) + findings.doubt(side),
            figures.interval(side.recall_ci),
            *(
                (findings.precision_text(side), figures.interval(side.precision_ci))
                if comparison.precision
                else ()
            ),
        )
        for name, side in (("A", comparison.a), ("B", comparison.b))
    ]
    headings = "", "Run", "Persona", "Matched", "Recall", "95% interval", "Precision", "95% interval"
    print_table(out, headings[: len(rows[0])], rows, left=(0, 1, 2))
    say(out, "" if comparison.changed else "\nNo setting differs.")
    if comparison.changed:
        print_table(out, ("Changed", "A", "B"), differences.changes(comparison), left=range(3))
    _print_changes(out, "Gained by B", comparison.gained, comparison.repo)
    _print_changes(out, "Lost by B", comparison.lost, comparison.repo)
    print_caveats(out, comparison.warnings, comparison.notes)


def _print_changes(out: Console, title: str, changes: Sequence[Change], repo: str) -> None:
    say(out, f"\n{title}: {len(changes)}", "bold")
    for change in changes[:_LISTED]:
        body = " ".join(change.body.split())
        place = f"PR {findings.pull_name(change, repo)} {change.path or ''}".strip()
        say(out, f"  {place}: {body[:70]}{'…' if len(body) > 70 else ''}")
    if len(changes) > _LISTED:
        say(out, f"  and {len(changes) - _LISTED} more: --out compare.html shows them all")


def print_history(history: History) -> None:
    out = console()
    if not history.runs:
        say(out, "The history has no such run. Each run of `evalkit persona-eval` adds one.")
    for index, series in enumerate(past.series(history)):
        use = series.use
        prs = shorten(" ".join(map(str, use.pulls or use.prs)), 60, placeholder=f" … ({len(use.prs)} in all)")
        title = f"{findings.whose(use.reviewer)} on {use.repo}, PRs {prs}; judge {series.judge}{series.task}"
        say(out, "\n" * bool(index) + f"{title}\n", "bold")
        rows = [
            (
                run.run,
                run.created[:16].replace("T", " "),
                f"{measure.name} {run.persona}" if run.persona else "none",
                run.model,
                figures.recall(run.matched, run.substantive, run.unscored)
                + past.precision(run)
                + findings.doubt(run),
                figures.interval(run.recall_ci),
            )
            for run, measure in series.points
        ]
        print_table(
            out, ("Run", "When (UTC)", "Persona", "Model", "Recall", "95% interval"), rows, left=range(4)
        )
        if len(series.points) > 1:
            plot = [
                (run.run, charts.in_text(measure.value, measure.interval), past.changes(run))
                for run, measure in series.points
            ]
            say(out)
            print_table(out, ("Run", "Recall, 0 to 100%", "Changed"), plot, left=range(3))
        say(out, "\n" + past.reuse(use))
