"""A baseline: what `compare` needs of a run, without any text of a comment, review, persona or the code."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from math import isclose
from pathlib import Path
from typing import Annotated, Literal, cast

from pydantic import Field

from evalkit.errors import EvalkitError, IncompleteError
from evalkit.persona.compare.pairing import comment_key
from evalkit.persona.records.grades import Grade
from evalkit.persona.records.lines import CommentPlace
from evalkit.persona.records.results import (
    NOT_CREDIBLE,
    USEFUL_NOT_CREDIBLE,
    JudgedFinding,
    PersonaVersion,
    ReviewedRevision,
    RunRecord,
    Score,
    ScoredBug,
    Status,
    Summary,
)
from evalkit.persona.records.targets import PullNumber
from evalkit.persona.upgrade import has_no_comment_digests, upgrade_baseline
from evalkit.store.digests import text_digest
from evalkit.store.records import Record, Version1, is_none, read_json

_NOT_KEPT = "(not kept in a baseline)"
_OF_A_MODEL = {"name", "fingerprint", "isolation", "sandbox"}

_Outcome = Annotated[
    str, Field(pattern=r"^(matched|missed|not substantive) [0-9a-f]{12}( without a diff)?( bug)?$")
]
_Count = Annotated[int, Field(ge=0, le=100_000)]


class GradedCounts(Record):
    """How many of a revision's unmatched findings were useful or unsure. The rest are noise."""

    useful: _Count
    unsure: _Count
    over_budget: Annotated[int, Field(ge=0)]


class FindingCounts(Record):
    """How many of one revision's findings matched a comment, and how many did not."""

    matched: _Count
    unmatched: _Count
    graded: GradedCounts | None = Field(None, exclude_if=is_none)


class BaselinePull(Record):
    """The outcomes of one PR's comments and findings."""

    repo: str | None
    pr: PullNumber | None
    comments: dict[int, _Outcome]  # by id: what became of it, and the start of its digest
    # The counts of each revision's findings, by its id.
    findings: dict[int, FindingCounts] = Field(default_factory=dict, exclude_if=lambda found: not found)


class Baseline(Record):
    """The file that `evalkit baseline` writes, which can stand for its run in a comparison."""

    version: Version1 = 1
    kind: Literal["baseline"]
    run: str
    created: str
    evalkit: str
    repo: str
    reviewer: str
    persona: PersonaVersion | None  # without its text
    summary: Summary
    pulls: tuple[BaselinePull, ...]


def baseline_of(run: RunRecord) -> Baseline:
    """Return the baseline of a run. A run with anything unscored is refused."""
    summary = run.summary
    is_ungraded = summary.is_graded and summary.grades and summary.grades.ungraded
    lacks_noise = summary.is_graded and any(revision.error for revision in run.revisions)
    if summary.unscored or summary.findings_unscored or is_ungraded or lacks_noise:
        raise IncompleteError(
            f"run {run.id} has unscored comments or findings, so every comparison with it would exit 75. "
            "Run it again to retry their calls."
        )
    model = summary.model and summary.model.model_validate(
        summary.model.model_dump(include=_OF_A_MODEL) | {"name": summary.model.full_name}
    )
    # Warnings, notes and errors may quote a review.
    bare = summary.replace(
        notices=tuple(
            notice for notice in summary.notices if notice.code in (NOT_CREDIBLE, USEFUL_NOT_CREDIBLE)
        ),
        judge=summary.judge.replace(grader_check=summary.judge.grader_check if summary.is_graded else None),
        per_pr=(),
        model=model,
        first_error=None,
        gateway=None,
        calls=None,
        persona_versions=None,
    )
    return Baseline(
        kind="baseline",
        run=run.id,
        **run.model_dump(include={"created", "evalkit", "repo", "reviewer"}),
        persona=run.persona and run.persona.replace(text=""),
        summary=bare,
        pulls=tuple(_pulls(run)),
    )


def _pulls(run: RunRecord) -> Iterator[BaselinePull]:
    findings: dict[tuple[str | None, PullNumber | None], dict[int, FindingCounts]] = {}
    for revision in run.revisions:
        counts = Counter(finding.match for finding in revision.findings)
        if not revision.error:
            graded = _graded_counts(revision) if run.summary.is_graded else None
            found = FindingCounts(matched=counts[True], unmatched=counts[False], graded=graded)
            findings.setdefault((revision.repo, revision.pr), {})[revision.revision] = found
    for (repo, pr), scores in groupby(run.scores, lambda score: (score.repo, score.pr)):
        comments = {score.id: _outcome(score) for score in scores}
        yield BaselinePull(repo=repo, pr=pr, comments=comments, findings=findings.pop((repo, pr), {}))
    # The PRs that are left have no comment, but their findings count in the noise.
    for (repo, pr), by_revision in findings.items():
        yield BaselinePull(repo=repo, pr=pr, comments={}, findings=by_revision)


def _graded_counts(revision: ReviewedRevision) -> GradedCounts:
    worths = Counter(finding.worth for finding in revision.findings if not finding.match)
    return GradedCounts(useful=worths["useful"], unsure=worths["unsure"], over_budget=revision.over_budget)


def _outcome(score: Score) -> str:
    status = "matched" if score.match else "missed" if score.substantive else "not substantive"
    no_diff = " without a diff" if score.place and not score.place.in_diff else ""
    return f"{status} {_mark(score)}{no_diff}{' bug' if score.bug else ''}"


def _mark(score: Score) -> str:
    """Return the start of a comment's digest, by which another run's copy of it is recognised."""
    return (score.comment_sha256 or text_digest(score.body))[:12]


def read_baseline(path: Path) -> Baseline:
    """Read a baseline, and refuse it if its comments do not add up to its summary."""
    baseline = read_json(path, Baseline, upgrade=upgrade_baseline)
    counts = Counter(outcome.split()[0] for pull in baseline.pulls for outcome in pull.comments.values())
    summary, matched, substantive = baseline.summary, counts["matched"], counts["matched"] + counts["missed"]
    # A formatter of JSON may drop the last digits.
    is_their_share = not substantive or (
        summary.recall is not None and isclose(summary.recall, matched / substantive, abs_tol=1e-6)
    )
    if (summary.matched, summary.substantive) != (matched, substantive) or not is_their_share:
        raise EvalkitError(
            f"{path} was changed by hand or by a merge: its comments do not add up to its summary. "
            "Write it again with: evalkit baseline RUN"
        )
    return baseline


def as_run(baseline: Baseline, beside: RunRecord | None) -> RunRecord:
    """Return a baseline as a run that can be compared.

    A baseline has no texts, so those of its comments are taken from the run `beside`, where that has them.
    """
    known = {comment_key(score): score for score in beside.scores} if beside else {}
    scores = [_score(pull, id_) for pull in baseline.pulls for id_ in pull.comments]
    by_id_alone = (
        beside is not None
        and has_no_comment_digests(baseline.summary)
        and baseline.reviewer.lower() == beside.reviewer.lower()
        and set(map(comment_key, scores)) == known.keys()
    )
    for at, score in enumerate(scores):
        if (same := known.get(comment_key(score))) and (by_id_alone or _mark(same) == score.comment_sha256):
            scores[at] = score.replace(**same.model_dump(include={"body", "path", "diff_hunk", "span"}))
    return RunRecord(
        id=baseline.run,
        **baseline.model_dump(include={"created", "evalkit", "repo", "reviewer", "persona", "summary"}),
        receipts=(),
        scores=tuple(scores),
        revisions=tuple(_revision(pull, id_) for pull in baseline.pulls for id_ in pull.findings),
    )


def _score(pull: BaselinePull, id_: int) -> Score:
    stored = pull.comments[id_].removesuffix(" bug")
    outcome = stored.removesuffix(" without a diff")
    status, _, mark = outcome.rpartition(" ")
    place = CommentPlace(revision=0, commit=None, lines=None, created_at=None, in_diff=outcome == stored)
    return Score(
        id=id_,
        repo=pull.repo,
        pr=pull.pr,
        place=place,
        status=cast(Status, status),
        substantive=status != "not substantive",
        match=status == "matched",
        parsed=True,
        catchable=True,
        judged=True,
        triaged=False,  # it was triaged on another machine, so that need not agree with the other run
        verbatim=False,
        body=f"{_NOT_KEPT} {mark}",
        comment_sha256=mark,
        review=_NOT_KEPT,
        reason=_NOT_KEPT,
        triage_reason=_NOT_KEPT,
        path=None,
        diff_hunk=None,
        url=None,
        bug=None
        if stored == pull.comments[id_]
        else ScoredBug(fix=None, fix_patch="", evidence=None, change_lines=0),
    )


def _revision(pull: BaselinePull, id_: int) -> ReviewedRevision:
    matched, unmatched = (
        JudgedFinding(body=_NOT_KEPT, status=status, comments=(), reason="")
        for status in ("matched", "unmatched")
    )
    counts = pull.findings[id_]
    others = [unmatched] * counts.unmatched
    if graded := counts.graded:
        # A grade stands here for all that are worth the same.
        grades: dict[Grade, int] = {"improvement": graded.useful, "unsure": graded.unsure}
        grades["nit"] = counts.unmatched - sum(grades.values())
        others = [
            finding for grade, count in grades.items() for finding in [unmatched.replace(grade=grade)] * count
        ]
    return ReviewedRevision(
        repo=pull.repo,
        pr=pull.pr,
        revision=id_,
        commit=None,
        files=(),
        lines_left_out=0,
        findings=(*[matched] * counts.matched, *others),
        over_budget=graded.over_budget if graded else 0,
        quiet=not pull.comments,
        parts=1,
        error=None,
    )
