"""Admit one PR's reviews for judging, or refuse them. Nothing is scored until every PR is admitted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.models.output import is_blank, is_error_message
from evalkit.models.thinking import without_thinking
from evalkit.persona.formats.blind import Blind, blind_digests, read_blind, require_distinct
from evalkit.persona.formats.jobs import JudgeFiles
from evalkit.persona.formats.layout import PersonaFolder, blind_files, review_files, stem_of
from evalkit.persona.formats.leaks import check_blind, check_persona
from evalkit.persona.formats.lines import REVIEWER_ERROR, BlindHunk, BlindRevision, Review, Truth
from evalkit.persona.formats.receipt import ReviewReceipt
from evalkit.persona.formats.silence import says_nothing
from evalkit.persona.judge.protocol import Remark
from evalkit.persona.judge.shared_words import also_in
from evalkit.runs.receipt import read_receipt, receipt_of
from evalkit.store.digests import file_digest
from evalkit.store.records import read_jsonl


@dataclass(frozen=True, eq=False)
class Item:
    stem: str
    pr: int | None
    truth: Truth
    path: str | None
    comment: Remark
    review: Review
    no_persona: Review | None


@dataclass(frozen=True)
class Evidence:
    files: JudgeFiles
    pr: int | None
    items: list[Item]
    decoys: list[Review]
    receipt: ReviewReceipt | None  # files of the old scripts have none

    @property
    def sources(self) -> list[Path]:
        reviews = self.files.reviews
        recorded = [reviews.parent / self.receipt.blind_path] if self.receipt else []
        blind = [path for at in (*recorded, _beside(self.files.truth)) for path in blind_files(at).values()]
        return [self.files.truth, receipt_of(reviews), *review_files(reviews).values(), *blind]


def admit(files: JudgeFiles, clean: Sequence[str] = ()) -> Evidence:
    stem = stem_of(files.truth)
    receipt, frozen = _frozen_reviews(files.reviews)
    reviews = {role: [_as_meant(review, clean) for review in lines] for role, lines in frozen.items()}
    truths = read_jsonl(files.truth, Truth)
    if not truths:
        raise EvalkitError(f"{files.truth} has no comments. Write it with: evalkit prep")
    require_distinct(files.truth, (truth.id for truth in truths))
    require_distinct(files.reviews, (review.id for review in reviews["reviews"]))
    by_id, no_persona = ({one.id: one for one in reviews.get(role, ())} for role in ("reviews", "no_persona"))
    if odd := by_id.keys() ^ {truth.id for truth in truths}:
        raise IntegrityError(
            f"{files.reviews} and {files.truth} differ in their ids (id {min(odd)} is in only one). "
            "Give the judge the reviews and the truth of one PR."
        )
    pr = truths[0].pr or _number_in(stem) or (_number_in(receipt.stem) if receipt else None)
    blind = _shown(files, receipt, reviews["reviews"])
    hunks = {hunk.id: hunk for hunk in blind.hunks} if blind else {}
    if blind:
        check_blind(stem, blind, truths)
    if receipt:
        _require_same_pull(files, receipt, hunks, truths)
        if receipt.persona:
            check_persona(stem, pr, receipt.persona, truths)
    elif _named_for_another_pull(stem_of(files.reviews), stem):
        raise _other_code(files, stem_of(files.reviews))
    items, in_context = [], words_in_context(truths, blind.revisions if blind else ())
    for truth in sorted(truths, key=lambda truth: truth.id):
        code = truth if truth.diff_hunk is not None else hunks.get(truth.id, truth)
        comment = Remark(
            code.diff_hunk or "",
            truth.body,
            code.span,
            code.path or "",
            in_context.get(truth.id, frozenset()),
        )
        items.append(Item(stem, pr, truth, code.path, comment, by_id[truth.id], no_persona.get(truth.id)))
    return Evidence(files, pr, items, reviews.get("decoys", []), receipt)


def words_in_context(
    truths: Sequence[Truth], revisions: Sequence[BlindRevision]
) -> dict[int, frozenset[str]]:
    found: dict[int, frozenset[str]] = {}
    for revision in revisions:
        text = revision.text.lower()
        found |= {truth.id: also_in(truth.body, text) for truth in truths if truth.id in revision.ids}
    return found


def _as_meant(review: Review, clean: Sequence[str]) -> Review:
    """A script or an earlier release may have frozen thinking, or an error message, as the review."""
    text = without_thinking(review.review)
    if not review.failed and (is_blank(text) or is_error_message(text)):
        return review.model_copy(
            update={"review": REVIEWER_ERROR, "error": f"it printed no review: {text[:200]!r}"}
        )
    declared = review.declared_clean or (bool(clean) and says_nothing(text, clean))
    return review.model_copy(update={"review": text, "declared_clean": declared})


def _number_in(stem: str) -> int | None:
    return int(found[1]) if (found := re.fullmatch(r".+-([0-9]{1,10})", stem)) else None


def _beside(truth: Path) -> Path:
    """Where the layout puts the hunks of this truth."""
    return PersonaFolder(truth.absolute().parent.parent).hunks(stem_of(truth))


def _frozen_reviews(path: Path) -> tuple[ReviewReceipt | None, dict[str, list[Review]]]:
    if not receipt_of(path).exists() or not path.exists():
        reviews = read_jsonl(path, Review)
        if any(review.version is not None for review in reviews):
            raise IntegrityError(
                f"{path} has no receipt ({receipt_of(path).name}), so nothing shows how it was made. "
                "Put the receipt back, or run the review again."
            )
        return None, {"reviews": reviews}
    receipt = read_receipt(receipt_of(path), ReviewReceipt)
    files = {role: file for role, file in review_files(path).items() if role in receipt.reviews_sha256}
    for role, file in files.items():
        if not file.exists() or file_digest(file) != receipt.reviews_sha256[role]:
            raise IntegrityError(
                f"{file} is not as its receipt recorded it: it was edited, replaced or removed. "
                "Run the review again; finished calls are kept."
            )
    return receipt, {role: read_jsonl(file, Review, IntegrityError, own=True) for role, file in files.items()}


def _shown(files: JudgeFiles, receipt: ReviewReceipt | None, reviews: list[Review]) -> Blind | None:
    """What the model was shown. For files of the old scripts: the hunks beside the truth, if any."""
    beside_truth = _beside(files.truth)
    if receipt is None:
        return read_blind(beside_truth) if beside_truth.exists() else None
    recorded = files.reviews.parent.resolve() / receipt.blind_path
    for hunks in (recorded, beside_truth):
        if hunks.is_file() and blind_digests(hunks) == receipt.blind_sha256:
            return read_blind(hunks)
    if recorded.is_file() or "context" in receipt.blind_sha256:
        raise IntegrityError(
            f"the blind files that {files.reviews} was made from ({receipt.blind_path} and those beside it) "
            "have changed or gone, so leaks cannot be ruled out. Put them back, or run the review again."
        )
    copies = [BlindHunk(id=one.id, path=one.path or "", diff_hunk=one.diff_hunk or "") for one in reviews]
    return Blind(copies, [], [])


def _require_same_pull(
    files: JudgeFiles, receipt: ReviewReceipt, hunks: dict[int, BlindHunk], truths: list[Truth]
) -> None:
    """Ids count from 0 in every PR, so equal ids prove little."""
    stem = stem_of(files.truth)
    if all(truth.diff_hunk is not None for truth in truths):
        same = all(hunks[truth.id].diff_hunk == truth.diff_hunk for truth in truths)
        # A user may have scrubbed the blind hunks further by hand.
        same = same or (receipt.stem == stem and all(hunks[truth.id].path == truth.path for truth in truths))
    else:
        same = receipt.stem == stem or None in (_number_in(receipt.stem), _number_in(stem))
    if not same:
        raise _other_code(files, receipt.stem)


def _named_for_another_pull(reviews: str, truth: str) -> bool:
    """Without a receipt, the names are all there is to go by: api-8 against api-7."""
    numbers = _number_in(reviews), _number_in(truth)
    same_repo = reviews.rpartition("-")[0].lower() == truth.rpartition("-")[0].lower()
    return same_repo and None not in numbers and numbers[0] != numbers[1]


def _other_code(files: JudgeFiles, stem: str) -> IntegrityError:
    return IntegrityError(
        f"{files.reviews} holds reviews of other code ({stem}) than {files.truth} has. "
        "Give the judge the reviews and the truth of one PR."
    )
