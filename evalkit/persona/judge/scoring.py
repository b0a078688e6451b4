"""Triage each comment, and put its verdicts into a score."""

from collections.abc import Sequence
from dataclasses import replace

from evalkit.models.runner import Failure
from evalkit.persona.formats.leaks import own_phrases
from evalkit.persona.formats.quoting import Wording
from evalkit.persona.formats.results import Score, Status
from evalkit.persona.judge.admission import T, Target
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.verdicts import Match, Triage
from evalkit.store.digests import text_digest


def substantive(triaged: dict[T, Triage | Failure]) -> list[T]:
    return [item for item, verdict in triaged.items() if isinstance(verdict, Triage) and verdict.substantive]


def triage(judge: Judge, items: Sequence[T]) -> dict[T, Triage | Failure]:
    """What a dataset says of a comment takes the place of the judge's word."""
    asked = [item for item in items if item.truth.substantive is None]
    said = dict(zip(asked, judge.triage([item.comment for item in asked]), strict=True))

    def settled(item: Target, given: Triage | Failure | None) -> Triage | Failure:
        verdict = given or Triage(bool(item.truth.substantive), True, "The dataset says so.")
        if isinstance(verdict, Failure):
            return verdict
        return replace(verdict, **item.truth.model_dump(include={"catchable", "kind"}, exclude_none=True))

    return {item: settled(item, said.get(item)) for item in items}


def scored(
    item: Target, triage: Triage | Failure, verdict: Match | Failure | None, review: str, *, asked: bool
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
        verbatim=bool(Wording(review).found(own_phrases(item.truth))),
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
