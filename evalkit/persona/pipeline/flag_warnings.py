"""Warnings about the user's flags: those without effect, and those that put a score in doubt."""

from collections.abc import Iterator

from evalkit.models.spec import ModelSpec
from evalkit.notices import Notice, Stage
from evalkit.persona.settings import JUDGES, REVIEWERS, PersonaSettings
from evalkit.settings import flag, no_effect


def flag_warnings(
    settings: PersonaSettings, reviewer: ModelSpec | None = None, judge: ModelSpec | None = None
) -> Iterator[Notice]:
    """Yield every warning that can be given before a command starts to work with these models."""
    yield from settings.no_effect_warnings([reviewer] if reviewer else [], [judge] if judge else [])
    for name, model, rivals in (("review_option", reviewer, REVIEWERS), ("judge_option", judge, JUDGES)):
        if model and settings.chosen(*rivals):
            yield from model.idle_options(flag(name))
    is_linter = reviewer and reviewer.tool and reviewer.tool.kind == "linter"
    if is_linter and (idle := settings.chosen("persona", "review_prompt")):
        yield no_effect(list(map(flag, idle)), "a linter takes no instructions")
    if reviewer and reviewer.gateway:
        yield from reviewer.gateway.idle_options("--gateway-option")
        if reviewer.gateway.kind != "llama" and reviewer.gateway.options.context_tokens:
            text = "--gateway-option: context_tokens has no effect, since the agent writes its own prompts."
            yield Stage.SETTINGS.warning("no_effect", text)
    yield from risks(settings)


def unjudged_warnings(settings: PersonaSettings) -> Iterator[Notice]:
    """Warn of the flags that were given though no judge is to run, as when only labels are applied."""
    for name in settings.named:
        yield Stage.SETTINGS.warning("no_effect", f"{flag(name)} has no effect, since no judge is named.")


def risks(settings: PersonaSettings) -> Iterator[Notice]:
    """Warn where the settings leave a way to a score that was not earned."""
    gated = {"min_recall": "recall", "min_precision": "precision", "max_noise": "noise"}
    for name in settings.chosen(*gated) if settings.controls == "none" else ():
        yield Stage.SETTINGS.warning(
            "gate_on_trust",
            f"{flag(name)} takes the {gated[name]} on trust: with --controls none, "
            "nothing shows that it was earned.",
        )
