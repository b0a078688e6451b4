"""From a spec to a model, held as its role demands. Each kind is imported only when it is used."""

import os
from contextlib import AbstractContextManager

from evalkit.errors import UsageError
from evalkit.logs import log
from evalkit.models.model import Model, ModelSettings
from evalkit.models.spec import ModelSpec

GITHUB_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def open_subject(spec: ModelSpec, settings: ModelSettings) -> AbstractContextManager[Model]:
    """The model under test: a reviewer, or a subject of the bench."""
    if settings.ray and spec.kind in ("command", "llama"):
        from evalkit.models.cluster import open_cluster

        return open_cluster(spec, settings)
    if settings.ray:
        log.info("--ray spreads sandboxed models only. Hosted models and brokers are called from here.")
    if spec.kind == "command":
        from evalkit.models.command import open_sandboxed_command

        return open_sandboxed_command(spec.target, settings)
    return _open(spec, settings)


def open_judge(spec: ModelSpec, settings: ModelSettings) -> AbstractContextManager[Model]:
    """A judge's command runs on the host. `overlap` takes no prompt, so it cannot be opened."""
    return _open(spec, settings)


def _open(spec: ModelSpec, settings: ModelSettings) -> AbstractContextManager[Model]:
    match spec.kind:
        case "overlap":
            raise UsageError("overlap only judges the persona eval. Name a model or a command here.")
        case "command" | "broker":
            from evalkit.models.command import open_host_command

            env = {name: value for name, value in os.environ.items() if name not in GITHUB_TOKENS}
            return open_host_command(spec.target, settings, env=env)
        case "llama":
            from evalkit.models.llama import open_llama

            return open_llama(spec, settings)
        case _:
            from evalkit.models.hosted import open_hosted

            return open_hosted(spec, settings)
