"""Results as Markdown, for a pull-request comment or a job summary. What matters most comes first."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from evalkit.persona.compare.comparison import Change, Comparison
from evalkit.persona.compare.history import History
from evalkit.persona.records.nouns import BY_ORIGIN, HasOrigins, Nouns, capital, nouns_of
from evalkit.persona.records.restoring import with_real_names
from evalkit.persona.records.results import RunRecord, Score, Summary
from evalkit.persona.tasks import TASKS
from evalkit.report.persona import (
    bug_wording,
    differences,
    grade_differences,
    grade_wording,
    history_wording,
    label_wording,
    outcomes,
    places,
    run_names,
    run_verdict,
    run_wording,
)
from evalkit.report.persona.differences import names_of
from evalkit.report.render import figures
from evalkit.report.render.markdown import code, document, notes, prose, table, warnings
from evalkit.report.render.settings import PROMISES, spending
from evalkit.report.sharing import without_commands

_ROWS = 20  # the most in a table that grows with the run
_NAME = 240  # characters; what tells two names apart may stand at their end

T = TypeVar("T", Score, Change)


def run_markdown(record: RunRecord) -> str:
    record = with_real_names(without_commands(record))
    summary, nouns = record.summary, nouns_of(record.summary)
    title = "Persona eval" if nouns.has_comments else "Shipped bugs"
    recall = figures.recall(summary.matched, summary.substantive, summary.unscored)
    has_findings = TASKS[summary.task].has_findings
    precision = (
        f", precision {run_wording.precision_text(summary)}"
        if summary.findings and nouns.has_comments
        else ""
    )
    on_findings = (
        run_wording.precision_headline(summary),
        f"Findings: {run_wording.volume(summary)}." if summary.findings else "",
    )
    missed = [score for score in record.scores if score.status == "missed"]
    commented = run_wording.commented_pulls(summary)
    pulls = [
        (
            _pull(pull, record.repo),
            f"{pull.matched} of {pull.substantive}",
            pull.unscored,
            figures.recall(pull.matched, pull.substantive, pull.unscored),
            *(
                (run_wording.findings_of(pull) or figures.NO_FIGURE, run_wording.precision_text(pull))
                if has_findings
                else ()
            ),
        )
        for pull in commented[:_ROWS]
    ]
    by_pull = table(
        ("PR", "Matched", "Unscored", "Recall", *(("Findings", "Precision") if has_findings else ())),
        pulls,
        "lrrrrr" if has_findings else "lrrr",
    )
    on_recall = (
        f"recall {recall}{precision}{run_wording.doubt(summary)}" if summary.substantive else "no recall"
    )
    measures = [] if run_wording.is_all_quiet(summary) else run_wording.measures(record)
    measures += grade_wording.measures(summary) if summary.is_graded else []
    persona = f" as {code(record.persona.name)}" if record.persona else ""
    return document(
        f"## {title}: {on_recall}{grade_wording.in_brief(summary)}",
        f"{code(run_names.reviewer_name(summary), _NAME)}{persona}, "
        f"scored on {run_wording.truth_of(record, code)}.",
        prose(run_verdict.verdict(summary)) if summary.grades else "",
        " ".join(
            (run_wording.headline(summary), run_wording.certainty(summary), run_wording.lift(summary))
        ).strip(),
        run_wording.credibility(summary),
        *(on_findings if nouns.has_comments else ()),
        *grade_wording.lead(summary),
        warnings(summary.warnings),
        table(
            ("Measure", "Figure", "95% interval", "What it is"),
            [(row.name, row.text, figures.interval(row.interval), row.about) for row in measures],
            "lrrl",
        )
        if measures
        else "",
        bug_wording.TWINS if summary.controls.twins else "",
        *(() if nouns.has_comments else on_findings),
        f"Selectivity is {chosen}." if (chosen := run_wording.selectivity(summary)) else "",
        f"Model {code(summary.model.full_name) if summary.model else 'unknown'}, "
        f"judge {code(summary.judge.name)}, run {code(record.id)}.",
        *(f"{name}: {prose(text)}." for name, text in run_wording.extras(summary)),
        f"Settings: {code(chosen, 1000)}." if (chosen := run_wording.chosen_settings(summary)) else "",
        f"Calls: {prose(spending(summary.calls, summary.cost))}." if summary.calls else "",
        f"**Isolation: {summary.isolation}.** {' '.join(PROMISES[summary.isolation])}",
        notes([*label_wording.sentences(summary), *summary.notes]),
        *_grades(summary),
        *_breakdowns(record.scores),
        _kinds(bug_wording.comments_of(record.scores)),
        f"### By PR\n\n{by_pull}" if pulls else "",
        _more(len(commented), "more PR"),
        *_listings("Missed", record.repo, summary, missed, lambda score: score.review, "Review"),
        *_findings(record),
    )


def comparison_markdown(comparison: Comparison) -> str:
    comparison = without_commands(comparison)
    before, after = (code(name, _NAME) for name in names_of(comparison))
    sides = [
        (
            code(measure.name, _NAME),
            code(side.persona) if side.persona else "none",
            code(side.model),
            code(side.isolation),
            measure.text + run_wording.doubt(side),
            figures.interval(measure.interval),
        )
        for side, measure in differences.sides(comparison)
    ]
    precisions = [
        (code(measure.name, _NAME), measure.about, measure.text, figures.interval(measure.interval))
        for measure in differences.precisions(comparison)
    ]
    apart = [
        (row.name, code(name, _NAME), row.text, figures.interval(row.interval), row.about)
        for name, row in differences.bug_measures(comparison)
    ]
    precision, has_comments = differences.precision_difference(comparison), nouns_of(comparison).has_comments
    changes = [[code(text) for text in row] for row in differences.changes(comparison)]
    return document(
        f"## {differences.verdict(comparison, partial(code, limit=_NAME))}",
        differences.difference(comparison) if differences.has_recall(comparison) else "",
        *differences.origin_differences(comparison),
        precision if has_comments else "",
        grade_differences.useful_difference(comparison),
        grade_differences.noise_difference(comparison),
        warnings(differences.named_warnings(comparison)),
        table(("Run", "Persona", "Model", "Isolation", "Recall", "95% interval"), sides, "llllrr"),
        table(("Measure", "Run", "Figure", "95% interval", "What it is"), apart, "llrrl") if apart else "",
        "" if has_comments else precision,
        table(("Run", "Matched", "Precision", "95% interval"), precisions, "llrr") if precisions else "",
        _graded_runs(list(differences.named(comparison)), nouns_of(comparison))
        if comparison.useful_rate
        else "",
        f"Scored on {differences.truth_of(comparison, code)} in {code(comparison.repo)}. "
        f"The runs are {code(comparison.a.run)} and {code(comparison.b.run)}.",
        table(("Changed", before, after), changes, "lll") if changes else "No setting differs.",
        notes(comparison.notes),
        *(
            listing
            for title, moved in (("Lost", comparison.lost), ("Gained", comparison.gained))
            for listing in _listings(
                f"{title} by {after}",
                comparison.repo,
                comparison,
                moved,
                lambda change: change.review_b,
                "Its review",
            )
        ),
    )


def history_markdown(history: History) -> str:
    blocks = [] if history.runs else ["No runs yet. Make one: `evalkit persona-eval --example`"]
    for series in history_wording.series(without_commands(history)):
        use = series.use
        rows = [
            (
                code(run.run),
                code(run.created[:10]),
                f"{code(run.persona)} {code((run.persona_sha256 or '')[:8])}" if run.persona else "none",
                code(run.model),
                code(run.isolation),
                measure.text + history_wording.other_figures(run) + run_wording.doubt(run),
                figures.interval(measure.interval),
                code(history_wording.changes(run)),
            )
            for run, measure in series.points[-_ROWS:]
        ]
        blocks += [
            f"### {_subject(use.reviewer, use.repo, series)}",
            f"{nouns_of(series).pull.counted(len(use.prs))}, judged by {code(series.judge)}{series.task}. "
            f"{history_wording.reuse(series)}",
            table(
                ("Run", "Date", "Persona", "Model", "Isolation", "Recall", "95% interval", "Changed"),
                rows,
                "lllllrrl",
            ),
            _graded_runs([(run.run, run) for run in series.graded[-_ROWS:]], nouns_of(series)),
            _more(len(series.points), "earlier run"),
        ]
    return document("## Recall over persona versions", *blocks)


def _subject(reviewer: str, repo: str, result: HasOrigins) -> str:
    """Return the words that say whose comments, or that the shipped bugs, of a repository were the truth."""
    nouns = nouns_of(result)
    if not nouns.has_comments:
        return f"Shipped bugs in {code(repo)}"
    return f"{code(reviewer)}{' and shipped bugs in' if nouns.has_bugs else ' on'} {code(repo)}"


def _grades(summary: Summary) -> Iterator[str]:
    if summary.grades is None:
        return
    rows = [
        (row.grade, f"{row.number:,}", figures.percent(row.share), grade_wording.MEANINGS[row.grade])
        for row in grade_wording.counts(summary)
    ]
    yield "### Grades"
    if rows and summary.is_graded:
        yield table(("Grade", "Findings", "Share", "What it means"), rows, "lrrl")
        yield f"{grade_wording.USEFUL} {grade_wording.NOISE}"
    yield "\n".join(f"- {name}: {text}." for name, text in grade_wording.details(summary))


def _findings(record: RunRecord) -> Iterator[str]:
    """Yield a table of the findings that were graded `bug`, and one of those that were graded `wrong`."""
    for grade in ("bug", "wrong"):
        found = [
            (revision, finding)
            for revision in record.revisions
            for finding in revision.findings
            if finding.grade == grade and not finding.repeat
        ]
        rows = [
            (
                _pull(revision, record.repo),
                code(places.line_name(finding.path, finding.lines), _NAME),
                code(finding.body, 240),
                code(finding.grade_reason, 240),
            )
            for revision, finding in found[:_ROWS]
        ]
        if rows:
            pull = capital(nouns_of(record.summary).pull.one)
            yield f"### Findings graded {grade}, without repeats ({len(found):,})"
            yield table((pull, "File and line", "Finding", "Judge’s reason"), rows, "llll")
            yield _more(len(found), "more finding")


def _graded_runs(runs: Sequence[tuple[str, grade_wording.GradedRun]], nouns: Nouns) -> str:
    rows = [(code(name, _NAME), *grade_wording.cells(run)) for name, run in runs]
    return table(("Run", *grade_wording.headings(nouns)), rows, "lrrrrrl") if rows else ""


def _breakdowns(scores: Sequence[Score]) -> Iterator[str]:
    for breakdown in bug_wording.breakdowns(scores):
        rows = [(row.name, row.about, row.text, figures.interval(row.interval)) for row in breakdown.measures]
        yield f"### Recall by {breakdown.title.lower()}"
        yield table((breakdown.title, "Bugs found", "Recall", "95% interval"), rows, "lrrr")
    yield bug_wording.unconfirmed(scores)


def _kinds(scores: Sequence[Score]) -> str:
    rows = [(kind.measure.name, kind.measure.about, kind.measure.text) for kind in outcomes.by_kind(scores)]
    return f"### Misses by kind\n\n{table(('Kind', 'Comments', 'Recall'), rows, 'lrr')}" if rows else ""


def _pull(item: run_wording.InPull, repo: str) -> str:
    name = run_wording.pull_name(item, repo)
    return name if name.isdecimal() and isinstance(item.pr, int) else code(name)


def _listings(
    title: str, repo: str, result: HasOrigins, items: Sequence[T], review_of: Callable[[T], str], whose: str
) -> Iterator[str]:
    """Yield a table of the bugs among the items, and one of the comments."""
    for origin, nouns in BY_ORIGIN.items():
        own = [item for item in items if item.origin == origin]
        rows = [
            (
                _pull(item, repo),
                code(places.place_name(item), _NAME),
                code(item.body, 240),
                code(review_of(item), 240),
            )
            for item in own[:_ROWS]
        ]
        if rows:
            count = nouns.truth.counted(len(own)) if nouns_of(result).has_bugs else f"{len(own):,}"
            yield f"### {title} ({count})"
            yield table((capital(nouns.pull.one), "File and line", capital(nouns.text), whose), rows, "llll")
            yield _more(len(own), f"more {nouns.truth.one}")


def _more(total: int, noun: str) -> str:
    return f"The HTML report has {figures.counted(total - _ROWS, noun)}." if total > _ROWS else ""
