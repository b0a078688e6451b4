"""What each zone is asked to do. A job crosses to the zone's process as JSON."""

from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from evalkit.models.model import Identity, Isolation, ModelSettings
from evalkit.models.spec import ModelSpec
from evalkit.models.usage import CallCounts, Spending, Usage
from evalkit.persona.records.findings import FindingLimits
from evalkit.persona.records.layout import PersonaFolder, findings_of
from evalkit.persona.records.results import JudgeCheck, ReviewedRevision, Score
from evalkit.persona.records.targets import PullId, Repository
from evalkit.persona.settings import ContextKind, ControlLevel, PersonaSettings, TaskName
from evalkit.store.records import Record, is_none, iter_jsonl
from evalkit.store.stored_settings import StoredSettings


class Selection(Record):
    """Whose comments on which pull requests: from a dataset, or else from one repository on GitHub."""

    dataset: Path | None = None
    repos: tuple[str, ...] = ()  # of the dataset
    repository: Repository | None = None
    github_url: str | None = None
    reviewer: str | None = None
    prs: tuple[int | PullId, ...] = ()
    last: int | None = None


class Purpose(Record):
    """What prepared files are for."""

    task: TaskName = "hunk"
    posted: bool = False  # no reviewer runs, so a comment needs no diff
    posted_by: str | None = None


class PrepJob(Selection):
    purpose: Purpose = Purpose()
    outdir: Path
    example: bool = False  # take the bundled prepared files; `prs` may narrow them
    context: ContextKind = PersonaSettings.context
    persona: Path | None = None
    system: str | None = None  # the reviewer's system prompt, which must quote no comment either
    review_prompt: Path | None = None  # nor must this
    refresh: bool = False
    tree: bool = False
    clones: tuple[Path, ...] = ()


class PreparedPull(Record):
    repo: str
    pr: int
    stem: str
    comments: int
    replies: int  # left out
    decoys: int
    without_context: int  # comments whose commit is gone. The whole-PR task leaves them out
    without_tree: int | None = Field(None, exclude_if=is_none)  # comments, under --tree
    reused: bool


class Prepared(Record):
    repo: str  # or how many
    reviewer: str
    pulls: tuple[PreparedPull, ...]  # only those with comments
    skipped: dict[int | str, str]  # the others, each with the reason; `repo#pr` among several repositories
    persona: Path | None  # the scrubbed copy
    dataset_sha256: str | None = None
    first_format: int = 0  # PRs whose files are from before hunks had a span
    histories: tuple[Path, ...] = ()  # of the clones, which no sandbox may see
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class HandOverJob(Record):
    """Check instructions against PRs that are prepared already, and scrub the persona."""

    outdir: Path
    pulls: tuple[PreparedPull, ...]
    persona: Path | None = None
    copy_to: Path | None = None
    system: str | None = None


class ReviewFiles(Record):
    """One PR's blind hunks or diffs, and the file for their reviews."""

    hunks: Path
    reviews: Path


class ReviewJob(Record):
    pulls: tuple[ReviewFiles, ...] = ()
    model: ModelSpec
    settings: ModelSettings
    persona: Path | None
    controls: ControlLevel
    prompt: Path | None  # in place of the bundled one
    review_chars: int
    context_chars: int | None
    max_tokens: int | None
    temperature: float | None
    clean: tuple[str, ...] = ()
    budget: FindingLimits | None = None  # only the whole-PR task has one
    tree: bool = False
    cache: Path | None = None  # that several runs share; else beside the reviews

    @property
    def opening(self) -> object:
        """The same for jobs that one open model can serve."""
        return self.model, self.settings.sandbox, self.tree


class ReviewJobs(Record):
    """Of one model, which is opened once."""

    jobs: tuple[ReviewJob, ...]


class PostingJob(Record):
    """Freeze findings that exist already: a bot's, which prep kept, or else those of a file."""

    outdir: Path
    stems: tuple[str, ...] = ()
    posted_by: str | None
    findings: Path | None
    budget: FindingLimits


class Reviewed(Record):
    hunks: int  # or revisions
    calls: int  # controls included. `review --json` has always had this key, so it stays a number
    failed: int
    first_error: str | None
    isolation: Isolation
    sandbox: str | None
    model: Identity
    prompt_sha256: str
    persona_sha256: str | None
    calls_made: int
    calls_reused: int
    cost: float | None
    paid: float = 0  # counted only under --max-cost
    seconds: float | None = None  # that a call took, the median
    settings: StoredSettings = Field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def spent(self) -> Spending:
        return Spending(calls=CallCounts(made=self.calls_made, reused=self.calls_reused), cost=self.cost)


class Attempted(Record):
    """One of a model's jobs. After one that was `stopped`, no other follows."""

    reviewed: Reviewed | None = None
    stopped: str | None = None
    paid: float  # for all of them so far


class JudgeChoice(Record):
    model: ModelSpec
    settings: ModelSettings
    prompts: Path | None  # a folder with triage.md, match.md or both
    review_chars: int


class JudgeFiles(Record):
    """One PR's frozen reviews and truth, and the file for its scores."""

    reviews: Path
    truth: Path
    scores: Path

    @classmethod
    def of(cls, folder: PersonaFolder, stem: str) -> "JudgeFiles":
        return cls(reviews=folder.reviews(stem), truth=folder.truth(stem), scores=folder.scores(stem))


class Checked(Record):
    check: JudgeCheck | None
    usage: Usage
    spent: Spending
    paid: float = 0


class JudgeJob(Record):
    pulls: tuple[JudgeFiles, ...] = ()
    judge: JudgeChoice
    check_judge: bool | None  # None: on for a model, off for a command and `overlap`
    controls: ControlLevel
    calibration: Path | None
    clean: tuple[str, ...] = ()
    checked: Checked | None = None  # where that was done before the reviews
    panel: dict[str, JudgeChoice] = Field(default_factory=dict)  # by name, where several vote; `judge` is one
    cache: Path | None = None  # that several runs share; else beside the scores

    @property
    def choices(self) -> list[JudgeChoice]:
        return [*self.panel.values()] or [self.judge]

    def checks(self, choice: JudgeChoice) -> bool:
        by_default = choice.model.kind not in ("command", "overlap")
        return by_default if self.check_judge is None else self.check_judge

    @property
    def checks_judge(self) -> bool:
        return any(map(self.checks, self.choices))

    def with_settings(self, change: Callable[[ModelSettings], ModelSettings]) -> "JudgeJob":
        def changed(choice: JudgeChoice) -> JudgeChoice:
            return choice.replace(settings=change(choice.settings))

        panel = {name: changed(choice) for name, choice in self.panel.items()}
        return self.replace(judge=changed(self.judge), panel=panel)

    def read_scores(self) -> tuple[Score, ...]:
        """Once the judge has written them."""
        return tuple(score for files in self.pulls for score in iter_jsonl(files.scores, Score, own=True))

    def read_revisions(self, task: TaskName) -> tuple[ReviewedRevision, ...]:
        paths = [findings_of(files.scores) for files in self.pulls] if task == "pr" else []
        return tuple(line for path in paths for line in iter_jsonl(path, ReviewedRevision, own=True))


class JudgeJobs(Record):
    """Of one judge or panel, which is opened once."""

    jobs: tuple[JudgeJob, ...]


class Ready(Record):
    """A zone's word that it found nothing wrong."""
