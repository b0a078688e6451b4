"""Warnings about the user's flags: those without effect, and those that put a score in doubt."""

from collections.abc import Iterator

from evalkit.isolation.guard import git_history_in, real
from evalkit.models.roles import idle_model_flags
from evalkit.models.spec import ModelSpec
from evalkit.persona.pipeline.job_builder import GATES, JUDGES, is_bundled
from evalkit.persona.settings import REVIEWERS, PersonaSettings
from evalkit.settings import flag


def idle_source_flags(spec: PersonaSettings) -> Iterator[str]:
    if is_bundled(spec):
        reason = "the example brings its own comments"
        yield from spec.without_effect(reason, "org", "reviewer", "github_url", "refresh")
    elif spec.dataset and not (spec.tree and not spec.clone):
        yield from spec.without_effect("a dataset needs no network", "github_url")
    if spec.resolved_task == "pr":
        yield from spec.without_effect("the whole-PR task shows the whole diff", "context")
    if not spec.tree:
        yield from spec.without_effect("it is for --tree", "clone")
    if spec.repo and "/" in spec.repo:
        yield from spec.without_effect("--repo names the owner", "org")


def idle_call_flags(
    spec: PersonaSettings, reviewer: ModelSpec | None, judge: ModelSpec | None
) -> Iterator[str]:
    yield from idle_model_flags(spec, [reviewer] if reviewer else [], [judge] if judge else [])
    for name, model, rivals in (("review_option", reviewer, REVIEWERS), ("judge_option", judge, JUDGES)):
        if spec.chosen(*rivals):
            yield from model.idle_options(flag(name)) if model else ()
        else:
            yield from spec.without_effect("no model is named for it", name)
    if reviewer and reviewer.gateway:
        yield from reviewer.gateway.idle_options("--gateway-option")
        if reviewer.gateway.kind != "llama" and reviewer.gateway.options.context_tokens:
            yield "--gateway-option: context_tokens has no effect, since the agent writes its own prompts."
    elif not spec.gateway:
        yield from spec.without_effect("it is for --gateway", "gateway_calls", "gateway_option")
    if reviewer and not reviewer.is_command:
        yield from spec.without_effect("only a command can read files", "tree", "clone")
    if reviewer and reviewer.is_command:
        yield from spec.without_effect("a command sets its own", "temperature", "max_tokens")
    if spec.is_posted:
        idle = "persona review_prompt context_chars temperature max_tokens clean tree gateway"
        yield from spec.without_effect("no reviewer runs", *idle.split())
    if spec.resolved_task == "hunk":
        yield from spec.without_effect("it is for --task pr", "max_findings", "only_changed")
    if spec.context == "hunk" == spec.resolved_task:
        yield from spec.without_effect("--context hunk shows none", "context_chars")
    if judge and judge.kind == "overlap":
        yield from spec.without_effect("overlap takes no prompt", "judge_prompts")
        if not reviewer:
            yield from spec.without_effect("overlap makes no call", "timeout", "jobs", "fresh")
    if spec.dry_run:
        yield from spec.without_effect("--dry-run gives no recall", *GATES)


def risks(spec: PersonaSettings, reviewer: ModelSpec | None) -> Iterator[str]:
    """Where the settings leave a way to a score that was not earned."""
    for mount in spec.mount if reviewer and reviewer.is_sandboxed else ():
        if found := git_history_in(mount):
            yield (
                f"--mount {mount} holds a git history ({found}). If that is the repository under review, its "
                "later commits hold the fixes. Mount a folder without it."
            )
        elif clone := next((one for one in spec.clone if real(mount).is_relative_to(real(one))), None):
            yield (
                f"--mount {mount} lies in the clone {clone}, whose files may hold the fixes. "
                "Mount no code that is under review."
            )
    for name in spec.chosen("min_recall", "min_precision") if spec.controls == "none" else ():
        yield (
            f"{flag(name)} takes the {name.removeprefix('min_')} on trust: with --controls none, "
            "nothing shows that it was earned."
        )
