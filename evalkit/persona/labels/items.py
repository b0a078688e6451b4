"""Everything in a run that a person can label, in a random order.

The items come from the frozen reviews and the truth alone. So they include what a judge never saw: comments
that its triage dropped, findings after a comment's first match, and findings that it could not grade.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from evalkit.persona.judge.hunks.task import needs_judge
from evalkit.persona.judge.hunks.verify import ReviewedComment
from evalkit.persona.judge.verify import CommentUnderTest, VerifiedPull
from evalkit.persona.judge.whole.matching import comparable_findings, reaching_elsewhere
from evalkit.persona.judge.whole.verify import Candidate, VerifiedFindings
from evalkit.persona.records.blind import read_diffs
from evalkit.persona.records.sampling import shuffled
from evalkit.store.digests import digest, text_digest

LabelQuestion = Literal["triage", "match", "grade"]


def question_of(item_id: str) -> str:
    """Return the question that an id such as `match-…` asks."""
    return item_id.partition("-")[0]


@dataclass(frozen=True)
class PairItem:
    """A review or a finding, to be compared with one comment."""

    id: str
    text: str
    candidate: Candidate | None = None  # None in the hunk task
    is_near: bool = True  # a distant finding is compared with only a few comments, so its match may not count


@dataclass(frozen=True, eq=False)
class CommentItems:
    """A comment or a bug with its pairs, in the order in which they can earn it."""

    id: str  # that of its triage, which is an item of its own only if there is no pair
    pull: VerifiedPull[CommentUnderTest]
    comment: CommentUnderTest
    pairs: Sequence[PairItem]
    review_error: str | None

    @property
    def ids(self) -> list[str]:
        """The ids of its items."""
        needs_triage = self.comment.truth.substantive is None
        return [pair.id for pair in self.pairs] or [self.id] * needs_triage


@dataclass(frozen=True, eq=False)
class FindingItem:
    """A finding to grade. What it is worth also depends on the `comments` that it may match."""

    id: str
    pull: VerifiedFindings
    candidate: Candidate
    comments: list[CommentItems] = field(default_factory=list)

    @property
    def ids(self) -> list[str]:
        """The ids of the items that decide its worth."""
        return [*(id_ for comment in self.comments for id_ in comment.ids), self.id]


class RunItems:
    """A run's comments and findings, and the order in which their items are labelled.

    The comments and findings are shuffled together, and each brings the items that decide it. So any first
    part of the order decides a random sample of both. The shuffle goes by their content, and is the same
    each time.
    """

    def __init__(self, pulls: Sequence[VerifiedPull[CommentUnderTest]]) -> None:
        self.pulls = pulls
        self.comments: list[CommentItems] = []
        self.findings: list[FindingItem] = []
        self._copies = Counter[str]()
        for pull in pulls:
            if isinstance(pull, VerifiedFindings):
                self._add_whole(pull)
            else:
                self.comments += self._of_hunks(pull)
        self.shuffled = _in_random_order(self.comments, self.findings)
        self.order = list(dict.fromkeys(id_ for unit in self.shuffled for id_ in unit.ids))

    def _of_hunks(self, pull: VerifiedPull[CommentUnderTest]) -> Iterator[CommentItems]:
        for item in pull.items:
            assert isinstance(item, ReviewedComment)
            id_, review = self._comment_id(pull, item), item.review
            is_pair = needs_judge(review) and item.truth.substantive is not False
            pairs = [PairItem(self._id("match", id_, review.review), review.review)] if is_pair else []
            error = (review.error or "no text") if review.failed else None
            yield CommentItems(id_, pull, item, pairs, error)

    def _add_whole(self, pull: VerifiedFindings) -> None:
        diffs = {diff.id: text_digest(diff.text) for diff in read_diffs(pull.blind)}
        # Which distant comments a finding reaches depends on the triage, so here it has no limit.
        reaching = reaching_elsewhere(pull.reviews, pull.items, most=None).candidates
        findings = {}
        for candidate, widened in zip(pull.reviews.candidates, reaching, strict=True):
            code = list(diffs.values()) if candidate.revision is None else diffs.get(candidate.revision)
            id_ = self._id("grade", _name(pull), code, *_content(candidate))
            findings[widened] = FindingItem(id_, pull, candidate)
        self.findings += findings.values()
        for item in pull.items:
            id_, error = self._comment_id(pull, item), pull.reviews.error_on(item.place.revision)
            compared = [] if error or item.truth.substantive is False else comparable_findings(item, reaching)
            pairs = [
                PairItem(
                    self._id("match", id_, *_content(widened)),
                    widened.finding.body,
                    findings[widened].candidate,
                    is_near=item.truth.id not in widened.elsewhere,
                )
                for widened in compared
            ]
            self.comments.append(CommentItems(id_, pull, item, pairs, error))
            for widened in compared:
                findings[widened].comments.append(self.comments[-1])

    def _comment_id(self, pull: VerifiedPull[CommentUnderTest], item: CommentUnderTest) -> str:
        fix = item.truth.bug and item.truth.bug.fix_patch
        return self._id("triage", _name(pull), item.path, item.comment.code, item.truth.body, fix)

    def _id(self, question: LabelQuestion, *content: object) -> str:
        """Return the id of this content. A second item with the same content gets another."""
        key = digest(question, content)
        self._copies[key] += 1
        return f"{question}-{digest(key, self._copies[key])[:16]}"


def _in_random_order(
    comments: Sequence[CommentItems], findings: Sequence[FindingItem]
) -> list[CommentItems | FindingItem]:
    """Shuffle comments and findings together. Each is as likely to come early as any other of its kind.

    Each gets a time from 0 to 1. The findings that depend on a comment are spread evenly over that span, and
    the first of them comes at about the comment's own time, so that the same labels serve both. Comments
    come as often as findings, even if there are far fewer.
    """
    pace = max(1, len(findings) / max(1, len(comments)))
    times: dict[CommentItems | FindingItem, float] = {comment: _luck(comment) / pace for comment in comments}
    followers: dict[CommentItems | FindingItem, list[FindingItem]] = defaultdict(list)
    for finding in shuffled(findings, lambda finding: finding.id):
        followers[finding.comments[0] if finding.comments else finding].append(finding)
    for leader, own in followers.items():
        times |= {finding: (turn + _luck(leader)) / len(own) for turn, finding in enumerate(own)}
    return sorted(times, key=times.__getitem__)


def _luck(unit: CommentItems | FindingItem) -> float:
    """Return a number from 0 to 1 that looks random, and depends on the content alone."""
    return int(digest("order", unit.id)[:12], 16) / 16**12


def _name(pull: VerifiedPull[CommentUnderTest]) -> tuple[str, object]:
    return (pull.repo or pull.stem).lower(), pull.pr


def _content(candidate: Candidate) -> tuple[object, ...]:
    return candidate.finding.path, candidate.finding.lines, candidate.finding.body
