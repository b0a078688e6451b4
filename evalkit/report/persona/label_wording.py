"""Labels in words: what there is to label, and what applied labels show."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.records.results import Summary
from evalkit.report.render import figures
from evalkit.report.render.terminal import command, say
from evalkit.terminal import console

if TYPE_CHECKING:  # it brings the judge's code
    from evalkit.persona.labels.texts import ItemsToLabel

_KINDS = {"match": "to match", "grade": "to grade", "triage": "that ask only whether a comment or bug counts"}


def print_items(listed: "ItemsToLabel", run: str) -> None:
    """Print where the page is, what it asks, and what to do with the answers."""
    out, counts = console(), Counter[str](item.question for item in (*listed.items, *listed.triage))
    kinds = ", ".join(f"{counts[question]:,} {text}" for question, text in _KINDS.items() if counts[question])
    say(out, f"Wrote {listed.page}, with {figures.counted(counts.total(), 'item')}: {kinds}.", "bold")
    say(out, "Their order is random, so you can stop at any point. About 50 are a good start.")
    say(out, f"Next: open the page, save your labels, and run: {applying_command(run)}")


def applying_command(run: object) -> str:
    return command("judge", str(run), "--labels", "labels.jsonl")


def sentences(summary: Summary) -> Iterator[str]:
    """Yield what a run's labels show: their number, the judge's agreement, and the corrected figures."""
    if not (labels := summary.labels):
        return
    left = f"with {figures.counted(labels.left, 'item')} left" if labels.left else "and no item is left"
    agreement = (
        f" The judge agreed with {figures.percent(labels.agreement)} of the {labels.compared:,} that it had "
        "a verdict on."
    )
    yield f"Labels: {labels.used:,} applied, {left}.{agreement * bool(labels.compared)}"
    if not (corrected := labels.corrected):
        return
    nouns = nouns_of(summary)
    # A figure that is wholly labelled is the run's own, and is not said twice.
    if corrected.recall is not None and corrected.recall_ci != summary.recall_ci:
        yield (
            f"Corrected recall {figures.percent(corrected.recall)}"
            f"{_within(corrected.recall_ci and figures.interval(corrected.recall_ci))}, from a random "
            f"sample of {nouns.truth.counted(corrected.comments)}."
        )
    if corrected.useful_rate is not None and corrected.useful_rate_ci != summary.useful_rate_ci:
        noise, limits = corrected.noise_per_pr, corrected.noise_per_pr_ci
        spread = _within(limits and f"{limits[0]:.1f}–{limits[1]:.1f}")
        yield (
            f"Corrected useful rate {figures.percent(corrected.useful_rate)}"
            f"{_within(corrected.useful_rate_ci and figures.interval(corrected.useful_rate_ci))}"
            + ("" if noise is None else f" and noise {noise:.1f} for each {nouns.pull.one}{spread}")
            + f", from a random sample of {figures.counted(corrected.findings, 'finding')}."
        )


def _within(interval: str | None) -> str:
    return f" (95% interval {interval})" if interval else ""
