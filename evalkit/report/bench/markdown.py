"""A bench run as Markdown. A trait shows only its highest and lowest model, so that it fits a comment."""

from collections.abc import Mapping

from evalkit.bench.ratings.indices import IndexScore, Rating
from evalkit.bench.run.results import BenchRun
from evalkit.bench.settings import BenchSettings
from evalkit.report.bench import view as bench_view
from evalkit.report.bench.headline import headline, support
from evalkit.report.render import figures
from evalkit.report.render.markdown import code, document, prose, table, warnings
from evalkit.report.render.settings import PROMISES, chosen_flags
from evalkit.report.sharing import without_commands


def bench_markdown(run: BenchRun) -> str:
    """Return a bench run's summary as Markdown that fits a comment on GitHub."""
    run = without_commands(run)
    labels = dict.fromkeys(model.identity.isolation for model in run.models.values())
    return document(
        f"## Personality bench: {bench_view.title(run)}",
        " ".join(map(prose, [headline(run.conclusion, run.ratings), *support(run.conclusion, run.ratings)])),
        bench_view.BASELINES if run.example else "",
        warnings(run.warnings),
        f"Scheduled comparisons: {run.comparisons:,}. Failed answers: {run.failed_answers:,}. "
        f"Failed verdicts: {run.failed_verdicts:,}. Anchor: {code(run.anchor)}.",
        f"Settings: {code(chosen, 1000)}."
        if (chosen := chosen_flags(run.settings, BenchSettings, ["sandbox"]))
        else "",
        *(f"**Isolation: {label}.** {' '.join(PROMISES[label])}" for label in labels),
        _indices(run),
        _traits(run),
        _controlled(run),
        _shifts(run),
        _judges(run),
    )


def _figure(value: float, found: Rating | IndexScore) -> str:
    return f"**{bench_view.whole(value)}** ({bench_view.span(found)})"


def _indices(run: BenchRun) -> str:
    indices = run.ratings.drawn_out().indices
    if not indices:
        return ""
    rows = [
        [code(model)]
        + [
            _figure(scores[model].score, scores[model]) if model in scores else "not rated"
            for scores in indices.values()
        ]
        for model in run.models
    ]
    listing = table(["Model", *map(code, indices)], rows, "l" + "r" * len(indices))
    return f"### Indices\n\nPercentile rank among these models, from 1 to 100.\n\n{listing}"


def _traits(run: BenchRun) -> str:
    if not run.ratings.traits:
        return f"**Nothing was rated.** {bench_view.why_unrated(run)}"
    return f"### Traits\n\nElo. {bench_view.scale(run)}\n\n{_highest_and_lowest(run, run.ratings.traits)}"


def _controlled(run: BenchRun) -> str:
    if not (run.style and run.style.traits):
        return ""
    return f"### With length and Markdown held equal\n\n{_highest_and_lowest(run, run.style.traits)}"


def _highest_and_lowest(run: BenchRun, traits: Mapping[str, Mapping[str, Rating]]) -> str:
    """Return a table of the highest and the lowest model on each trait."""
    rows = []
    for trait in run.traits:
        ranking = [
            f"{code(model)} {'(the anchor)' if model == run.anchor else _figure(rating.elo, rating)}"
            for model, rating in traits.get(trait, {}).items()
        ] or ["not rated"]
        ranking = ["not drawn out"] if trait in run.ratings.not_drawn_out else ranking
        rows.append((code(trait), ranking[0], ranking[-1]))
    return table(("Trait", "Most", "Least"), rows, "lll")


def _shifts(run: BenchRun) -> str:
    rows = [
        (
            code(entry),
            code(found.baseline),
            code(trait),
            figures.signed(shift.difference),
            bench_view.span(shift),
        )
        for entry, found in run.shifts.items()
        for trait, shift in found.traits.items()
        if shift.clear
    ]
    if not rows:
        return "No persona shifts a trait clearly." if run.shifts else ""
    head = ("With a persona", "Without", "Trait", "Elo", "95% interval")
    return f"### What the personas clearly shift\n\n{table(head, rows, 'lllrr')}"


def _judges(run: BenchRun) -> str:
    rows = [
        (
            code(name),
            f"{judge.verdicts:,}",
            *map(figures.percent, (judge.first, judge.longer, judge.tie, judge.agreement)),
        )
        for name, judge in run.diagnostics.items()
    ]
    head = ("Judge", "Verdicts", "Picks the first", "Picks the longer", "Ties", "Agrees with the others")
    return f"### Judges\n\n{table(head, rows, 'lrrrrr')}" if rows else ""
