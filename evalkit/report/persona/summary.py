"""A persona eval's result, for a terminal."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from evalkit.persona.formats.jobs import Reviewed
from evalkit.persona.formats.results import PullTally, RunRecord, Summary
from evalkit.persona.formats.targets import repos_named
from evalkit.persona.spec import Task
from evalkit.report.persona import findings
from evalkit.report.render import figures
from evalkit.report.render.isolation_labels import PROMISES
from evalkit.report.render.sentences import print_caveats, say
from evalkit.report.render.settings import estimated, price, spending, tokens
from evalkit.report.render.tables import print_table
from evalkit.runs.receipt import receipt_of
from evalkit.runs.usage import Usage
from evalkit.terminal import console

if TYPE_CHECKING:
    from evalkit.persona.estimate import Estimate

_ROWS = 50


def print_run(record: RunRecord, report: Path) -> None:
    out = console()
    persona = f"persona {record.persona.name}" if record.persona else "no persona"
    if (model := record.summary.model) and record.summary.is_posted:
        persona = f"{model.name} (not isolated)"
    say(out, f"{findings.whose(record.reviewer)} on {record.repo}, {persona}\n", "bold")
    print_summary(record.summary, out)
    say(out, f"\nRun {record.id}. Report: {report}")


def print_summary(summary: Summary, out: Console | None = None) -> None:
    out = out or console()
    warnings = summary.warnings
    if summary.credible is False:
        say(out, f"{warnings[0]}\n", "bold red")
        warnings = warnings[1:]
    whole = summary.task == "pr"
    repo = repos_named(pull.repo or "" for pull in summary.per_pr)
    tallies: list[tuple[object, PullTally | Summary]] = [
        (findings.pull_name(pull, repo) or figures.NO_FIGURE, pull) for pull in summary.per_pr[:_ROWS]
    ]
    rows = [
        (
            name,
            one.comments,
            one.substantive,
            one.matched,
            one.unscored,
            _recall(one),
            *(_precision(one) if whole else ()),
        )
        for name, one in (*tallies, ("All", summary))
    ]
    headings = "PR", "Comments", "Substantive", "Matched", "Unscored", "Recall", "Findings", "Precision"
    print_table(out, headings[: len(rows[0])], rows)
    if len(summary.per_pr) > _ROWS:
        say(
            out,
            f"These are the first {_ROWS} of {len(summary.per_pr):,} PRs. The report and --json have all.",
        )
    say(out)
    if summary.unscored < summary.substantive:
        say(out, f"Recall {_recall(summary)}{findings.doubt(summary)}. {findings.certainty(summary)}", "bold")
    say(out, f"{findings.headline(summary)} {findings.credibility(summary)}".strip() + "\n")
    if summary.findings:
        spread = f" 95% interval {figures.interval(summary.precision_ci)}." if summary.precision_ci else ""
        say(out, f"Precision {findings.precision_text(summary)}.{spread}", "bold")
    if whole:
        say(out, f"{findings.precision_headline(summary)}\n")
    print_table(out, ("", ""), _details(summary), left=(0, 1))
    print_caveats(out, warnings, summary.notes)


def _recall(tally: Summary | PullTally) -> str:
    return figures.recall(tally.matched, tally.substantive, tally.unscored)


def _precision(tally: Summary | PullTally) -> tuple[object, str]:
    count = findings.findings_of(tally)
    return figures.NO_FIGURE if count is None else count, findings.precision_text(tally)


def _details(summary: Summary) -> Iterator[tuple[str, str]]:
    controls, shape, judge = summary.controls, summary.reviews, summary.judge
    if summary.f1 is not None:
        spread = f" (95% interval {figures.interval(summary.f1_ci)})" if summary.f1_ci else ""
        yield "F1", figures.percent(summary.f1) + spread
    if summary.findings:
        yield "Findings", findings.volume(summary)
    if summary.unscored < summary.substantive:
        least = "at least " if summary.unscored else ""
        caught, beyond = summary.catchable, summary.uncatchable
        if caught.substantive:
            share = figures.percent(summary.catchable_recall)
            yield (
                "Catchable",
                f"{least}{share}: {caught.matched} of the {caught.substantive} that a diff is enough for",
            )
        if beyond.substantive:
            yield (
                "Uncatchable",
                f"{least}{beyond.matched} of the {beyond.substantive} that take more than the diff",
            )
    if fixed := summary.corrected:
        spread = f" (95% interval {figures.interval(fixed.recall_ci)})" if fixed.recall_ci else ""
        yield "Corrected", f"{figures.percent(fixed.recall)}{spread}, allowing for the judge's errors"
    if controls.false_alarm_rate is not None:
        decoys = figures.counted(controls.decoys, "uncommented hunk")
        yield "False alarms", f"{figures.percent(controls.false_alarm_rate)} of {decoys} drew a comment"
    if controls.selectivity is not None:
        yield "Selectivity", findings.selectivity(summary)
    if controls.floor_recall is not None:
        yield "Floor", f"{figures.percent(controls.floor_recall)} {findings.floor(controls)}"
    if controls.chance_recall is not None:
        pairs = figures.counted(controls.chance_pairs, "pair")
        yield (
            "Chance recall",
            f"{figures.percent(controls.chance_recall)} against unrelated reviews ({pairs})",
        )
    if controls.no_persona_recall is not None:
        yield "No persona", f"{figures.percent(controls.no_persona_recall)}. {findings.lift(summary)}"
    if shape.clean_share is not None and summary.task == "hunk":
        length = (
            f"; those that raise something average {shape.mean_characters:,.0f} characters"
            if shape.mean_characters
            else ""
        )
        yield (
            "Reviews",
            f"{figures.percent(shape.clean_share) if shape.clean_share else 'none'} are (clean){length}",
        )
    if summary.replies_left_out:
        yield "Left out", f"the reviewer's replies in threads: {summary.replies_left_out}"
    if summary.model:
        yield "Reviewer", summary.model.name + ("" if summary.gateway else _tokens(summary.model_usage))
    yield from findings.extras(summary)
    check = f", {judge.check.right} of {judge.check.pairs} known pairs right" if judge.check else ""
    yield "Judge", judge.name + check + _tokens(judge.usage)
    if chosen := findings.chosen_settings(summary):
        yield "Settings", chosen
    if summary.calls:
        yield "Calls", spending(summary.calls, summary.cost)
    backend = f" ({summary.model.sandbox})" if summary.model and summary.model.sandbox else ""
    yield "Isolation", f"{summary.isolation}{backend}. {' '.join(PROMISES[summary.isolation])}"


def _tokens(usage: Usage) -> str:
    return f" ({tokens(usage)})" if usage.tokens_in else ""


def print_reviewed(reviewed: Reviewed, reviews: Path, task: Task) -> None:
    out = console()
    controls = reviewed.calls - reviewed.hunks
    extra = f" and {figures.counted(controls, 'control')}" if controls else ""
    backend = f" ({reviewed.sandbox})" if reviewed.sandbox not in (None, reviewed.isolation) else ""
    count = figures.counted(reviewed.hunks, "diff" if task == "pr" else "hunk")
    say(out, f"Reviewed {count}{extra}; {reviewed.failed} failed.")
    say(out, f"Isolation: {reviewed.isolation}{backend}. {' '.join(PROMISES[reviewed.isolation])}")
    say(out, f"Calls:     {spending(reviewed.spent.calls, reviewed.cost)}")
    say(out, f"Reviews:   {reviews}\nReceipt:   {receipt_of(reviews)}")


def print_estimate(estimate: "Estimate") -> None:
    out = console()
    counts = (estimate.prs, "PR"), (estimate.comments, "comment"), (estimate.decoys, "decoy")
    say(
        out,
        f"Dry run: {', '.join(figures.counted(*count) for count in counts)}. No model was called.\n",
        "bold",
    )
    rows = [
        (name, f"{cost.calls:,}", f"{cost.tokens_in:,}", f"{cost.tokens_out:,}", price(cost.cost))
        for name, cost in (("Review", estimate.review), ("Judge", estimate.judge))
    ]
    print_table(out, ("Zone", "Calls, at most", "Tokens in, about", "Tokens out, about", "Cost, about"), rows)
    say(
        out,
        f"\nWhat remains costs {estimated(estimate.cost)}. Clean reviews, matches and comments that are not "
        "substantive make it less; thinking and retries, more.",
    )
