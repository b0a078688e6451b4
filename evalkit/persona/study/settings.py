"""Every setting of a study that STUDY.toml does not hold, with its default."""

from dataclasses import dataclass
from pathlib import Path

from evalkit.settings import RunSettings, setting


@dataclass(frozen=True, kw_only=True)
class StudySettings(RunSettings):
    file: Path | None = setting(None, decisive=False)
    example: bool = setting(False, decisive=False)
    outdir: Path = setting(Path("study-run"), decisive=False)
    refresh: bool = setting(False, decisive=False)
    check_judge: bool | None = None
