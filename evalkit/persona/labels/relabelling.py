"""Score a run's comments and findings again, with labels in place of the judge's verdicts."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from evalkit.models.runner import Failure
from evalkit.persona.judge.hunks.task import verdict_without_judge
from evalkit.persona.judge.hunks.verify import ReviewedComment
from evalkit.persona.judge.questions import Match, Triage
from evalkit.persona.judge.scoring import score_of
from evalkit.persona.judge.whole.matching import MatchAttempts, comparable_findings
from evalkit.persona.judge.whole.task import judged_revisions, placed_score, with_distant_comments
from evalkit.persona.judge.whole.verify import Candidate, PlacedTruth, VerifiedFindings
from evalkit.persona.labels.answers import Answers
from evalkit.persona.labels.items import CommentItems, FindingItem, PairItem, RunItems
from evalkit.persona.labels.judged import JudgedItems, positions
from evalkit.persona.records.grades import USEFUL
from evalkit.persona.records.leaks import words
from evalkit.persona.records.results import JudgedFinding, ReviewedRevision, Score

BY_LABEL = "A label says so."


class Relabelled:
    """A run's scores and findings, by the labels where there are any, and otherwise by the judge."""

    def __init__(self, items: RunItems, judged: JudgedItems, answers: Answers) -> None:
        self._judged, self._answers = judged, answers
        self.scores: dict[CommentItems, Score] = {}
        self.findings: dict[FindingItem, JudgedFinding] = {}
        self.revisions: dict[str, list[ReviewedRevision]] = {}  # by stem
        self.uncompared = 0  # pairs that have come to matter, and have neither a label nor a verdict
        comments, findings = defaultdict(list), defaultdict(list)
        for comment in items.comments:
            comments[comment.pull.stem].append(comment)
        for finding in items.findings:
            findings[finding.pull.stem].append(finding)
        for pull in items.pulls:
            if isinstance(pull, VerifiedFindings):
                self._score_whole(pull, comments[pull.stem], findings[pull.stem])
            else:
                self.scores |= {comment: self._hunk_score(comment) for comment in comments[pull.stem]}

    def _triage(self, comment: CommentItems) -> Triage | Failure:
        judged, counts = self._judged.triage(comment), self._answers.counts(comment)
        if isinstance(judged, Failure):  # such a comment is in the denominator already
            return Triage(counts is not False, True, BY_LABEL) if self._is_labelled(comment) else judged
        return judged if counts is None else Triage(counts, judged.catchable, BY_LABEL, judged.kind)

    def _is_labelled(self, comment: CommentItems) -> bool:
        return any(id_ in self._answers.labels for id_ in (comment.id, *comment.ids))

    def _verdict(self, pair: PairItem) -> Match | Failure:
        if (match := self._answers.match(pair.id)) is not None:
            return Match(match, BY_LABEL)
        self.uncompared += pair.id not in self._judged.pairs
        return self._judged.pairs.get(pair.id, Match(False, "The two have neither a label nor a verdict."))

    def _kept(self, comment: CommentItems, score: Score) -> Score:
        """Return a new score with what only the judge's has. That stays whole if no label touches it."""
        before, is_labelled = self._judged.scores[comment], self._is_labelled(comment)
        if not is_labelled and (score.status, score.review) == (before.status, before.review):
            return before
        return score.replace(repo=before.repo, no_persona_match=before.no_persona_match, labelled=is_labelled)

    def _hunk_score(self, comment: CommentItems) -> Score:
        item, triage, verdict = comment.comment, self._triage(comment), None
        assert isinstance(item, ReviewedComment)
        if _counts(triage):
            verdict = self._verdict(comment.pairs[0]) if comment.pairs else verdict_without_judge(item.review)
        score = score_of(item, triage, verdict, item.review.review, asked=bool(comment.pairs))
        return self._kept(comment, score)

    def _score_whole(
        self, given: VerifiedFindings, comments: Sequence[CommentItems], findings: Sequence[FindingItem]
    ) -> None:
        by_truth = dict(zip(given.items, comments, strict=True))
        triaged = {item: self._triage(comment) for item, comment in by_truth.items()}
        pull = with_distant_comments(given, triaged)
        plain = dict(zip(pull.reviews.candidates, given.reviews.candidates, strict=True))
        attempts: dict[PlacedTruth, MatchAttempts] = {}
        for item, comment in by_truth.items():
            verdict: Match | Failure | None = None
            if _counts(triaged[item]) and comment.review_error:
                verdict = Failure(f"the review failed: {comment.review_error}")
            elif _counts(triaged[item]):
                pairs = {pair.candidate: pair for pair in comment.pairs}
                compared = comparable_findings(item, pull.reviews.candidates) if pairs else []
                attempts[item] = self._attempts(item, ((found, pairs[plain[found]]) for found in compared))
                verdict = attempts[item].verdict
            twin = bug.twin if (bug := self._judged.scores[comment].bug) else None
            score = placed_score(item, triaged[item], verdict, attempts.get(item), twin)
            self.scores[comment] = self._kept(comment, score)
        scores = {item: self.scores[comment] for item, comment in by_truth.items()}
        self.revisions[pull.stem] = self._graded(list(judged_revisions(pull, attempts, scores)), findings)

    def _attempts(self, item: PlacedTruth, pairs: Iterable[tuple[Candidate, PairItem]]) -> MatchAttempts:
        attempts = MatchAttempts.on(item)
        for candidate, pair in pairs:
            attempts.verdicts[candidate] = verdict = self._verdict(pair)
            if isinstance(verdict, Match) and verdict.match:
                break
        return attempts

    def _graded(
        self, revisions: Sequence[ReviewedRevision], items: Sequence[FindingItem]
    ) -> list[ReviewedRevision]:
        """Return a PR's revisions with each finding's grade, and with the repeats marked."""
        where = positions([item.candidate for item in items], revisions)
        graded = []
        for number, revision in enumerate(revisions):
            own = [item for item in items if where[item.candidate][0] == number]
            own.sort(key=lambda item: where[item.candidate])
            for item, finding in zip(own, revision.findings, strict=True):
                self.findings[item] = self._with_grade(item, finding)
            for same in _grouped({item: self._points_of(item) for item in own}):
                self._mark_repeats(same)
            graded.append(revision.replace(findings=tuple(self.findings[item] for item in own)))
        return graded

    def _with_grade(self, item: FindingItem, finding: JudgedFinding) -> JudgedFinding:
        if label := self._answers.labels.get(item.id):
            return finding.replace(grade=label.grade, grade_reason=BY_LABEL)
        before = self._judged.findings[item.candidate]
        return finding.replace(grade=before.grade, grade_reason=before.grade_reason, repeat=before.repeat)

    def _points_of(self, item: FindingItem) -> list[Hashable]:
        """Return what a finding shares with those that say the same: its words, a label, or a comment."""
        finding, label = item.candidate.finding, self._answers.labels.get(item.id)
        matched = [
            comment.id
            for comment in item.comments
            for pair in comment.pairs
            if pair.candidate is item.candidate and self._answers.match(pair.id)
        ]
        repeated = [label.repeats] if label and label.repeats else []
        return [item.id, (finding.path, *words(finding.body)), *repeated, *matched]

    def _mark_repeats(self, same: Sequence[FindingItem]) -> None:
        """Leave the credit with one of the findings that say the same. One that matched is never a repeat."""

        def claim(item: FindingItem) -> tuple[bool, bool]:
            finding = self.findings[item]
            return not finding.match, finding.grade not in (*USEFUL, "ungraded", None)

        first, all_repeat = min(same, key=claim), all(self.findings[item].repeat for item in same)
        for item in same:
            finding = self.findings[item]
            is_repeat = bool(finding.grade) and not finding.match and (all_repeat or item is not first)
            self.findings[item] = finding.replace(repeat=is_repeat)


def _counts(triage: Triage | Failure) -> bool:
    return isinstance(triage, Triage) and triage.substantive


def _grouped(points: dict[FindingItem, list[Hashable]]) -> list[list[FindingItem]]:
    """Return the groups of findings that are linked by shared points, each in the findings' order."""
    parents: dict[Hashable, Hashable] = {}

    def root(point: Hashable) -> Hashable:
        while parents.setdefault(point, point) != point:
            point = parents[point]
        return point

    for first, *others in points.values():
        for other in others:
            parents[root(first)] = root(other)
    groups = defaultdict(list)
    for item, (first, *_) in points.items():
        groups[root(first)].append(item)
    return list(groups.values())
