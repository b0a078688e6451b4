"""What each zone is asked to do. A job crosses to the zone's process as JSON."""

from pathlib import Path
from typing import Literal

from evalkit.models.model import Isolation, ModelSettings
from evalkit.models.spec import ModelSpec
from evalkit.persona.results import ControlLevel
from evalkit.persona.targets import Repository
from evalkit.store.records import Record


class PrepJob(Record):
    outdir: Path
    example: bool = False  # take the bundled prepared files; `prs` may narrow them
    repository: Repository | None = None
    reviewer: str | None = None
    prs: tuple[int, ...] = ()
    last: int | None = None
    github_url: str | None = None
    context: Literal["pr", "hunk"] = "pr"
    persona: Path | None = None
    refresh: bool = False


class PreparedPull(Record):
    pr: int
    stem: str
    comments: int
    replies: int  # left out
    decoys: int
    without_context: int  # comments whose commit is gone, with `context="pr"`
    reused: bool


class Prepared(Record):
    repo: str
    reviewer: str
    pulls: tuple[PreparedPull, ...]  # only those with comments
    skipped: dict[int, str]  # the others, each with the reason
    persona: Path | None  # the scrubbed copy


class ReviewFiles(Record):
    """One PR's blind hunks, and the file for their reviews."""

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
    context_chars: int
    max_tokens: int | None
    temperature: float | None


class Reviewed(Record):
    hunks: int
    calls: int  # controls included
    failed: int
    first_error: str | None
    isolation: Isolation
    sandbox: str | None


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


class JudgeJob(Record):
    pulls: tuple[JudgeFiles, ...] = ()
    judge: JudgeChoice
    check_judge: bool | None  # None: on for a model, off for a command and `overlap`
    controls: ControlLevel
    calibration: Path | None

    @property
    def checks_judge(self) -> bool:
        by_default = self.judge.model.kind not in ("command", "overlap")
        return by_default if self.check_judge is None else self.check_judge
