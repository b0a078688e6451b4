"""The settings of a study that its command line takes. STUDY.toml may give most of them too."""

from dataclasses import dataclass
from pathlib import Path

from evalkit.call_settings import RunSettings, allow_setting, outdir_setting
from evalkit.persona.settings import PersonaSettings
from evalkit.settings import setting


@dataclass(frozen=True, kw_only=True)
class StudySettings(RunSettings):
    """The flags of `evalkit study`."""

    file: Path | None = None  # the command's argument
    example: bool = setting(
        False, "Run the bundled example: rule-based reviewers, no download.", stored=False
    )
    outdir: Path = outdir_setting("study-run")
    allow: tuple[str, ...] = allow_setting()
    refresh: bool = PersonaSettings.declared_as("refresh")
    check_judge: bool | None = PersonaSettings.declared_as("check_judge")
