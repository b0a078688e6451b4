"""The judge's verdicts on a run's items, read back from the run's record."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from evalkit.errors import IntegrityError
from evalkit.models.runner import Failure
from evalkit.persona.judge.questions import Match, Triage
from evalkit.persona.judge.whole.matching import comparable_findings, reaching_elsewhere
from evalkit.persona.judge.whole.verify import Candidate, PlacedTruth, VerifiedFindings
from evalkit.persona.labels.items import CommentItems, RunItems
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.results import JudgedFinding, ReviewedRevision, RunRecord, Score

Position = tuple[int, int]  # of a revision among a PR's, and of a finding in it


class JudgedItems:
    """What the judge made of each comment, pair and finding."""

    def __init__(self, items: RunItems, record: RunRecord) -> None:
        truths = [(comment.comment.truth.id, comment.comment.truth.body) for comment in items.comments]
        if truths != [(score.id, score.body) for score in record.scores]:
            raise _changed()
        self.scores = dict(zip(items.comments, record.scores, strict=True))
        self.findings: dict[Candidate, JudgedFinding] = {}
        self.pairs: dict[str, Match | Failure] = {}  # by id. A pair that it never compared is absent
        revisions, comments = defaultdict(list), defaultdict(list)
        for revision in record.revisions:
            revisions[revision.repo, revision.pr].append(revision)
        for comment in items.comments:
            comments[comment.pull].append(comment)
        for pull in items.pulls:
            if isinstance(pull, VerifiedFindings):
                self._read_whole(pull, comments[pull], revisions[pull.repo, pull.pr])
            else:
                self._read_hunks(comments[pull])

    def triage(self, comment: CommentItems) -> Triage | Failure:
        score = self.scores[comment]
        if not score.triaged:
            return Failure(score.triage_reason)
        return Triage(score.substantive, score.catchable, score.triage_reason, score.kind)

    def _read_hunks(self, comments: Iterable[CommentItems]) -> None:
        for comment in comments:
            if comment.pairs and (score := self.scores[comment]).substantive:
                self.pairs[comment.pairs[0].id] = _verdict(score)

    def _read_whole(
        self, pull: VerifiedFindings, comments: Sequence[CommentItems], revisions: Sequence[ReviewedRevision]
    ) -> None:
        for candidate, (revision, index) in positions(pull.reviews.candidates, revisions).items():
            self.findings[candidate] = revisions[revision].findings[index]
        both = zip(pull.items, comments, strict=True)
        counted = {item: comment for item, comment in both if self.scores[comment].substantive}
        reaching = reaching_elsewhere(pull.reviews, list(counted)).candidates
        plain = dict(zip(reaching, pull.reviews.candidates, strict=True))
        for item, comment in counted.items():
            compared = {plain[candidate] for candidate in comparable_findings(item, reaching)}
            for pair in comment.pairs:
                if pair.candidate in compared:
                    verdict = self._on_pair(item, self.scores[comment], self.findings[pair.candidate])
                    self.pairs[pair.id] = verdict
                    if isinstance(verdict, Match) and verdict.match:
                        break  # the judge stopped here

    @staticmethod
    def _on_pair(item: PlacedTruth, score: Score, finding: JudgedFinding) -> Match | Failure:
        if item.truth.id in finding.comments:
            return Match(True, score.reason, score.votes)
        if not score.triaged or (finding.match is None and score.match is not False):
            return Failure(finding.reason)
        return Match(False, "" if finding.match else finding.reason)


def _verdict(score: Score) -> Match | Failure:
    return Failure(score.reason) if score.match is None else Match(score.match, score.reason, score.votes)


def positions(
    candidates: Sequence[Candidate], revisions: Sequence[ReviewedRevision]
) -> dict[Candidate, Position]:
    """Return where each finding of a PR stands among its revisions' judged findings."""
    free: dict[Finding, list[Position]] = defaultdict(list)
    for number, revision in enumerate(revisions):
        for index, judged in enumerate(revision.findings):
            free[Finding(**judged.model_dump(include=set(Finding.model_fields)))].append((number, index))
    found = {}
    # One that names no commit may stand in any revision, so it chooses last.
    for candidate in sorted(candidates, key=lambda candidate: candidate.revision is None):
        own = free[candidate.finding]
        fitting = (at for at in own if candidate.revision in (None, revisions[at[0]].revision))
        if (position := next(fitting, None)) is None:
            raise _changed()
        own.remove(position)
        found[candidate] = position
    return found


def _changed() -> IntegrityError:
    return IntegrityError(
        "the run's truth or reviews have changed since it was judged, so labels cannot be applied to it. "
        "Run its persona-eval command again; finished calls are kept."
    )
