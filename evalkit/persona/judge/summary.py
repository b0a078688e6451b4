"""From scores to recall."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from evalkit.persona.formats.results import (
    Corrected,
    DecoyReview,
    JudgeFacts,
    PullTally,
    ReviewShape,
    Score,
    Summary,
    Tally,
)
from evalkit.persona.judge.controls import Measured
from evalkit.persona.judge.evidence import Evidence, Item
from evalkit.runs.usage import Usage
from evalkit.stats.proportions import bounded_share_interval, share


def summarise(
    pulls: Sequence[Evidence],
    scores: Mapping[Item, Score],
    measured: Measured,
    judge: JudgeFacts,
    corrected: Corrected | None,
    review_chars: int,
) -> Summary:
    """The figures. `caveats` adds what to make of them."""
    counted = {item: score for item, score in scores.items() if score.substantive}
    outcomes = [score.match for score in counted.values()]
    matched, unscored = outcomes.count(True), outcomes.count(None)
    catchable = _tally([score for score in counted.values() if score.catchable])
    receipts = [pull.receipt for pull in pulls if pull.receipt]
    verified = len(receipts) == len(pulls)
    errors = failures(pulls, scores, measured)
    return Summary(
        matched=matched,
        substantive=len(outcomes),
        unscored=unscored,
        recall=share(matched, len(outcomes)),
        recall_upper=share(matched + unscored, len(outcomes)),
        recall_ci=bounded_share_interval(outcomes, [item.stem for item in counted]),
        credible=None if measured.uncleared is None else not measured.uncleared,
        isolation=receipts[0].isolation if verified else "unverified",
        catchable=catchable,
        catchable_recall=share(catchable.matched, catchable.substantive),
        uncatchable=_tally([score for score in counted.values() if not score.catchable]),
        per_pr=tuple(_pull_tally([scores[item] for item in pull.items]) for pull in pulls),
        controls=measured.controls,
        corrected=corrected,
        comments=len(scores),
        failed_calls=len(errors),
        first_error=errors[0] if errors else None,
        reviews=_shape(scores, review_chars),
        model=receipts[0].model if verified else None,
        model_usage=Usage.total(receipt.usage for receipt in receipts),
        judge=judge,
        warnings=(),
        notes=(),
    )


def failures(pulls: Sequence[Evidence], scores: Mapping[Item, Score], measured: Measured) -> list[str]:
    """Why each failed call failed."""
    reviews = [review for item in scores for review in (item.review, item.no_persona) if review]
    reviews += [decoy for pull in pulls for decoy in pull.decoys]
    of_judge = [
        score.reason
        for item, score in scores.items()
        if not score.triaged or not (score.parsed or item.review.failed)
    ]
    return [
        *(f"reviewer: {review.error or 'no review'}" for review in reviews if review.failed),
        *(f"judge: {reason}" for reason in of_judge + measured.failures),
    ]


def decoy_reviews(pulls: Sequence[Evidence]) -> tuple[DecoyReview, ...]:
    return tuple(
        DecoyReview(
            **decoy.model_dump(include={"id", "path", "diff_hunk", "span"}),
            repo=pull.items[0].truth.repo,
            pr=pull.pr,
            review=decoy.error or decoy.review,
            status="failed" if decoy.failed else "no comment" if decoy.clean else "false alarm",
        )
        for pull in pulls
        for decoy in pull.decoys
    )


def _tally(scores: Sequence[Score]) -> Tally:
    return Tally(matched=sum(score.match is True for score in scores), substantive=len(scores))


def _pull_tally(scores: Sequence[Score]) -> PullTally:
    outcomes = [score.match for score in scores if score.substantive]
    return PullTally(
        repo=scores[0].repo,
        pr=scores[0].pr,
        matched=outcomes.count(True),
        substantive=len(outcomes),
        unscored=outcomes.count(None),
        comments=len(scores),
    )


def _shape(scores: Mapping[Item, Score], review_chars: int) -> ReviewShape:
    answered = [item.review for item in scores if not item.review.failed]
    lengths = [len(review.review) for review in answered if not review.clean]
    return ReviewShape(
        mean_characters=fmean(lengths) if lengths else None,
        clean_share=share(len(answered) - len(lengths), len(answered)),
        judged_characters=review_chars,
        over_length=sum(length > review_chars for length in lengths),
        cut_off=sum(review.cut_off for review in answered),
        context_trimmed=sum(review.context == "trimmed" for review in answered),
        hunk_trimmed=sum(review.hunk_trimmed for review in answered),
        hunk_only=sum(review.context == "none" for review in answered),
        verbatim=sum(score.verbatim for score in scores.values()),
    )
