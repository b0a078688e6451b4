"""Match each substantive comment with the findings near it, and count the findings that earned one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from evalkit.models.runner import Failure
from evalkit.persona.judge.controls import ControlMatches, measure, outcomes_of
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.questions import Match
from evalkit.persona.judge.scoring import TaskResult, scored, substantive, triage
from evalkit.persona.judge.whole import result_warnings
from evalkit.persona.judge.whole.controls import blind_floors, by_chance
from evalkit.persona.judge.whole.matching import MatchAttempts, met_by, try_findings
from evalkit.persona.judge.whole.precision import FindingTally, counts, figures_of
from evalkit.persona.judge.whole.verify import Candidate, PlacedTruth, RevisionCandidates, VerifiedFindings
from evalkit.persona.records.results import FindingStatus, JudgedFinding, ReviewedRevision, ReviewShape, Score
from evalkit.persona.settings import ScoringSettings
from evalkit.stats.proportions import share

_FLOOR_FINDINGS = 30  # at most, whatever the budget


def judge_whole(judge: Judge, pulls: Sequence[VerifiedFindings], settings: ScoringSettings) -> TaskResult:
    """Score each comment by the findings near it, and each finding by whether it earned a comment."""
    by_stem = {pull.stem: pull for pull in pulls}
    budget = next(pull.receipt.budget for pull in pulls if pull.receipt and pull.receipt.budget).max_findings
    triaged = triage(judge, [item for pull in pulls for item in pull.items])
    reviews = {item: by_stem[item.stem].reviews for item in substantive(triaged)}
    tried, verdicts = _match(judge, reviews, "Matching")
    scores = {}
    for item, sorted_as in triaged.items():
        shown = tried[item].telling if item in tried else None
        scores[item] = scored(
            item, sorted_as, verdicts.get(item), shown.finding.body if shown else "", asked=bool(shown)
        )

    def without_persona(items: Sequence[PlacedTruth]) -> ControlMatches:
        plain = {item: found for item in items if (found := by_stem[item.stem].no_persona)}
        said = _match(judge, plain, "No-persona control")[1]
        return outcomes_of(said, lambda item: bool(plain[item].error_on(item.place.revision)))

    measured = measure(
        judge,
        scores,
        settings.controls,
        by_chance=lambda sampled: by_chance(judge, by_stem, sampled),
        without_persona=without_persona,
        # These take ten times the calls of the others.
        own_floors=lambda sampled: (
            blind_floors(judge, by_stem, sampled, min(budget, _FLOOR_FINDINGS)) if judge.is_built_in else {}
        ),
    )
    tallies = {stem: FindingTally.of(list(_revisions(pull, tried, scores))) for stem, pull in by_stem.items()}
    lines = [line for pull in pulls for one in (pull.reviews, pull.no_persona) if one for line in one.lines]
    shape = _shape(pulls, scores, settings.review_chars)
    return TaskResult(
        scores=dict(scores.items()),
        measured=measured,
        shape=shape,
        reviewer_errors=[line.error for line in lines if line.error],
        judge_errors=[
            *(score.reason for score in scores.values() if not score.triaged),
            *(failure.reason for one in tried.values() for failure in one.failures),
        ],
        figures=figures_of(tallies, scores, budget),
        by_pull={stem: counts(tally.outcomes) for stem, tally in tallies.items()},
        notices=(*result_warnings.warnings(pulls), *result_warnings.notes(pulls, shape)),
        revisions=lambda stem: _revisions(by_stem[stem], tried, scores),
    )


def _match(
    judge: Judge, reviews: Mapping[PlacedTruth, RevisionCandidates], label: str
) -> tuple[dict[PlacedTruth, MatchAttempts], dict[PlacedTruth, Match | Failure]]:
    errors = {item: review.error_on(item.place.revision) for item, review in reviews.items()}
    met = {item: met_by(item, review.raised) for item, review in reviews.items() if not errors[item]}
    tried = try_findings(judge, met, label)
    return tried, {
        item: Failure(f"the review failed: {error}") if error else tried[item].verdict
        for item, error in errors.items()
    }


def _revisions(
    pull: VerifiedFindings, tried: Mapping[PlacedTruth, MatchAttempts], scores: Mapping[PlacedTruth, Score]
) -> Iterator[ReviewedRevision]:
    """A finding that names no commit stands with the comment that it matched, or else on the first."""
    said: dict[Candidate, dict[PlacedTruth, Match | Failure]] = defaultdict(dict)
    for item in pull.items:
        if not scores[item].triaged:
            for one in met_by(item, pull.reviews.raised):
                said[one][item] = Failure(scores[item].reason)
        for one, verdict in tried[item].verdicts.items() if item in tried else ():
            said[one][item] = verdict
    counted = [item for item in pull.items if scores[item].substantive]
    commits = dict(sorted({item.place.revision: item.place.commit for item in pull.items}.items()))
    commits = commits or dict.fromkeys(pull.shown)  # where nobody commented
    first = min(commits)
    findings: dict[int, list[JudgedFinding]] = defaultdict(list)
    for one in pull.reviews.raised:
        won = [item for item, verdict in said[one].items() if isinstance(verdict, Match) and verdict.match]
        revision = one.revision if one.revision is not None else won[0].place.revision if won else first
        status, reason = _outcome(one, said[one], won, counted)
        comments = tuple(item.truth.id for item in won)
        findings[revision].append(
            JudgedFinding(**dict(one.finding), status=status, comments=comments, reason=reason)
        )
    for revision, commit in commits.items():
        lines = [
            one for one in pull.reviews.lines if revision == (first if one.revision is None else one.revision)
        ]
        files, left_out = pull.shown.get(revision, ([], 0))
        yield ReviewedRevision(
            repo=pull.repo,
            pr=pull.pr,
            revision=revision,
            commit=commit,
            files=tuple(files),
            lines_left_out=left_out,
            findings=tuple(findings[revision]),
            over_budget=sum(line.left_out.get("over_budget", 0) for line in lines),
            parts=max(line.parts for line in lines),
            error=pull.reviews.error_on(revision),
        )


def _outcome(
    one: Candidate,
    said: Mapping[PlacedTruth, Match | Failure],
    won: Sequence[PlacedTruth],
    counted: Sequence[PlacedTruth],
) -> tuple[FindingStatus, str]:
    if won:
        return "matched", said[won[0]].reason
    if failure := next((verdict for verdict in said.values() if isinstance(verdict, Failure)), None):
        return "unscored", failure.reason
    if one.outside:
        return "unmatched", "Its file is not in the diff."
    if said:
        return "unmatched", next(iter(said.values())).reason
    if any(met_by(item, [one]) for item in counted):
        return "unmatched", "The comment near it is credited to an earlier finding."
    undated = replace(one, finding=one.finding.replace(posted_at=None))
    if any(met_by(item, [undated]) for item in counted):
        return "unmatched", "It was posted after the comment near it."
    return "unmatched", "No substantive comment lies near it."


def _shape(
    pulls: Sequence[VerifiedFindings], scores: Mapping[PlacedTruth, Score], review_chars: int
) -> ReviewShape:
    lengths = [len(one.finding.body) for pull in pulls for one in pull.reviews.raised]
    answered = [
        (line, any(one.revision in (line.revision, None) for one in pull.reviews.raised))
        for pull in pulls
        for line in pull.reviews.lines
        if line.revision is not None and not line.error
    ]
    return ReviewShape(
        mean_characters=fmean(lengths) if lengths else None,
        clean_share=share(sum(not raised for _, raised in answered), len(answered)),
        judged_characters=review_chars,
        over_length=sum(length > review_chars for length in lengths),
        cut_off=sum(line.cut_off for line, _ in answered),
        context_trimmed=0,
        hunk_trimmed=0,
        hunk_only=0,
        verbatim=sum(score.verbatim for score in scores.values()),
        split=sum(line.parts > 1 for pull in pulls for line in pull.reviews.lines),
    )
