"""Verify one PR's findings, or refuse to judge them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evalkit.errors import IntegrityError
from evalkit.persona.judge.overlap import also_in
from evalkit.persona.judge.questions import JudgeInput
from evalkit.persona.judge.verify import (
    CommentUnderTest,
    VerifiedPull,
    frozen_reviews,
    number_in,
    other_code,
    read_truths,
    unchanged_blind,
)
from evalkit.persona.judge.whole import excerpts
from evalkit.persona.records.blind import read_diffs
from evalkit.persona.records.findings import Finding, RevisionReview
from evalkit.persona.records.jobs import JudgeFiles
from evalkit.persona.records.layout import stem_of
from evalkit.persona.records.leaks import check_diffs, check_persona
from evalkit.persona.records.lines import BlindDiff, CommentPlace, FilePatch, Truth
from evalkit.persona.records.receipt import ReviewReceipt
from evalkit.persona.tasks import WHOLE_PULLS

_KEPT_CHARS = 8_000_000  # of a run's diffs, beyond the lines near a comment or a finding


@dataclass(frozen=True, eq=False)
class PlacedTruth(CommentUnderTest):
    place: CommentPlace


@dataclass(frozen=True, eq=False)
class Candidate:
    finding: Finding
    revision: int | None
    outside: bool  # its file is not in the diff


@dataclass(frozen=True)
class RevisionCandidates:
    """Of one PR."""

    lines: Sequence[RevisionReview]
    raised: Sequence[Candidate]  # the earliest first

    def error_on(self, revision: int) -> str | None:
        return next((line.error for line in self.lines if line.revision == revision), None)


@dataclass(frozen=True, eq=False)
class VerifiedFindings(VerifiedPull[PlacedTruth]):
    reviews: RevisionCandidates
    no_persona: RevisionCandidates | None
    shown: dict[int, tuple[list[FilePatch], int]]  # of each diff: what the page shows, and the lines left out
    blind: Path


def verify_findings(files: JudgeFiles, receipt: ReviewReceipt, of_pulls: int) -> VerifiedFindings:
    """The diffs themselves are not kept: those of `of_pulls` PRs may not fit in memory."""
    stem = stem_of(files.truth)
    frozen = frozen_reviews(files.reviews, receipt, RevisionReview)
    truths = sorted(read_truths(files, WHOLE_PULLS), key=lambda truth: truth.id)
    blind = unchanged_blind(files, receipt, WHOLE_PULLS)
    assert blind
    diffs = read_diffs(blind)
    if receipt.stem != stem and not _is_same_code(diffs, truths):
        raise other_code(files, receipt.stem)
    pr = truths[0].pr if truths else number_in(stem)
    check_diffs(stem, diffs, truths)
    if receipt.persona:
        check_persona(stem, pr, receipt.persona, truths)
    texts = {diff.id: diff.text.lower() for diff in diffs}
    items = [
        _placed(stem, truth, truth.place, texts.get(truth.place.revision, ""))
        for truth in truths
        if truth.place
    ]
    if odd := {item.place.revision for item in items} - {line.revision for line in frozen["reviews"]}:
        raise IntegrityError(
            f"{files.reviews} has no review of revision {min(odd)}, which {files.truth} has comments on. "
            "Run the review again."
        )
    reviews = candidates_of(frozen["reviews"], diffs, items)
    shown = {}
    for diff in diffs:
        marks = [(item.path, item.place.lines) for item in items if item.place.revision == diff.id]
        marks += [
            (one.finding.path, one.finding.lines) for one in reviews.raised if one.revision in (diff.id, None)
        ]
        shown[diff.id] = excerpts.within(diff.files, marks, _KEPT_CHARS // of_pulls // len(diffs))
    no_persona = candidates_of(frozen["no_persona"], diffs, items) if "no_persona" in frozen else None
    return VerifiedFindings(files, pr, items, receipt, reviews, no_persona, shown, blind)


def _is_same_code(diffs: Sequence[BlindDiff], truths: Sequence[Truth]) -> bool:
    """For files that were renamed."""
    hunks = [truth.diff_hunk.partition("\n")[2] for truth in truths if truth.diff_hunk]
    texts = [diff.text for diff in diffs]
    return bool(hunks) and all(any(hunk in text for text in texts) for hunk in hunks)


def _placed(stem: str, truth: Truth, place: CommentPlace, diff: str) -> PlacedTruth:
    comment = JudgeInput(
        truth.diff_hunk or "", truth.body, truth.span, truth.path or "", also_in(truth.body, diff)
    )
    return PlacedTruth(stem, truth.pr, truth, truth.path or None, comment, place)


def candidates_of(
    lines: Sequence[RevisionReview], diffs: Sequence[BlindDiff], items: Sequence[PlacedTruth]
) -> RevisionCandidates:
    paths: dict[int | None, set[str]] = {diff.id: {file.path for file in diff.files} for diff in diffs}
    if paths and all(item.place.revision in paths for item in items):
        paths[None] = set().union(*paths.values())
    commented = {item.path for item in items}  # a file without a patch may still draw a comment

    def is_outside(path: str | None, revision: int | None) -> bool:
        return bool(path) and revision in paths and path not in paths[revision] and path not in commented

    raised = (
        Candidate(finding, line.revision, is_outside(finding.path, line.revision))
        for line in lines
        for finding in line.findings
    )
    return RevisionCandidates(lines, sorted(raised, key=lambda one: one.finding.rank))
