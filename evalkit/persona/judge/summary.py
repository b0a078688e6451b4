"""From scores to recall."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from evalkit.persona.formats.results import (
    Corrected,
    DecoyReview,
    JudgeFacts,
    PullTally,
    ReviewedRevision,
    ReviewShape,
    Score,
    Summary,
    Tally,
)
from evalkit.persona.judge.admission import Admitted, Target
from evalkit.persona.judge.agents import gateway_facts, tree_facts
from evalkit.persona.judge.controls import Measured
from evalkit.persona.spec import ControlLevel
from evalkit.runs.usage import Usage
from evalkit.stats.proportions import bounded_share_interval, share


@dataclass(frozen=True)
class Terms:
    controls: ControlLevel
    free: bool  # the judge costs nothing
    review_chars: int


@dataclass(frozen=True)
class Found:
    """What judging a task gives."""

    scores: Mapping[Target, Score]
    measured: Measured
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
    pulls: Sequence[Admitted[Target]], found: Found, judge: JudgeFacts, corrected: Corrected | None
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
    ).model_copy(update=found.figures)


def _tally(scores: Sequence[Score]) -> Tally:
    return Tally(matched=sum(score.match is True for score in scores), substantive=len(scores))


def _pull_tally(items: Sequence[Target], found: Found) -> PullTally:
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
