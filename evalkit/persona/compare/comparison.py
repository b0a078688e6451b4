"""Is run B better than run A? Recall is paired by comment and precision by PR, both clustered by PR."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import Field

from evalkit.models.model import NOT_ISOLATED
from evalkit.notices import Notice, Stage
from evalkit.persona.compare.grades import ChangeVerdict, GradedChange, grade_notes, graded_changes
from evalkit.persona.compare.pairing import comment_key, has_earlier_rules, paired, rescoring_command
from evalkit.persona.records.grades import GradeFigures
from evalkit.persona.records.labels import NO_LABELS
from evalkit.persona.records.lines import TruthOrigin
from evalkit.persona.records.nouns import ONLY_COMMENTS, BugCount, Origins, capital, nouns_of
from evalkit.persona.records.real_names import RealNames
from evalkit.persona.records.restoring import real_names_of, restored
from evalkit.persona.records.results import (
    OVERLAP_JUDGED,
    ByOrigin,
    ReviewedRevision,
    RunRecord,
    Score,
    ScoredBug,
)
from evalkit.persona.records.targets import PullNumber, in_order
from evalkit.persona.tasks import TASKS, TaskName
from evalkit.stats.paired import bounded_ratio_difference, clusters_to_settle, paired_difference
from evalkit.stats.proportions import Interval
from evalkit.store.records import Record, RecordWithNotices, is_none
from evalkit.store.stored_settings import StoredSettings, changed

_TUNED = (
    "{0} persona versions have been scored on these {1}. Tuning on them overfits: confirm the best one on "
    "{1} that you have not used."
)


class PrecisionChange(Record):
    """How precision moved from run A to run B."""

    verdict: ChangeVerdict
    difference: float | None  # null where a run has no finding
    difference_ci: Interval | None
    unscored: int  # findings, in either run


class RecallChange(Record):
    """How the recall on the bugs alone, or on the comments alone, moved from run A to run B."""

    verdict: ChangeVerdict
    difference: float | None
    difference_ci: Interval | None
    substantive: int


class ComparedRun(GradeFigures):
    """The figures of one of the two runs in a comparison."""

    run: str
    persona: str | None
    model: str | None
    isolation: str
    matched: int
    substantive: int
    unscored: int
    recall: float | None
    recall_ci: Interval | None
    credible: bool | None
    by_origin: ByOrigin
    twin_recall: float | None = Field(None, exclude_if=is_none)
    twins: BugCount = 0
    findings: int | None
    findings_matched: int | None
    findings_unscored: int | None
    precision: float | None
    precision_ci: Interval | None
    f1: float | None
    labels: int = 0  # how many were applied
    failed_calls: int = 0
    settings: StoredSettings  # those that differ


class Change(Record):
    """A comment or a bug that only one of the runs matched."""

    repo: str | None
    pr: PullNumber | None
    id: int
    path: str | None
    diff_hunk: str | None
    span: int
    body: str
    review_a: str
    review_b: str
    reason_a: str
    reason_b: str
    bug: ScoredBug | None = Field(None, exclude_if=is_none)  # without its twin and its finding's place

    @property
    def origin(self) -> TruthOrigin:
        return "bug" if self.bug else "comment"


class Comparison(RecordWithNotices):
    """What `compare --json` prints. Every difference is B's figure less A's."""

    task: TaskName
    verdict: ChangeVerdict  # on recall, as are the next three
    difference: float | None
    difference_ci: Interval | None  # 95%; it allows for either outcome of each unscored comment
    more_prs: int | None  # about how many would settle a "cannot tell", were the difference real
    precision: PrecisionChange | None  # in the whole-PR task
    useful_rate: GradedChange | None = None  # these two are there if one judge graded both runs
    noise_per_pr: GradedChange | None = None
    by_origin: dict[TruthOrigin, RecallChange]  # for each kind of truth that the runs have
    origins: Origins = ONLY_COMMENTS
    repo: str
    reviewer: str
    prs: int
    substantive: int
    unscored: int  # in either run
    changed: tuple[str, ...]  # the names of the settings that differ
    a: ComparedRun
    b: ComparedRun
    gained: tuple[Change, ...]
    lost: tuple[Change, ...]


def compare(
    a: RunRecord,
    b: RunRecord,
    folders: tuple[str | None, str | None] = (None, None),
    persona_versions: int = 0,
) -> Comparison:
    """Compare run B with run A, comment by comment.

    `folders` are where their reviews lie. `persona_versions` is how many have been scored on their PRs.
    """
    pairs = paired(a, b)
    differing = changed(NO_LABELS | (a.settings or {}), NO_LABELS | (b.settings or {}))
    prs = [comment_key(first)[:2] for first, _ in pairs]
    before, after = [first.match for first, _ in pairs], [second.match for _, second in pairs]
    difference, interval = paired_difference(before, after, prs)
    verdict, withheld = verdict_of(interval, a, b)
    versions = max(persona_versions, *(run.summary.persona_versions or 0 for run in (a, b)))
    # Two versions are what a comparison is for, so only more draw a warning.
    tuned = (Stage.RESULT.warning if versions > 2 else Stage.RESULT.note)(
        "tuned", _TUNED.format(versions, nouns_of(b.summary).pull.many)
    )
    unscored = sum(None in outcome for outcome in zip(before, after, strict=True))
    real_names = RealNames.union([real_names_of(a), real_names_of(b), a.real_names, b.real_names])
    useful_rate, noise_per_pr = graded_changes(a, b)
    return Comparison(
        task=b.summary.task,
        verdict=verdict,
        precision=precision_change(a, b) if TASKS[b.summary.task].has_findings else None,
        useful_rate=useful_rate,
        noise_per_pr=noise_per_pr,
        by_origin=_by_origin(pairs, a, b),
        origins=b.summary.origins,
        difference=difference,
        difference_ci=interval,
        more_prs=clusters_to_settle(before, after, prs)
        if verdict == "cannot tell" and not withheld
        else None,
        repo=b.repo,
        reviewer=b.reviewer,
        prs=len(set(prs)),
        substantive=len(pairs),
        unscored=unscored,
        changed=tuple(differing),
        a=_side(a, differing),
        b=_side(b, differing),
        gained=_changes(pairs, real_names, was=False),
        lost=_changes(pairs, real_names, was=True),
        notices=(
            *_rule_warnings(a, b, folders),
            *_warnings(a, b, unscored),
            *_triage_warnings(a, b),
            *_label_warnings(a, b),
            *_notes(a, b, len(set(prs)), difference),
            *grade_notes(a, b),
            *([tuned] if versions > 1 else []),
        ),
    )


def verdict_of(interval: Interval | None, a: RunRecord, b: RunRecord) -> tuple[ChangeVerdict, bool]:
    """Return the verdict on a difference with this interval, and whether it was withheld.

    A verdict is withheld, and so is "cannot tell", if the run that leads is not credible.
    """
    if not interval or interval[0] <= 0 <= interval[1]:
        return "cannot tell", False
    if (b if interval[0] > 0 else a).summary.credible is False:
        return "cannot tell", True
    return "better" if interval[0] > 0 else "worse", False


def _by_origin(
    pairs: Sequence[tuple[Score, Score]], a: RunRecord, b: RunRecord
) -> dict[TruthOrigin, RecallChange]:
    changes = {}
    for origin in sorted({score.origin for _, score in pairs}):
        own = [
            (first.match, second.match, comment_key(first)[:2])
            for first, second in pairs
            if second.origin == origin
        ]
        difference, interval = paired_difference(*zip(*own, strict=True))
        verdict, _ = verdict_of(interval, a, b)
        changes[origin] = RecallChange(
            verdict=verdict, difference=difference, difference_ci=interval, substantive=len(own)
        )
    return changes


def precision_change(a: RunRecord, b: RunRecord) -> PrecisionChange:
    """Compare precision on the revisions that both runs have reviewed.

    The interval allows for either outcome of each unscored finding.
    """
    shared = set.intersection(
        *(
            {_key(revision) for revision in run.revisions if not (revision.error or revision.quiet)}
            for run in (a, b)
        )
    )
    first, second = _outcomes(a, shared), _outcomes(b, shared)
    before, after = (
        [(outcomes[True], outcomes[None], outcomes.total()) for outcomes in by_pull]
        for by_pull in (first, second)
    )
    difference, interval = bounded_ratio_difference(before, after)
    failed = any(revision.error for run in (a, b) for revision in run.revisions)
    return PrecisionChange(
        verdict="cannot tell" if failed else verdict_of(interval, a, b)[0],
        difference=difference,
        difference_ci=interval,
        unscored=sum(outcomes[None] for outcomes in (*first, *second)),
    )


def _key(revision: ReviewedRevision) -> tuple[str, PullNumber, int]:
    return (revision.repo or "").lower(), revision.pr or 0, revision.revision


def _outcomes(run: RunRecord, shared: set[tuple[str, PullNumber, int]]) -> list[Counter[bool | None]]:
    by_pull = {
        key[:2]: Counter[bool | None]() for key in sorted(shared, key=lambda key: (key[0], in_order(key[1])))
    }
    for revision in run.revisions:
        if (key := _key(revision)) in shared:
            by_pull[key[:2]].update(finding.match for finding in revision.findings)
    return list(by_pull.values())


def _side(run: RunRecord, differing: Sequence[str]) -> ComparedRun:
    summary, settings = run.summary, run.settings or {}
    return ComparedRun(
        run=run.id,
        persona=run.persona.name if run.persona else None,
        model=summary.model.full_name if summary.model else None,
        isolation=summary.isolation,
        matched=summary.matched,
        substantive=summary.substantive,
        unscored=summary.unscored,
        recall=summary.recall,
        recall_ci=summary.recall_ci,
        credible=summary.credible,
        by_origin=summary.by_origin,
        twin_recall=summary.controls.twin_recall,
        twins=summary.controls.twins,
        findings=summary.findings,
        findings_matched=summary.findings_matched,
        findings_unscored=summary.findings_unscored,
        precision=summary.precision,
        precision_ci=summary.precision_ci,
        f1=summary.f1,
        labels=summary.labels.used if summary.labels else 0,
        **summary.grade_figures(),
        failed_calls=summary.failed_calls,
        settings={name: settings.get(name) for name in differing},
    )


def _changes(pairs: Sequence[tuple[Score, Score]], real_names: RealNames, *, was: bool) -> tuple[Change, ...]:
    """Return the comments whose outcome `was` this in run A, and is the opposite in run B."""
    changed_pairs = (
        (restored(before, real_names), restored(after, real_names))
        for before, after in pairs
        if before.match is was and after.match is (not was)
    )
    return tuple(
        Change(
            repo=after.repo,
            pr=before.pr,
            id=before.id,
            path=after.path,
            diff_hunk=after.diff_hunk,
            span=after.span,
            body=after.body,
            review_a=before.review,
            review_b=after.review,
            reason_a=before.reason,
            reason_b=after.reason,
            bug=_bug_of(before, after),
        )
        for before, after in changed_pairs
    )


def _bug_of(before: Score, after: Score) -> ScoredBug | None:
    """Return what both runs know of a bug. A baseline has no fix, so the other run's is taken."""
    bug = after.bug if after.bug and after.bug.fix_patch else before.bug
    return bug and bug.replace(review_place="", twin=None)


def _rule_warnings(a: RunRecord, b: RunRecord, folders: Sequence[str | None]) -> Iterator[Notice]:
    for name, run, other, folder in (("A", a, b, folders[0]), ("B", b, a, folders[1])):
        if has_earlier_rules(run, other):
            text = (
                "It was judged under earlier rules, which alone can move a recall, so only comments that are "
                f"substantive in both count. To rescore its reviews: {rescoring_command(run, other, folder)}"
            )
        elif _had_weaker_rules(run, other):
            text = (
                "An earlier release scored it, which read less of a long review and called a run credible "
                f"more readily. To rescore its reviews: {rescoring_command(run, other, folder)}"
            )
        elif _lacked_distant_matches(run, other):
            text = (
                "An earlier release scored it, which compared a comment only with findings near it. To "
                f"rescore its reviews: {rescoring_command(run, other, folder)}"
            )
        else:
            continue
        yield replace(Stage.RESULT.warning("earlier_rules", text), about=name)


def _had_weaker_rules(run: RunRecord, other: RunRecord) -> bool:
    """Return whether today's rules, which `other` had, might give `run` another recall or verdict."""
    shape = run.summary.reviews
    is_earlier = shape.read_characters < other.summary.reviews.read_characters
    return is_earlier and bool(shape.over_length or run.summary.is_credible_by_earlier_rule)


def _lacked_distant_matches(run: RunRecord, other: RunRecord) -> bool:
    """Return whether `other` was credited for a finding far from its comment, as `run` could not be."""
    has_credit = any(score.match and score.review_place for score in other.scores)
    return has_credit and "match_elsewhere" not in run.summary.judge.questions


def _warnings(a: RunRecord, b: RunRecord, unscored: int) -> Iterator[Notice]:
    for name, run in (("A", a), ("B", b)):
        yield from (
            replace(notice, about=name) for notice in run.summary.notices if notice.level == "warning"
        )
    if unscored:
        yield Stage.RESULT.warning(
            "unscored",
            f"Unscored in one run or both: {unscored}. The interval allows for either outcome of each.",
        )
    models = [run.summary.model.fingerprint if run.summary.model else None for run in (a, b)]
    if models[0] != models[1] and (a.persona and a.persona.sha256) != (b.persona and b.persona.sha256):
        yield Stage.RESULT.warning(
            "other_model", "The model or its sandbox differs too, so a difference need not be the persona's."
        )
    for name, run, other in (("A", a, b), ("B", b, a)):
        if is_less_isolated(run.summary.isolation, other.summary.isolation):
            text = (
                f"It is labelled {run.summary.isolation}, and the other run {other.summary.isolation}. "
                f"Nothing shows that it was made without sight of the real {nouns_of(b.summary).truth.many} "
                "or the later code."
            )
            yield replace(Stage.RESULT.warning("less_isolated", text), about=name)


def is_less_isolated(label: str, other: str) -> bool:
    """Return whether a reviewer with this label could have seen the answers, and the other could not."""
    return label in NOT_ISOLATED and other not in NOT_ISOLATED


def _triage_warnings(a: RunRecord, b: RunRecord) -> Iterator[Notice]:
    """Warn of comments that only one run counted. Only a baseline's triage may differ from the other's."""
    first = {comment_key(score): score.substantive for score in a.scores if score.parsed}
    differing = sum(
        score.parsed and first.get(comment_key(score)) is (not score.substantive) for score in b.scores
    )
    if differing and a.summary.judge.is_same_as(b.summary.judge):
        nouns = nouns_of(b.summary)
        yield Stage.RESULT.warning(
            "other_triage",
            f"{capital(nouns.truth.many)} left out, as they are {nouns.confirmed} in only one of the two: "
            f"{differing}. A dataset with its triage frozen prevents that.",
        )


def _label_warnings(a: RunRecord, b: RunRecord) -> Iterator[Notice]:
    """Say which runs have labels. Unless both are wholly labelled, those alone can make a difference."""
    is_whole = all(run.summary.labels and not run.summary.labels.left for run in (a, b))
    for name, labels in (("A", a.summary.labels), ("B", b.summary.labels)):
        if not labels:
            continue
        text = f"Labels that replace the judge's verdicts in it: {labels.used:,}."
        uneven = f"{text} A difference may come from the labels, and not from the reviewer."
        notice = Stage.RESULT.note("labelled", text) if is_whole else Stage.RESULT.warning("labelled", uneven)
        yield replace(notice, about=name)


def _notes(a: RunRecord, b: RunRecord, prs: int, difference: float | None) -> Iterator[Notice]:
    note, nouns = Stage.RESULT.note, nouns_of(b.summary)
    truth, pull = nouns.truth, nouns.pull
    before, after = (run.summary.controls.false_alarm_rate for run in (a, b))
    if before is not None and after is not None and f"{before:.0%}" != f"{after:.0%}":
        text = (
            f"False alarms went from {before:.0%} to {after:.0%} of decoys. The verdict is on recall alone."
        )
        yield note("false_alarms_changed", text)
    if prs == 0:
        yield note("no_recall", f"No {truth.one} is {nouns.confirmed}, so there is no recall to compare.")
    if prs == 1:
        yield note(
            "no_interval",
            f"One {pull.one} gives no interval, since {pull.many} are the unit. {capital(nouns.add_more)}.",
        )
    if difference == 0:
        yield note(
            "no_difference",
            f"The runs matched equally many {truth.many}, so no number of {pull.many} can be estimated.",
        )
    if len(a.scores) != len(b.scores):
        yield note(
            "shared_diffs_only", f"Only {truth.many} and findings on a diff that both runs have are compared."
        )
    if b.summary.judge.baseline:
        yield OVERLAP_JUDGED
    if not all("context" in (run.settings or {}) for run in (a, b)):
        yield note(
            "settings_unknown", "A run was stored without its settings, so more may differ than is listed."
        )
