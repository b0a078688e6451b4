"""Verify one PR's reviews of hunks, or refuse to judge them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalkit.errors import IntegrityError
from evalkit.models.envelopes import without_envelope
from evalkit.models.model import CallFailed
from evalkit.models.output import is_blank, is_error_message, without_thinking
from evalkit.persona.judge.overlap import words_also_in
from evalkit.persona.judge.questions import JudgeInput
from evalkit.persona.judge.transplant import CodeWords
from evalkit.persona.judge.verify import (
    CommentUnderTest,
    VerifiedPull,
    blind_beside_truth,
    frozen_reviews,
    other_code_error,
    pr_number_in,
    read_truths,
    unchanged_blind,
)
from evalkit.persona.records.blind import Blind, read_blind, require_distinct
from evalkit.persona.records.jobs import JudgeFiles
from evalkit.persona.records.layout import stem_of
from evalkit.persona.records.leaks import check_blind, check_persona
from evalkit.persona.records.lines import REVIEWER_ERROR, BlindHunk, BlindRevision, Review, Truth
from evalkit.persona.records.receipt import ReviewReceipt
from evalkit.persona.records.silence import says_nothing
from evalkit.persona.tasks import HUNKS
from evalkit.store.receipt import receipt_of
from evalkit.store.records import Record, Version1, read_jsonl


@dataclass(frozen=True, eq=False)
class ReviewedComment(CommentUnderTest):
    """A real comment with the review of its hunk, and the one made without the persona, if any."""

    review: Review
    no_persona: Review | None
    from_context: frozenset[str] = frozenset()  # the words of the review that the rest of the PR has


@dataclass(frozen=True, eq=False)
class VerifiedHunks(VerifiedPull[ReviewedComment]):
    """One PR's verified reviews of its commented hunks and its decoys."""

    decoys: list[Review]


def verify_hunks(
    files: JudgeFiles, receipt: ReviewReceipt | None, clean: Sequence[str] = ()
) -> VerifiedHunks:
    """Read one PR's reviews and truth. Raise an IntegrityError if they are mismatched, edited or leak.

    `clean` lists more answers that mean no comment.
    """
    stem = stem_of(files.truth)
    frozen = frozen_reviews(files.reviews, receipt, Review) if receipt else _without_receipt(files.reviews)
    reviews = {role: [_normalised(review, clean) for review in lines] for role, lines in frozen.items()}
    truths = read_truths(files, HUNKS)
    require_distinct(files.reviews, (review.id for review in reviews["reviews"]))
    by_id, no_persona = (
        {review.id: review for review in reviews.get(role, ())} for role in ("reviews", "no_persona")
    )
    if unpaired := by_id.keys() ^ {truth.id for truth in truths}:
        raise IntegrityError(
            f"{files.reviews} and {files.truth} differ in their ids (id {min(unpaired)} is in only one). "
            "Give the judge the reviews and the truth of one PR."
        )
    pr = truths[0].pr or pr_number_in(stem) or (pr_number_in(receipt.stem) if receipt else None)
    blind = _shown(files, receipt, reviews["reviews"])
    hunks = {hunk.id: hunk for hunk in blind.hunks} if blind else {}
    if blind:
        check_blind(stem, blind, truths)
    if receipt:
        _require_same_pull(files, receipt, hunks, truths)
        if receipt.persona:
            check_persona(stem, pr, receipt.persona, truths)
    elif _named_for_another_pull(stem_of(files.reviews), stem):
        raise other_code_error(files, stem_of(files.reviews))
    items, in_context = [], words_in_context(truths, blind.revisions if blind else ())
    from_context = words_from_context(by_id, blind.revisions if blind else ())
    for truth in sorted(truths, key=lambda truth: truth.id):
        code = truth if truth.diff_hunk is not None else hunks.get(truth.id, truth)
        comment = JudgeInput(
            code.diff_hunk or "",
            truth.body,
            code.span,
            code.path or "",
            in_context.get(truth.id, frozenset()),
            bug=truth.bug,
        )
        review, copied = by_id[truth.id], from_context.get(truth.id, frozenset())
        items.append(
            ReviewedComment(stem, pr, truth, code.path, comment, review, no_persona.get(truth.id), copied)
        )
    return VerifiedHunks(files, pr, items, receipt, reviews.get("decoys", []))


def words_in_context(
    truths: Sequence[Truth], revisions: Sequence[BlindRevision]
) -> dict[int, frozenset[str]]:
    """Return, by each comment's id, those of its words that the reviewer could copy from the PR."""
    found: dict[int, frozenset[str]] = {}
    for revision in revisions:
        text = revision.text.lower()
        found |= {truth.id: words_also_in(truth.body, text) for truth in truths if truth.id in revision.ids}
    return found


def words_from_context(
    reviews: Mapping[int, Review], revisions: Sequence[BlindRevision]
) -> dict[int, frozenset[str]]:
    """Return, by each review's id, those of its words that the PR's diff has."""
    found: dict[int, frozenset[str]] = {}
    for revision in revisions:
        code = CodeWords(revision.text)
        found |= {id_: code.used_in(reviews[id_].review) for id_ in revision.ids if id_ in reviews}
    return found


def _normalised(review: Review, clean: Sequence[str]) -> Review:
    """Return a review without the model's thinking, and marked as failed or clean where it is so.

    A script or an earlier release may have frozen thinking, an agent's JSON or an error as the review.
    """
    try:
        text = without_thinking(without_envelope(review.review))
    except CallFailed as cause:
        return review.replace(review=REVIEWER_ERROR, error=str(cause))
    if not review.failed and (is_blank(text) or is_error_message(text)):
        return review.replace(review=REVIEWER_ERROR, error=f"it printed no review: {text[:200]!r}")
    declared = review.declared_clean or (bool(clean) and says_nothing(text, clean))
    return review.replace(review=text, declared_clean=declared)


def _without_receipt(path: Path) -> dict[str, list[Review]]:
    if any(line.version is not None for line in read_jsonl(path, _Versioned)):
        raise IntegrityError(
            f"{path} has no receipt ({receipt_of(path).name}), so nothing shows how it was made. "
            "Put the receipt back, or run the review again."
        )
    return {"reviews": read_jsonl(path, Review)}


class _Versioned(Record):
    version: Version1 | None = None


def _shown(files: JudgeFiles, receipt: ReviewReceipt | None, reviews: list[Review]) -> Blind | None:
    """Return what the model was shown. For the old scripts' files, that is any hunks beside the truth."""
    if receipt is None:
        return read_blind(beside) if (beside := blind_beside_truth(files, HUNKS)).exists() else None
    if hunks := unchanged_blind(files, receipt, HUNKS):
        return read_blind(hunks)
    copies = [
        BlindHunk(id=review.id, path=review.path or "", diff_hunk=review.diff_hunk or "")
        for review in reviews
    ]
    return Blind(copies, [], [])


def _require_same_pull(
    files: JudgeFiles, receipt: ReviewReceipt, hunks: dict[int, BlindHunk], truths: list[Truth]
) -> None:
    """Refuse reviews of other code than the truth's. Ids count from 0 in every PR, so they prove little."""
    stem = stem_of(files.truth)
    if all(truth.diff_hunk is not None for truth in truths):
        same = all(hunks[truth.id].diff_hunk == truth.diff_hunk for truth in truths)
        # A user may have scrubbed the blind hunks further by hand.
        same = same or (receipt.stem == stem and all(hunks[truth.id].path == truth.path for truth in truths))
    else:
        same = receipt.stem == stem or None in (pr_number_in(receipt.stem), pr_number_in(stem))
    if not same:
        raise other_code_error(files, receipt.stem)


def _named_for_another_pull(reviews: str, truth: str) -> bool:
    """Return whether two stems name different PRs of one repository, as api-8 and api-7 do.

    Without a receipt, the names are the only evidence.
    """
    numbers = pr_number_in(reviews), pr_number_in(truth)
    same_repo = reviews.rpartition("-")[0].lower() == truth.rpartition("-")[0].lower()
    return same_repo and None not in numbers and numbers[0] != numbers[1]
