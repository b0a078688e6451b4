"""Each kind of model, opened on this machine. A kind is imported only when it is used."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from evalkit.errors import EvalkitError, UsageError
from evalkit.models.model import Model, ModelSettings
from evalkit.models.spec import ModelSpec


def refuse_withheld_key(spec: ModelSpec, settings: ModelSettings) -> None:
    """Refuse a model whose key_env names a source's secret, which would be sent to its provider."""
    if (variable := (spec.gateway or spec).options.key_env) in settings.withheld:
        raise UsageError(f"key_env: no model gets {variable}. Put its key in another variable.")


def refuse_withheld_keys(file: Path, entries: Mapping[str, ModelSpec], settings: ModelSettings) -> None:
    """Refuse such a key in the entries of a TOML file. That is a fault of the file, not wrong usage."""
    for entry, spec in entries.items():
        try:
            refuse_withheld_key(spec, settings)
        except UsageError as cause:
            raise EvalkitError(f"{file}, {entry}: {cause}") from None


def open_here(spec: ModelSpec, settings: ModelSettings, *, under_test: bool) -> AbstractContextManager[Model]:
    """Open a model on this machine. A command that is `under_test` runs in a sandbox."""
    refuse_withheld_key(spec, settings)
    match spec.kind:
        case "overlap":
            raise UsageError("overlap only judges the persona eval. Name a model or a command here.")
        case "command" if spec.gateway:
            from evalkit.models.gateway.agent import open_agent

            return open_agent(spec, spec.gateway, settings)
        case "command" if spec.tool:
            from evalkit.models.command.tools import open_tool

            return open_tool(spec.tool, settings)
        case "command" if under_test:
            from evalkit.models.command.shell import open_sandboxed_command

            return open_sandboxed_command(spec.target, settings)
        case "command" | "broker":
            from evalkit.models.command.shell import open_host_command

            env = {name: value for name, value in os.environ.items() if name not in settings.withheld}
            return open_host_command(spec.target, settings, env, spec.options)
        case "llama":
            from evalkit.models.llama.client import open_llama

            return open_llama(spec, settings)
        case _:
            from evalkit.models.hosted.client import open_hosted

            return open_hosted(spec, settings)
