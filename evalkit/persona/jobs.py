"""What each zone is asked to do. A job crosses to the zone's process as JSON."""

from pathlib import Path
from typing import Literal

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
