"""The judge that a command which writes a dataset may be given, to store its triage."""

from typing import TYPE_CHECKING

from evalkit.call_settings import CallSettings
from evalkit.persona.settings import JUDGES, PersonaSettings, SourceSettings
from evalkit.settings import flag, no_effect

if TYPE_CHECKING:
    from evalkit.persona.records.jobs import JudgeJob

OF_THE_JUDGE = " ".join(("judge_option", "judge_prompts", *CallSettings.declarations()))


def optional_judge(settings: PersonaSettings) -> "JudgeJob | None":
    """Return the judge that the settings name, if any, and warn of the flags that have no effect."""
    from evalkit.notices import announce

    if not settings.chosen(*JUDGES):
        idle = [flag(name) for name in settings.chosen(*OF_THE_JUDGE.split())]
        announce(settings.no_effect_warnings(among=SourceSettings.declarations()))
        announce([no_effect(idle, "no judge is named")] if idle else [])
        return None

    from evalkit.persona.pipeline.flag_warnings import flag_warnings
    from evalkit.persona.pipeline.job_builder import judge_job

    judge = judge_job(settings)
    announce(flag_warnings(settings, judge=judge.sole_judge))
    return judge
