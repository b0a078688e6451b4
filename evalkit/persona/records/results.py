"""What a persona eval finds: a score for each comment, their summary, and the stored record of a run."""

from typing import Literal

from pydantic import Field, computed_field

from evalkit.models.dry_run import ExpectedCalls
from evalkit.models.model import Identity, Isolation
from evalkit.models.usage import CallCounts, Spending, Usage
from evalkit.notices import Stage
from evalkit.persona.records.exchanges import GatewayFacts, ShownExchange
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.grades import NOISY, USEFUL, GradeFigures, GradeOrNone, Worth
from evalkit.persona.records.labels import LabelFigures
from evalkit.persona.records.lines import CommentPlace, ConcernKind, Evidence, FilePatch, Span, TruthOrigin
from evalkit.persona.records.nouns import BugCount, origins_of
from evalkit.persona.records.real_names import RealNames
from evalkit.persona.records.receipt import ReviewReceipt
from evalkit.persona.records.targets import PullNumber
from evalkit.persona.settings import ControlLevel
from evalkit.persona.tasks import TASKS, TaskName
from evalkit.stats.proportions import Interval
from evalkit.store.records import Record, RecordWithNotices, Version1, is_none
from evalkit.store.stored_settings import StoredSettings

Status = Literal["matched", "missed", "uncatchable", "unscored", "not substantive"]
FindingStatus = Literal["matched", "unmatched", "unscored"]

# The notices that other code looks for.
NOT_CREDIBLE = "not_credible"
USEFUL_NOT_CREDIBLE = "useful_not_credible"
OVERLAP_JUDGED = Stage.JUDGE.note(
    "overlap_judged",
    "The judge is overlap, a rough baseline that counts shared words. A model judges better.",
)
SELF_JUDGED = Stage.JUDGE.warning(
    "self_judged",
    "The reviewer is also the judge, and models favour their own text. Use another model to judge.",
)
EXAMPLE_REVIEWER = Stage.REVIEW.note(
    "example_reviewer",
    "The reviewer is the example's, a baseline that follows fixed rules. It is not a language model.",
)


class TwinScore(Record):
    """What the reviewer said on a bug's repaired twin. A match there shows a guess or a memory."""

    match: bool | None  # null if a call failed
    review: str  # the finding that matched, or else the first
    reason: str
    findings: tuple[Finding, ...]


class ScoredBug(Record):
    """The part of a score that only a bug has."""

    fix: str | None
    fix_patch: str
    evidence: Evidence | None
    change_lines: int
    review_place: str = ""  # the path and line of the score's finding
    twin: TwinScore | None = None  # null if it has no twin, or that was not reviewed


class Score(Record):
    """One line of a scores file: a real comment, the review of its hunk, and the judge's verdicts."""

    id: int
    substantive: bool  # true where triage failed, so that the comment stays in the denominator
    match: bool | None  # null is unscored
    parsed: bool
    version: Version1 = 1
    status: Status  # an uncatchable comment that was matched anyway is "matched"
    catchable: bool
    kind: ConcernKind | None = Field(None, exclude_if=is_none)  # the kind of concern
    triaged: bool
    judged: bool  # whether the judge compared the two; a (clean) review needs no judge
    reason: str  # the judge's, or why there is no verdict
    votes: dict[str, bool] | None = Field(None, exclude_if=is_none)  # by judge, where there are several
    triage_reason: str
    verbatim: bool  # the review repeats the comment word for word
    no_persona_match: bool | None = None
    labelled: bool = Field(False, exclude_if=lambda labelled: not labelled)  # a person's label decides it
    repo: str | None = None
    pr: PullNumber | None
    reviewer: str | None = None
    path: str | None
    diff_hunk: str | None
    span: Span = 1
    body: str
    comment_sha256: str | None = None  # the digest of the comment as written, before scrubbing
    review: str
    # How many lines below the comment that finding was left, or above it if negative.
    review_offset: int = Field(0, exclude_if=lambda offset: not offset)
    # The path and line of that finding, if it lies elsewhere and names the comment's code.
    review_place: str = Field("", exclude_if=lambda place: not place)
    url: str | None
    place: CommentPlace | None = Field(None, exclude_if=is_none)  # in the whole-PR task
    bug: ScoredBug | None = Field(None, exclude_if=is_none)

    @property
    def origin(self) -> TruthOrigin:
        return "bug" if self.bug else "comment"


class JudgedFinding(Finding):
    """A finding with the judge's verdict on it."""

    status: FindingStatus
    comments: tuple[int, ...]  # the ids of the comments that it is credited with
    reason: str
    # The rest is for a graded run.
    grade: GradeOrNone | None = Field(None, exclude_if=is_none)
    grade_reason: str = Field("", exclude_if=lambda reason: not reason)
    repeat: bool = Field(False, exclude_if=lambda repeat: not repeat)  # another finding has said the same

    @property
    def match(self) -> bool | None:
        return None if self.status == "unscored" else self.status == "matched"

    @property
    def worth(self) -> Worth:
        """What a graded finding is worth. One that matched is useful, whatever its grade."""
        if self.match or (self.grade in USEFUL and not self.repeat):
            return "useful"
        if self.match is None:
            return "unknown"
        if self.repeat or self.grade in NOISY:
            return "noise"
        return "unsure" if self.grade == "unsure" else "unknown"


class ReviewedRevision(Record):
    """A PR at one commit, with the findings on it."""

    version: Version1 = 1
    repo: str | None
    pr: PullNumber | None
    revision: int
    commit: str | None
    files: tuple[FilePatch, ...]  # in a large run, only the lines near a comment or a finding
    lines_left_out: int
    findings: tuple[JudgedFinding, ...]
    over_budget: int
    parts: int
    error: str | None
    quiet: bool = Field(False, exclude_if=lambda quiet: not quiet)  # its PR has no comment and no bug


class DecoyReview(Record):
    """What the model said about a hunk that nobody commented on."""

    repo: str | None
    pr: PullNumber | None
    id: int
    path: str | None
    diff_hunk: str | None
    span: Span = 1
    review: str  # the review, or why there is none
    status: Literal["false alarm", "no comment", "failed"]


class Tally(Record):
    """How many of some substantive comments were matched."""

    matched: int
    substantive: int


class OriginRecall(Tally):
    """The recall on the bugs alone, or on the comments alone."""

    recall: float | None = None
    recall_ci: Interval | None = None


class ByOrigin(Record):
    """A run's recall on each kind of truth."""

    bug: OriginRecall = OriginRecall(matched=0, substantive=0)
    comment: OriginRecall = OriginRecall(matched=0, substantive=0)


class PullTally(Record):
    """The counts of one pull request."""

    repo: str | None = None
    pr: PullNumber | None
    matched: int
    substantive: int
    unscored: int
    comments: int
    findings: int | None = Field(None, exclude_if=is_none)  # these three are the whole-PR task's
    findings_matched: int | None = Field(None, exclude_if=is_none)
    findings_unscored: int | None = Field(None, exclude_if=is_none)


class Controls(Record):
    """The figures that show whether a recall is more than chance or indiscriminate commenting."""

    level: ControlLevel
    false_alarm_rate: float | None = None
    chance_recall: float | None = None
    no_persona_recall: float | None = None
    lift: float | None = None  # recall less no_persona_recall
    lift_ci: Interval | None = None
    decoys: int = 0  # the number that false_alarm_rate rests on
    chance_pairs: int = 0  # the number that chance_recall rests on
    transplant_recall: float | None = None  # of reviews of other code, with this code's names put in
    transplant_pairs: int = 0  # the number that transplant_recall rests on
    twin_recall: float | None = None  # the share of repaired twins in which the bug was still reported
    twins: int = 0  # the number that twin_recall rests on
    floor_recall: float | None = None  # the best of the built-in reviewers that understand nothing
    floor_reviewer: str | None = None  # what that reviewer does
    floor_comments: int = 0  # the number of comments that each such reviewer was judged on
    selectivity: float | None = None  # the share of commented hunks that drew a review, less false_alarm_rate
    selectivity_ci: Interval | None = None
    # The rest is for a graded run.
    floor_useful_rate: float | None = None  # the best of the built-in reviewers that understand nothing
    floor_findings: int = 0  # the number of findings that each such reviewer was graded on
    # The share of found bugs whose finding the judge graded useful on the culprit, and not on the twin.
    grader_twin_rate: float | None = None
    grader_twins: int = 0  # the number that grader_twin_rate rests on


class ReviewShape(Record):
    """How long the reviews were, and how many of them or of their inputs were cut."""

    mean_characters: float | None  # the mean length of the reviews that raise something
    clean_share: float | None
    judged_characters: int  # the most that the judge reads at once
    read_characters: int  # the most that it reads of one review, in all its pieces
    over_length: int  # the reviews that are longer than that
    cut_off: int
    context_trimmed: int
    hunk_trimmed: int
    hunk_only: int
    verbatim: int
    split: int | None = Field(None, exclude_if=is_none)  # revisions that took several calls


class TreeFacts(Record):
    """How many reviews had the repository's tree to read."""

    reviews: int  # the number of reviews of commented hunks, or of revisions
    without: int  # how many of those had no tree, as their commit was not found


class JudgeCheck(Record):
    """How a judge did on pairs whose answers are known."""

    right: int
    pairs: int
    needed: int
    fault: str | None = Field(None, exclude_if=is_none)  # why it failed, if it did


class JudgeFacts(Record):
    """Which judge scored a run, and how it did in its check."""

    name: str
    fingerprint: str  # covers the model, its prompts for recall, and how much of a review it reads
    questions: dict[str, str] = Field(default_factory=dict)  # each question's own fingerprint, by its name
    baseline: bool  # it is the built-in `overlap`
    check: JudgeCheck | None  # null where the check was off
    usage: Usage
    grader: str | None = None  # the fingerprint of its grading, if it graded
    grader_check: JudgeCheck | None = None
    earlier_rules: bool = Field(False, exclude_if=lambda earlier: not earlier)  # the first release's rules

    def is_same_as(self, other: "JudgeFacts") -> bool:
        """Return whether both are the same judge, on the questions that both were asked."""
        shared = self.questions.keys() & other.questions.keys()
        return self.fingerprint == other.fingerprint and all(
            self.questions[name] == other.questions[name] for name in shared
        )


class Corrected(Record):
    """Recall after allowing for the judge's measured errors."""

    recall: float
    recall_ci: Interval | None
    sensitivity: float
    specificity: float
    pairs: int


class FindingFigures(Record):
    """The figures of a task whose reviews are lists of findings. In any other task they are all null."""

    findings: int | None = None  # those within the limits
    findings_matched: int | None = None
    findings_unscored: int | None = None
    precision: float | None = None  # a lower bound where some are unscored
    precision_ci: Interval | None = None
    f1: float | None = None
    f1_ci: Interval | None = None
    findings_per_pr: float | None = None
    max_findings: int | None = None
    over_budget: int | None = None


class RecallFigures(Record):
    """The figures that every task has."""

    task: TaskName = "hunk"
    matched: int
    substantive: int
    unscored: int
    recall: float | None  # a lower bound where some are unscored
    recall_upper: float | None
    recall_ci: Interval | None  # 95%; it spans both bounds
    credible: bool | None = None  # whether it clears every control; null without controls
    by_origin: ByOrigin = ByOrigin()


class Summary(RecordWithNotices, GradeFigures, FindingFigures, RecallFigures):
    """A run's figures, side by side with how they were made. It is what --json prints."""

    isolation: Isolation
    tree: TreeFacts | None = None
    gateway: GatewayFacts | None = None
    catchable: Tally
    catchable_recall: float | None
    uncatchable: Tally
    per_pr: tuple[PullTally, ...]
    controls: Controls
    corrected: Corrected | None
    labels: LabelFigures | None = None
    comments: int
    failed_calls: int  # the reviewer's and the judge's, controls included
    first_error: str | None = None
    reviews: ReviewShape
    model: Identity | None  # null for files of the old scripts
    model_usage: Usage
    judge: JudgeFacts
    run: str | None = None  # its id in the history
    replies_left_out: int | None = None
    persona_versions: int | None = None  # how many were scored on any of these PRs, this one included
    # These three are null in a run that was stored without them.
    settings: StoredSettings | None = None
    calls: CallCounts | None = None
    cost: float | None = None  # US dollars; null too where a price is unknown

    @property
    def origins(self) -> tuple[TruthOrigin, ...]:
        """The kinds of truth that its recall rests on."""
        return origins_of(self.by_origin.bug.substantive, self.substantive, (pull.pr for pull in self.per_pr))

    @property
    def is_credible_by_earlier_rule(self) -> bool:
        """Whether an earlier release found it credible, which had no transplant and took zero as cleared."""
        return bool(self.credible) and self.controls.transplant_recall is None

    @property
    def is_posted(self) -> bool:
        """Whether it scores findings that existed already."""
        return TASKS[self.task].has_findings and self.isolation == "unverified"


class Judged(Record):
    """What the judge zone hands back."""

    summary: Summary
    receipts: tuple[ReviewReceipt, ...]  # without the persona's text
    decoys: tuple[DecoyReview, ...]
    calibration_sha256: str | None
    exchanges: tuple[ShownExchange, ...] = ()
    # What the judge has spent since it was opened. A verdict that several runs use is counted once.
    spent: Spending = Spending()
    paid: float = 0


class Estimate(RecordWithNotices):
    """What `--dry-run --json` prints. Calls are upper bounds, retries aside; tokens and dollars are rough."""

    dry_run: bool = True
    prs: int
    comments: int
    bugs: BugCount = 0  # how many of the comments are bugs
    decoys: int
    quiet_prs: int = 0  # how many of the PRs have no comment and no bug
    graded: bool = False  # whether the judge's calls include grades
    review: ExpectedCalls
    judge: ExpectedCalls
    cost: float | None

    @property
    def origins(self) -> tuple[TruthOrigin, ...]:
        return origins_of(self.bugs, self.comments)


class PersonaVersion(Record):
    """A persona as it stood for one run."""

    name: str
    sha256: str
    text: str  # as the model saw it


class RunRecord(Record):
    """The content of `run.json`: all that a report or a comparison needs. It holds the truth."""

    version: Version1 = 1
    kind: Literal["persona"] = "persona"
    id: str
    created: str  # ISO 8601, UTC
    evalkit: str
    repo: str  # the repository's name, or how many repositories there are
    reviewer: str
    persona: PersonaVersion | None
    summary: Summary
    receipts: tuple[ReviewReceipt, ...]
    scores: tuple[Score, ...]
    decoys: tuple[DecoyReview, ...] = ()
    revisions: tuple[ReviewedRevision, ...] = Field((), exclude_if=lambda revisions: not revisions)
    exchanges: tuple[ShownExchange, ...] = Field((), exclude_if=lambda exchanges: not exchanges)
    # The texts above are as the judge saw them. This table gives a user their real names.
    real_names: RealNames = Field(RealNames(), exclude_if=lambda table: not (table.lines or table.words))

    # These repeat the summary's at the top level, where a bench's record has them.
    @computed_field  # type: ignore[prop-decorator]
    @property
    def settings(self) -> StoredSettings | None:
        return self.summary.settings

    @computed_field  # type: ignore[prop-decorator]
    @property
    def calls(self) -> CallCounts | None:
        return self.summary.calls

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cost(self) -> float | None:
        return self.summary.cost
