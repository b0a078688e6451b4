"""A run's record with labels applied: its figures, what the labels show of the judge, and the notices."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.notices import Notice, Stage
from evalkit.persona.judge.controls import MeasuredControls
from evalkit.persona.judge.grading import result_warnings as grade_warnings
from evalkit.persona.judge.grading.figures import grade_figures
from evalkit.persona.judge.questions import Match
from evalkit.persona.judge.result_warnings import with_notices
from evalkit.persona.judge.scoring import TaskResult, summarise
from evalkit.persona.judge.whole.precision import FindingTally, figures_of
from evalkit.persona.judge.whole.verify import PlacedTruth
from evalkit.persona.labels.answers import Answers
from evalkit.persona.labels.correction import Correction
from evalkit.persona.labels.credibility import with_credibility
from evalkit.persona.labels.items import RunItems
from evalkit.persona.labels.judged import JudgedItems
from evalkit.persona.labels.label_file import Label
from evalkit.persona.labels.relabelling import Relabelled
from evalkit.persona.records.grades import GRADES, GradeFigures
from evalkit.persona.records.labels import CorrectedByLabels, JudgedPart, LabelFigures
from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.records.results import (
    NOT_CREDIBLE,
    OVERLAP_JUDGED,
    USEFUL_NOT_CREDIBLE,
    FindingFigures,
    RecallFigures,
    RunRecord,
    Summary,
)
from evalkit.persona.tasks import TASKS
from evalkit.stats.proportions import share
from evalkit.store.digests import digest
from evalkit.store.stored_settings import identified

_FIGURES = (
    *RecallFigures.model_fields,
    *FindingFigures.model_fields,
    *GradeFigures.model_fields,
    *("catchable", "catchable_recall", "uncatchable"),
)
# The notices that speak of figures which labels change.
_WRITTEN_AGAIN = {"unscored", "failed_calls", "no_recall", "no_interval", "blame_unconfirmed", "ungraded"}
_DROPPED = {*_WRITTEN_AGAIN, NOT_CREDIBLE, USEFUL_NOT_CREDIBLE, "tuned", "not_in_history", "labels_dropped"}
_PARTS: dict[JudgedPart, str] = {
    "triage": "which {truths} count",
    "matches": "the matches without a label",
    "grades": "the grades and repeats without a label",
    "controls": "the controls",
}


def with_labels(record: RunRecord, items: RunItems, labels: Mapping[str, Label], file: Path) -> RunRecord:
    """Return the record of a run, which has only its judge's verdicts, with the labels of `file` applied."""
    before, judged = record.summary, JudgedItems(items, record)
    answers = Answers(items, labels, judged.scores)
    if not answers.labels:
        raise EvalkitError(
            f"none of the {len(labels):,} labels in {file} is for this run: its reviews or its code are not "
            "those that were labelled. Name the run that they are for, or label this one: evalkit label RUN"
        )
    relabelled = Relabelled(items, judged, answers)
    summary = _summary(record, items, relabelled)
    correction = Correction(judged, answers, relabelled, summary)
    agreements = list(_agreements(items, judged, answers))
    figures = LabelFigures(
        used=len(answers.labels),
        unused=len(answers.unused),
        left=answers.left,
        agreement=share(sum(agreements), len(agreements)),
        compared=len(agreements),
        corrected=correction.figures(),
        rests_on_judge=tuple(_judged_parts(before, items, answers)),
        judged_run=record.id,
    )
    stored = identified(file.name, digest({id_: label.answer for id_, label in answers.labels.items()}))
    needless = {OVERLAP_JUDGED.code} if "matches" not in figures.rests_on_judge else set()
    summary = summary.replace(
        labels=figures,
        settings=(before.settings or {}) | {"labels": stored},
        notices=tuple(notice for notice in summary.notices if notice.code not in needless),
    ).adding(*correction.notices, *_notices(summary, before, figures, answers, relabelled))
    scores = tuple(relabelled.scores.values())
    return record.replace(
        summary=with_credibility(
            summary, before, scores, relabelled.revisions, figures.corrected or CorrectedByLabels()
        ),
        scores=scores,
        revisions=tuple(revision for revisions in relabelled.revisions.values() for revision in revisions),
    )


def _summary(record: RunRecord, items: RunItems, relabelled: Relabelled) -> Summary:
    """Return the run's summary with the figures of the new scores, and the notices that go with those."""
    before, result = record.summary, _result(record.summary, items, relabelled)
    new = summarise(TASKS[before.task], items.pulls, result, before.judge, None)
    summary = before.replace(
        **{name: getattr(new, name) for name in _FIGURES},
        per_pr=tuple(tally.replace(repo=tally.repo or record.repo) for tally in new.per_pr),
        notices=(),
    )
    if _lacks_verdicts(before) and not _lacks_verdicts(summary):  # labels stand in for the failed calls
        failed = sum(receipt.failed for receipt in record.receipts)
        summary = summary.replace(failed_calls=failed, first_error=before.first_error if failed else None)
    written = with_notices(summary, record.receipts, result, calibrated=False).notices
    if summary.is_graded:
        written += tuple(grade_warnings.notices(summary, summary.controls, is_checked=True))
    dropped = _DROPPED | ({"grader_failed"} if summary.is_graded else set())
    return summary.adding(
        *(notice for notice in written if notice.code in _WRITTEN_AGAIN),
        *(notice for notice in before.notices if notice.code not in dropped),
    )


def _result(before: Summary, items: RunItems, relabelled: Relabelled) -> TaskResult:
    scores = {comment.comment: score for comment, score in relabelled.scores.items()}
    placed = {item: score for item, score in scores.items() if isinstance(item, PlacedTruth)}
    tallies = {
        pull.stem: FindingTally.of(relabelled.revisions[pull.stem])
        for pull in items.pulls
        if pull.items and pull.stem in relabelled.revisions
    }
    grades = [finding.grade for finding in relabelled.findings.values()]
    # Where the judge graded nothing, a few labels would give a rate near zero that looks like a score.
    is_graded = before.is_graded or (grades and all(grade in GRADES for grade in grades))
    return TaskResult(
        scores=scores,
        measured=MeasuredControls(before.controls, {}, []),
        shape=before.reviews,
        reviewer_errors=(),
        judge_errors=(),
        notices=(),
        figures=figures_of(tallies, placed, before.max_findings) if before.max_findings else FindingFigures(),
        finding_outcomes={stem: tally.outcomes for stem, tally in tallies.items()},
        grade_figures=grade_figures(relabelled.revisions)
        if is_graded
        else GradeFigures(**{name: getattr(before, name) for name in GradeFigures.model_fields}),
    )


def _lacks_verdicts(summary: Summary) -> bool:
    is_ungraded = summary.is_graded and summary.grades and summary.grades.ungraded
    return bool(summary.unscored or summary.findings_unscored or is_ungraded)


def _agreements(items: RunItems, judged: JudgedItems, answers: Answers) -> Iterator[bool]:
    """Yield, for each match and grade that has both a label and a verdict, whether they are the same."""
    for id_, verdict in judged.pairs.items():
        if isinstance(verdict, Match) and (match := answers.match(id_)) is not None:
            yield match == verdict.match
    for item in items.findings:
        if item.id in answers.labels and (grade := judged.findings[item.candidate].grade) in GRADES:
            yield grade == answers.labels[item.id].grade


def _judged_parts(before: Summary, items: RunItems, answers: Answers) -> Iterator[JudgedPart]:
    if any(
        item.comment.truth.substantive is None and answers.counts(item) is None for item in items.comments
    ):
        yield "triage"
    if answers.lacks("match"):
        yield "matches"
    if answers.lacks("grade") and before.is_graded:
        yield "grades"
    if before.controls.level != "none":
        yield "controls"


def _notices(
    summary: Summary, before: Summary, figures: LabelFigures, answers: Answers, relabelled: Relabelled
) -> Iterator[Notice]:
    nouns = nouns_of(summary)
    if figures.unused:
        yield Stage.JUDGE.warning(
            "labels_unused",
            f"Labels that were not used, as they are for other reviews or other code: {figures.unused:,}. "
            f"The first is {answers.unused[0][:40]}.",
        )
    if relabelled.uncompared:
        yield Stage.JUDGE.warning(
            "labels_leave_pairs",
            "Pairs that count as no match, as the labels made them matter and the judge never compared "
            f"them: {relabelled.uncompared:,}. Label them too.",
        )
    parts = [_PARTS[part].format(truths=nouns.truth.many) for part in figures.rests_on_judge]
    rest = f"The judge still decides: {'; '.join(parts)}." if parts else "No figure rests on the judge."
    yield Stage.JUDGE.note("labelled", f"Labels replace the judge's verdicts. {rest}")
    if "grade" in answers.questions and not before.is_graded:
        if not summary.is_graded:
            yield Stage.JUDGE.note(
                "grades_incomplete",
                "The judge graded nothing, so until every finding has a label, the useful rate and the noise "
                "are only estimated.",
            )
        if not before.grades and not summary.quiet_prs and nouns.has_comments:
            yield Stage.JUDGE.note(
                "no_quiet_prs",
                "The noise is that on PRs with comments, since a run without grades reviews no others.",
            )
