"""Results as Markdown, for a pull-request comment or a job summary. What matters most comes first."""

from collections.abc import Sequence
from functools import partial

from evalkit.persona.compare.comparison import Change, Comparison
from evalkit.persona.compare.history import History
from evalkit.persona.records.restoring import with_real_names
from evalkit.persona.records.results import PullTally, RunRecord, Score
from evalkit.persona.tasks import TASKS
from evalkit.report.persona import differences, history_wording, outcomes, places, run_wording
from evalkit.report.persona.differences import names_of
from evalkit.report.render import figures
from evalkit.report.render.markdown import code, document, notes, prose, table, warnings
from evalkit.report.render.settings import PROMISES, spending
from evalkit.report.sharing import without_commands

_ROWS = 20  # the most in a table that grows with the run
_NAME = 240  # characters; what tells two names apart may stand at their end


def run_markdown(record: RunRecord) -> str:
    record = with_real_names(without_commands(record))
    summary = record.summary
    recall = figures.recall(summary.matched, summary.substantive, summary.unscored)
    has_findings = TASKS[summary.task].has_findings
    precision = f", precision {run_wording.precision_text(summary)}" if summary.findings else ""
    missed = [score for score in record.scores if score.status == "missed"]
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
        for pull in summary.per_pr[:_ROWS]
    ]
    return document(
        f"## Persona eval: recall {recall}{precision}{run_wording.doubt(summary)}"
        if summary.substantive
        else "## Persona eval: no recall",
        " ".join(
            (run_wording.headline(summary), run_wording.certainty(summary), run_wording.lift(summary))
        ).strip(),
        run_wording.credibility(summary),
        run_wording.precision_headline(summary),
        f"Findings: {run_wording.volume(summary)}." if summary.findings else "",
        warnings(summary.warnings),
        table(
            ("Measure", "Figure", "95% interval", "What it is"),
            [
                (measure.name, measure.text, figures.interval(measure.interval), measure.about)
                for measure in run_wording.measures(record)
            ],
            "lrrl",
        ),
        f"Selectivity is {chosen}." if (chosen := run_wording.selectivity(summary)) else "",
        f"Reviewer {code(record.reviewer)} on {code(record.repo)}, "
        f"persona {code(record.persona.name) if record.persona else 'none'}, "
        f"model {code(summary.model.full_name) if summary.model else 'unknown'}, "
        f"judge {code(summary.judge.name)}, run {code(record.id)}.",
        *(f"{name}: {prose(text)}." for name, text in run_wording.extras(summary)),
        f"Settings: {code(chosen, 1000)}." if (chosen := run_wording.chosen_settings(summary)) else "",
        f"Calls: {prose(spending(summary.calls, summary.cost))}." if summary.calls else "",
        f"**Isolation: {summary.isolation}.** {' '.join(PROMISES[summary.isolation])}",
        notes(summary.notes),
        _kinds(record.scores),
        "### By PR",
        table(
            ("PR", "Matched", "Unscored", "Recall", *(("Findings", "Precision") if has_findings else ())),
            pulls,
            "lrrrrr" if has_findings else "lrrr",
        ),
        _more(len(summary.per_pr), "more PR"),
        _comments("Missed", record.repo, missed, [score.review for score in missed[:_ROWS]], "Review"),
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
    changes = [[code(text) for text in row] for row in differences.changes(comparison)]
    return document(
        f"## {differences.verdict(comparison, partial(code, limit=_NAME))}",
        differences.difference(comparison),
        differences.precision_difference(comparison),
        warnings(differences.named_warnings(comparison)),
        table(("Run", "Persona", "Model", "Isolation", "Recall", "95% interval"), sides, "llllrr"),
        table(("Run", "Matched", "Precision", "95% interval"), precisions, "llrr") if precisions else "",
        f"Reviewer {code(comparison.reviewer)} on {code(comparison.repo)}. "
        f"The runs are {code(comparison.a.run)} and {code(comparison.b.run)}.",
        table(("Changed", before, after), changes, "lll") if changes else "No setting differs.",
        notes(comparison.notes),
        *(
            _comments(
                f"{title} by {after}",
                comparison.repo,
                comments,
                [change.review_b for change in comments],
                "Its review",
            )
            for title, comments in (("Lost", comparison.lost), ("Gained", comparison.gained))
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
                measure.text + history_wording.precision(run) + run_wording.doubt(run),
                figures.interval(measure.interval),
                code(history_wording.changes(run)),
            )
            for run, measure in series.points[-_ROWS:]
        ]
        blocks += [
            f"### {code(use.reviewer)} on {code(use.repo)}",
            f"{figures.counted(len(use.prs), 'PR')}, judged by {code(series.judge)}{series.task}. "
            f"{history_wording.reuse(use)}",
            table(
                ("Run", "Date", "Persona", "Model", "Isolation", "Recall", "95% interval", "Changed"),
                rows,
                "lllllrrl",
            ),
            _more(len(series.points), "earlier run"),
        ]
    return document("## Recall over persona versions", *blocks)


def _kinds(scores: Sequence[Score]) -> str:
    rows = [(kind.measure.name, kind.measure.about, kind.measure.text) for kind in outcomes.by_kind(scores)]
    return f"### Misses by kind\n\n{table(('Kind', 'Comments', 'Recall'), rows, 'lrr')}" if rows else ""


def _pull(item: Score | PullTally | Change, repo: str) -> str:
    name = run_wording.pull_name(item, repo)
    return name if name.isdecimal() else code(name)


def _comments(
    title: str, repo: str, comments: Sequence[Score | Change], reviews: Sequence[str], whose: str
) -> str:
    if not comments:
        return ""
    rows = [
        (
            _pull(comment, repo),
            code(places.place_name(comment), _NAME),
            code(comment.body, 240),
            code(review, 240),
        )
        for comment, review in zip(comments[:_ROWS], reviews, strict=False)
    ]
    listing = table(("PR", "File and line", "Real comment", whose), rows, "llll")
    return f"### {title} ({len(comments):,})\n\n{listing}\n\n{_more(len(comments), 'more comment')}".strip()


def _more(total: int, noun: str) -> str:
    return f"The HTML report has {figures.counted(total - _ROWS, noun)}." if total > _ROWS else ""
