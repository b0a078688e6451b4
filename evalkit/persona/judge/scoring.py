"""Triage each comment, then match the substantive ones with their reviews."""

from collections.abc import Sequence
from dataclasses import replace

from evalkit.models.runner import Failure
from evalkit.persona.formats.leaks import own_phrases
from evalkit.persona.formats.lines import Review
from evalkit.persona.formats.quoting import Wording
from evalkit.persona.formats.results import Score, Status
from evalkit.persona.judge.evidence import Item
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.verdicts import Match, Triage
from evalkit.store.digests import text_digest


def match_reviews(judge: Judge, pairs: Sequence[tuple[Item, Review]], label: str) -> list[Match | Failure]:
    """A failed review has no verdict, and a clean one needs no judge."""
    asked = [(item.comment, review.review) for item, review in pairs if _needs_judge(review)]
    verdicts = iter(judge.match(asked, label))
    return [next(verdicts) if _needs_judge(review) else _settled(review) for _, review in pairs]


def _needs_judge(review: Review) -> bool:
    return not (review.failed or review.clean)


def _settled(review: Review) -> Match | Failure:
    if review.failed:
        return Failure(f"the review failed: {review.error or 'no text'}")
    return Match(False, "The review raised nothing.")


def score(judge: Judge, items: Sequence[Item]) -> dict[Item, Score]:
    triage = _triage(judge, items)
    wanted = [
        item for item, sorted_as in triage.items() if isinstance(sorted_as, Triage) and sorted_as.substantive
    ]
    verdicts = match_reviews(judge, [(item, item.review) for item in wanted], "Matching")
    matches = dict(zip(wanted, verdicts, strict=True))
    return {item: _score(item, triage[item], matches.get(item)) for item in items}


def _triage(judge: Judge, items: Sequence[Item]) -> dict[Item, Triage | Failure]:
    """What a dataset says of a comment takes the place of the judge's word."""
    asked = [item for item in items if item.truth.substantive is None]
    said = dict(zip(asked, judge.triage([item.comment for item in asked]), strict=True))

    def settled(item: Item) -> Triage | Failure:
        verdict = said.get(item) or Triage(bool(item.truth.substantive), True, "The dataset says so.")
        if isinstance(verdict, Failure) or item.truth.catchable is None:
            return verdict
        return replace(verdict, catchable=item.truth.catchable)

    return {item: settled(item) for item in items}


def _score(item: Item, triage: Triage | Failure, verdict: Match | Failure | None) -> Score:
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
        triaged=isinstance(triage, Triage),
        judged=isinstance(verdict, Match) and _needs_judge(item.review),
        reason=reason,
        triage_reason=triage.reason,
        verbatim=bool(Wording(item.review.review).found(own_phrases(item.truth))),
        repo=item.truth.repo,
        pr=item.pr,
        reviewer=item.truth.reviewer,
        path=item.path,
        diff_hunk=item.comment.code,
        span=item.comment.span,
        comment_sha256=item.truth.original_body and text_digest(item.truth.original_body),
        body=item.truth.body,
        review=item.review.review,
        url=item.truth.url,
    )
