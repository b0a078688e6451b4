"""Checks of a PR's frozen reviews that every task shares. Nothing is scored until every PR is verified."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.persona.judge.questions import JudgeInput
from evalkit.persona.records.blind import blind_digests, require_distinct
from evalkit.persona.records.jobs import JudgeFiles
from evalkit.persona.records.layout import PersonaFolder, blind_files, review_files, review_outputs, stem_of
from evalkit.persona.records.lines import Truth
from evalkit.persona.records.receipt import ReviewReceipt
from evalkit.persona.records.targets import PullNumber
from evalkit.persona.tasks import TASKS, Task
from evalkit.persona.upgrade import read_receipt
from evalkit.store.digests import file_digest
from evalkit.store.receipt import receipt_of
from evalkit.store.records import R, read_jsonl


@dataclass(frozen=True, eq=False)
class CommentUnderTest:
    """A real comment that the reviewer should have raised, with its PR and what the judge sees of it."""

    stem: str
    pr: PullNumber | None
    truth: Truth
    path: str | None
    comment: JudgeInput


T = TypeVar("T", bound=CommentUnderTest, covariant=True)


@dataclass(frozen=True, eq=False)
class VerifiedPull(Generic[T]):
    """One PR whose reviews are as their receipt says, and leak nothing."""

    files: JudgeFiles
    pr: PullNumber | None
    items: Sequence[T]
    receipt: ReviewReceipt | None  # files of the old scripts have none

    @property
    def stem(self) -> str:
        return stem_of(self.files.truth)

    @property
    def repo(self) -> str | None:
        return next((item.truth.repo for item in self.items), None)

    @property
    def sources(self) -> list[Path]:
        """The files that judging this PR reads, which no output may overwrite."""
        reviews = self.files.reviews
        recorded = [reviews.parent / self.receipt.blind_path] if self.receipt else []
        beside = (blind_beside_truth(self.files, task) for task in TASKS.values())
        blind = [path for at in (*recorded, *beside) for path in blind_files(at).values()]
        return [self.files.truth, *review_outputs(reviews), *blind]


def receipt_for(files: JudgeFiles) -> ReviewReceipt | None:
    """Read the receipt of a PR's reviews. Return None if either of the two is missing."""
    path = receipt_of(files.reviews)
    return read_receipt(path) if path.exists() and files.reviews.exists() else None


def frozen_reviews(path: Path, receipt: ReviewReceipt, kind: type[R]) -> dict[str, list[R]]:
    """Read a PR's reviews by their role, after checking each file against the receipt."""
    files = {role: file for role, file in review_files(path).items() if role in receipt.reviews_sha256}
    for role, file in files.items():
        require_frozen(file, receipt.reviews_sha256[role])
    return {role: read_jsonl(file, kind, IntegrityError, own=True) for role, file in files.items()}


def require_frozen(file: Path, sha256: str) -> None:
    """Raise an IntegrityError unless the file has the digest that its receipt recorded."""
    if not file.exists() or file_digest(file) != sha256:
        raise IntegrityError(
            f"{file} is not as its receipt recorded it: it was edited, replaced or removed. "
            "Run the review again; finished calls are kept."
        )


def read_truths(files: JudgeFiles, task: Task) -> list[Truth]:
    """Read a PR's real comments, and refuse them if they were prepared for another task."""
    truths = read_jsonl(files.truth, Truth)
    if not (truths or task.has_findings):  # findings can be counted where nobody commented
        raise EvalkitError(f"{files.truth} has no comments. Write it with: evalkit prep")
    require_distinct(files.truth, (truth.id for truth in truths))
    if any(bool(truth.place) != task.has_findings for truth in truths):
        raise IntegrityError(
            f"{files.reviews} is of the {task.name} task, and {files.truth} was prepared for the other. "
            "Prepare and review with the same --task."
        )
    return truths


def blind_beside_truth(files: JudgeFiles, task: Task) -> Path:
    """Return where the run folder's layout puts the blind file of this truth."""
    return PersonaFolder(files.truth.absolute().parent.parent).blind(stem_of(files.truth), task)


def unchanged_blind(files: JudgeFiles, receipt: ReviewReceipt, task: Task) -> Path | None:
    """Return the blind file that the receipt hashed, or raise an IntegrityError if it has changed.

    Return None if the file is gone and the reviews hold a copy of all that was in it.
    """
    recorded = files.reviews.parent.resolve() / receipt.blind_path
    for path in (recorded, blind_beside_truth(files, task)):
        if path.is_file() and blind_digests(path) == receipt.blind_sha256:
            return path
    if recorded.is_file() or receipt.blind_sha256.keys() & {"context", "pull", "intent"}:
        raise IntegrityError(
            f"the blind files that {files.reviews} was made from ({receipt.blind_path} and those beside it) "
            "have changed or gone, so leaks cannot be ruled out. Put them back, or run the review again."
        )
    return None


def pr_number_in(stem: str) -> int | None:
    """Return the PR's number in a stem such as `api-7`, if it has one."""
    return int(found[1]) if (found := re.fullmatch(r".+-([0-9]{1,10})", stem)) else None


def other_code_error(files: JudgeFiles, stem: str) -> IntegrityError:
    """Return the error for reviews that are of another PR than the truth."""
    return IntegrityError(
        f"{files.reviews} holds reviews of other code ({stem}) than {files.truth} has. "
        "Give the judge the reviews and the truth of one PR."
    )
