"""Every setting of a persona eval, with its default."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evalkit.settings import RunSettings, setting

ControlLevel = Literal["none", "basic", "full"]
ContextKind = Literal["pr", "hunk"]
REVIEWERS = ("review_cmd", "review_model", "broker_cmd")
TaskName = Literal["hunk", "pr"]

HUNK_CONTEXT_CHARS = 48_000


@dataclass(frozen=True, kw_only=True)
class PersonaSettings(RunSettings):
    # The comments
    example: bool = setting(False, decisive=False)  # stored as the settings that it stands for
    dataset: Path | None = None
    org: str | None = setting(None, decisive=False)  # stored as part of `repo`
    repo: str | None = None
    reviewer: str | None = None
    prs: str | None = None
    last: int | None = setting(None, least=1, decisive=False)  # stored as the `prs` that it chose
    github_url: str | None = setting(None, decisive=False)
    refresh: bool = setting(False, decisive=False)
    context: ContextKind = "pr"

    # What is asked
    task: TaskName | None = None  # see `resolved_task`
    max_findings: int = setting(10, least=1, most=1000)
    only_changed: bool = False

    # Findings that exist already, in place of a model
    posted_by: str | None = None
    findings: Path | None = None

    # The model under test
    persona: Path | None = None
    review_cmd: str | None = None
    review_model: str | None = None
    broker_cmd: str | None = None
    review_option: tuple[str, ...] = ()
    review_prompt: Path | None = None
    context_chars: int | None = setting(None, least=0)  # HUNK_CONTEXT_CHARS; no limit for a whole PR
    max_tokens: int | None = setting(None, least=1)
    temperature: float | None = setting(None, least=0, most=2)

    # What a command has besides its prompt
    tree: bool = False
    clone: tuple[Path, ...] = setting((), decisive=False)
    gateway: str | None = None
    gateway_calls: int = setting(50, least=1, most=10_000)
    gateway_option: tuple[str, ...] = ()

    # The judge
    judge_cmd: str | None = None
    judge_model: str | None = None
    judge_option: tuple[str, ...] = ()
    judge_prompts: Path | None = None
    review_chars: int = setting(4000, least=100)
    check_judge: bool | None = None
    calibration: Path | None = None
    controls: ControlLevel = "basic"
    clean: tuple[str, ...] = ()

    outdir: Path = setting(Path("eval-run"), decisive=False)
    min_recall: float | None = setting(None, least=0, most=1, decisive=False)
    max_false_alarms: float | None = setting(None, least=0, most=1, decisive=False)
    min_precision: float | None = setting(None, least=0, most=1, decisive=False)

    @property
    def is_posted(self) -> bool:
        """Whether the findings exist already."""
        return self.posted_by is not None or self.findings is not None

    @property
    def resolved_task(self) -> TaskName:
        return self.task or ("pr" if self.is_posted else "hunk")
