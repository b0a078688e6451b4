"""Turn the judge's verdicts into a score for each comment, and those scores into a run's figures."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evalkit.models.runner import Failure
from evalkit.models.usage import Usage
from evalkit.notices import Notice
from evalkit.persona.judge.agents import gateway_facts, tree_facts
from evalkit.persona.judge.controls import MeasuredControls
from evalkit.persona.judge.protocol import Judge, Question
from evalkit.persona.judge.questions import Match, Triage, ask_triage
from evalkit.persona.judge.verify import CommentUnderTest, T, VerifiedPull
from evalkit.persona.records.grades import GradeFigures
from evalkit.persona.records.leaks import QuotableText, own_phrases
from evalkit.persona.records.results import (
    ByOrigin,
    Corrected,
    DecoyReview,
    FindingFigures,
    JudgeFacts,
    OriginRecall,
    PullTally,
    ReviewedRevision,
    ReviewShape,
    Score,
    ScoredBug,
    Status,
    Summary,
    Tally,
)
from evalkit.persona.tasks import Task
from evalkit.stats.proportions import bounded_share_interval, share
from evalkit.store.digests import text_digest


def substantive(triaged: dict[T, Triage | Failure]) -> list[T]:
    """Return the comments that triage found substantive."""
    return [item for item, verdict in triaged.items() if isinstance(verdict, Triage) and verdict.substantive]


def triage(judge: Judge, items: Sequence[T]) -> dict[T, Triage | Failure]:
    """Return each comment's triage. A dataset's own labels take the place of the judge's verdict."""
    asked = [item for item in items if item.truth.substantive is None]
    verdicts = ask_triage(judge, [item.comment for item in asked])
    by_comment = dict(zip(asked, verdicts, strict=True))

    def settled(item: CommentUnderTest, given: Triage | Failure | None) -> Triage | Failure:
        verdict = given or Triage(bool(item.truth.substantive), True, "The dataset says so.")
        if isinstance(verdict, Failure):
            return verdict
        return replace(verdict, **item.truth.model_dump(include={"catchable", "kind"}, exclude_none=True))

    return {item: settled(item, by_comment.get(item)) for item in items}


def score_of(
    item: CommentUnderTest,
    triage: Triage | Failure,
    verdict: Match | Failure | None,
    review: str,
    *,
    asked: bool,
) -> Score:
    """Return a comment's score, from its triage and the verdict on its review.

    `verdict` is None for a comment that does not count. `asked` is false where no judge was needed, as for a
    clean review.
    """
    catchable = not isinstance(triage, Triage) or triage.catchable
    status: Status
    if isinstance(triage, Failure):
        status, reason = "unscored", f"triage failed: {triage.reason}"
    elif verdict is None:
        status, reason = "not substantive", ""
    elif isinstance(verdict, Failure):
        status, reason = "unscored", verdict.reason
    else:
        status, reason = (
            "matched" if verdict.match else "missed" if catchable else "uncatchable",
            verdict.reason,
        )
    return Score(
        id=item.truth.id,
        substantive=status != "not substantive",
        match=None if status == "unscored" else status == "matched",
        parsed=status != "unscored",
        status=status,
        catchable=catchable,
        kind=triage.kind if isinstance(triage, Triage) and triage.substantive else None,
        triaged=isinstance(triage, Triage),
        judged=isinstance(verdict, Match) and asked,
        reason=reason,
        votes=verdict.votes if isinstance(verdict, Match) else None,
        triage_reason=triage.reason,
        verbatim=bool(QuotableText(review).found(own_phrases(item.truth))),
        repo=item.truth.repo,
        pr=item.pr,
        reviewer=item.truth.reviewer,
        path=item.path,
        diff_hunk=item.comment.code,
        span=item.comment.span,
        comment_sha256=item.truth.original_body and text_digest(item.truth.original_body),
        body=item.truth.body,
        review=review,
        url=item.truth.url,
        place=item.truth.place,
        bug=item.truth.bug and ScoredBug(**item.truth.bug.model_dump(exclude={"change"})),
    )


@dataclass(frozen=True)
class TaskResult:
    """The scores, controls and notices that come of judging one task's reviews."""

    scores: Mapping[CommentUnderTest, Score]
    measured: MeasuredControls
    shape: ReviewShape
    reviewer_errors: Sequence[str]  # why each failed call failed
    judge_errors: Sequence[str]  # without those of the controls
    notices: tuple[Notice, ...]
    decoys: tuple[DecoyReview, ...] = ()
    # The rest is for a task with findings.
    figures: FindingFigures = field(default_factory=FindingFigures)
    grade_figures: GradeFigures = field(default_factory=GradeFigures)
    more_questions: Sequence[Question[Any, Any]] = ()  # those that its recall rests on, and no other task's
    # Whether each finding matched, by its PR's stem. None is unscored.
    finding_outcomes: Mapping[str, Sequence[bool | None]] = field(default_factory=dict)
    # Return the judged findings of the PR with this stem. Those of all PRs at once might fill the memory.
    revisions: Callable[[str], Iterable[ReviewedRevision]] | None = None


def summarise(
    task: Task,
    pulls: Sequence[VerifiedPull[CommentUnderTest]],
    result: TaskResult,
    judge: JudgeFacts,
    corrected: Corrected | None,
) -> Summary:
    """Return the run's figures. `result_warnings` then says what to make of them."""
    scores, measured = result.scores, result.measured
    counted = {item: score for item, score in scores.items() if score.substantive}
    outcomes = [score.match for score in counted.values()]
    matched, unscored = outcomes.count(True), outcomes.count(None)
    catchable = _tally([score for score in counted.values() if score.catchable])
    receipts = [pull.receipt for pull in pulls if pull.receipt]
    verified = len(receipts) == len(pulls)
    errors = [
        *(f"reviewer: {reason}" for reason in result.reviewer_errors),
        *(f"judge: {reason}" for reason in (*result.judge_errors, *measured.failures)),
    ]
    return Summary(
        task=task.name,
        matched=matched,
        substantive=len(outcomes),
        unscored=unscored,
        recall=share(matched, len(outcomes)),
        recall_upper=share(matched + unscored, len(outcomes)),
        recall_ci=bounded_share_interval(outcomes, [item.stem for item in counted]),
        credible=None if measured.uncleared is None else not measured.uncleared,
        by_origin=ByOrigin(**{origin: _recall_of(origin, counted) for origin in ByOrigin.model_fields}),
        isolation=receipts[0].isolation if verified else "unverified",
        tree=tree_facts(pulls),
        gateway=gateway_facts(pulls),
        catchable=catchable,
        catchable_recall=share(catchable.matched, catchable.substantive),
        uncatchable=_tally([score for score in counted.values() if not score.catchable]),
        per_pr=tuple(_pull_tally(pull, result) for pull in pulls if pull.items),
        controls=measured.controls,
        corrected=corrected,
        comments=len(scores),
        failed_calls=len(errors),
        first_error=errors[0] if errors else None,
        reviews=result.shape,
        model=receipts[0].model if verified else None,
        model_usage=Usage.total(receipt.usage for receipt in receipts),
        judge=judge,
        **dict(result.figures),
        **dict(result.grade_figures),
    )


def _recall_of(origin: str, counted: Mapping[CommentUnderTest, Score]) -> OriginRecall:
    outcomes = {item: score.match for item, score in counted.items() if score.origin == origin}
    matched = sum(outcome is True for outcome in outcomes.values())
    return OriginRecall(
        matched=matched,
        substantive=len(outcomes),
        recall=share(matched, len(outcomes)),
        recall_ci=bounded_share_interval([*outcomes.values()], [item.stem for item in outcomes]),
    )


def _tally(scores: Sequence[Score]) -> Tally:
    return Tally(matched=sum(score.match is True for score in scores), substantive=len(scores))


def _pull_tally(pull: VerifiedPull[CommentUnderTest], result: TaskResult) -> PullTally:
    scores = [result.scores[item] for item in pull.items]
    outcomes = [score.match for score in scores if score.substantive]
    findings = result.finding_outcomes.get(pull.stem)
    return PullTally(
        repo=pull.repo,
        pr=pull.pr,
        matched=outcomes.count(True),
        substantive=len(outcomes),
        unscored=outcomes.count(None),
        comments=len(scores),
        findings=None if findings is None else len(findings),
        findings_matched=None if findings is None else findings.count(True),
        findings_unscored=None if findings is None else findings.count(None),
    )
