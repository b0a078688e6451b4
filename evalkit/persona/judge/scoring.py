"""From the judge's verdicts to a score for each comment, and from those scores to recall."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evalkit.models.runner import Failure
from evalkit.models.usage import Usage
from evalkit.persona.judge.agents import gateway_facts, tree_facts
from evalkit.persona.judge.controls import MeasuredControls
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.verdicts import Match, Triage
from evalkit.persona.judge.verify import FilesToJudge, T, VerifiedPull
from evalkit.persona.records.leaks import QuotableText, own_phrases
from evalkit.persona.records.results import (
    Corrected,
    DecoyReview,
    JudgeFacts,
    PullTally,
    ReviewedRevision,
    ReviewShape,
    Score,
    Status,
    Summary,
    Tally,
)
from evalkit.persona.settings import ControlLevel
from evalkit.stats.proportions import bounded_share_interval, share
from evalkit.store.digests import text_digest


def substantive(triaged: dict[T, Triage | Failure]) -> list[T]:
    return [item for item, verdict in triaged.items() if isinstance(verdict, Triage) and verdict.substantive]


def triage(judge: Judge, items: Sequence[T]) -> dict[T, Triage | Failure]:
    """What a dataset says of a comment takes the place of the judge's word."""
    asked = [item for item in items if item.truth.substantive is None]
    said = dict(zip(asked, judge.triage([item.comment for item in asked]), strict=True))

    def settled(item: FilesToJudge, given: Triage | Failure | None) -> Triage | Failure:
        verdict = given or Triage(bool(item.truth.substantive), True, "The dataset says so.")
        if isinstance(verdict, Failure):
            return verdict
        return replace(verdict, **item.truth.model_dump(include={"catchable", "kind"}, exclude_none=True))

    return {item: settled(item, said.get(item)) for item in items}


def scored(
    item: FilesToJudge, triage: Triage | Failure, verdict: Match | Failure | None, review: str, *, asked: bool
) -> Score:
    """`asked` is whether it took the judge to give the verdict."""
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
    )


@dataclass(frozen=True)
class Terms:
    controls: ControlLevel
    free: bool  # the judge costs nothing
    review_chars: int


@dataclass(frozen=True)
class Found:
    """What judging a task gives."""

    scores: Mapping[FilesToJudge, Score]
    measured: MeasuredControls
    shape: ReviewShape
    reviewer_errors: Sequence[str]  # why each failed call failed
    judge_errors: Sequence[str]  # without those of the controls
    figures: Mapping[str, object] = field(default_factory=dict)  # the task's own, for the summary
    by_pull: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # and for each stem's tally
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    decoys: tuple[DecoyReview, ...] = ()
    revisions: Callable[[str], Iterable[ReviewedRevision]] | None = (
        None  # of a stem; all would fill the memory
    )


def summarise(
    pulls: Sequence[VerifiedPull[FilesToJudge]], found: Found, judge: JudgeFacts, corrected: Corrected | None
) -> Summary:
    """The figures. `caveats` adds what to make of them."""
    scores, measured = found.scores, found.measured
    counted = {item: score for item, score in scores.items() if score.substantive}
    outcomes = [score.match for score in counted.values()]
    matched, unscored = outcomes.count(True), outcomes.count(None)
    catchable = _tally([score for score in counted.values() if score.catchable])
    receipts = [pull.receipt for pull in pulls if pull.receipt]
    verified = len(receipts) == len(pulls)
    errors = [
        *(f"reviewer: {reason}" for reason in found.reviewer_errors),
        *(f"judge: {reason}" for reason in (*found.judge_errors, *measured.failures)),
    ]
    return Summary(
        matched=matched,
        substantive=len(outcomes),
        unscored=unscored,
        recall=share(matched, len(outcomes)),
        recall_upper=share(matched + unscored, len(outcomes)),
        recall_ci=bounded_share_interval(outcomes, [item.stem for item in counted]),
        credible=None if measured.uncleared is None else not measured.uncleared,
        isolation=receipts[0].isolation if verified else "unverified",
        tree=tree_facts(pulls),
        gateway=gateway_facts(pulls),
        catchable=catchable,
        catchable_recall=share(catchable.matched, catchable.substantive),
        uncatchable=_tally([score for score in counted.values() if not score.catchable]),
        per_pr=tuple(_pull_tally(pull.items, found) for pull in pulls),
        controls=measured.controls,
        corrected=corrected,
        comments=len(scores),
        failed_calls=len(errors),
        first_error=errors[0] if errors else None,
        reviews=found.shape,
        model=receipts[0].model if verified else None,
        model_usage=Usage.total(receipt.usage for receipt in receipts),
        judge=judge,
        warnings=(),
        notes=(),
    ).replace(**found.figures)


def _tally(scores: Sequence[Score]) -> Tally:
    return Tally(matched=sum(score.match is True for score in scores), substantive=len(scores))


def _pull_tally(items: Sequence[FilesToJudge], found: Found) -> PullTally:
    scores = [found.scores[item] for item in items]
    outcomes = [score.match for score in scores if score.substantive]
    return PullTally(
        repo=scores[0].repo,
        pr=scores[0].pr,
        matched=outcomes.count(True),
        substantive=len(outcomes),
        unscored=outcomes.count(None),
        comments=len(scores),
        **found.by_pull.get(items[0].stem, {}),
    )
