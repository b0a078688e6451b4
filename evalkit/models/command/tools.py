"""A tool as a model: finding its programs, and running its preset's script in the sandbox."""

import glob
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.isolation.backends import choose_backend
from evalkit.isolation.bwrap.installs import find_program
from evalkit.isolation.sandbox import SandboxSettings
from evalkit.isolation.streams import stderr_tail
from evalkit.models.command.files import names_a_path, stamp
from evalkit.models.command.line import words
from evalkit.models.command.shell import CommandModel, open_sandboxed_command
from evalkit.models.model import ModelSettings, Request
from evalkit.models.tool import FUNCTION, SHOW_VERSION, Tool, ToolFacts
from evalkit.store.digests import digest

_VERSION = re.compile(r"(?<![\w.])v?(\d+(?:\.\d+)+(?:[-+.]?[A-Za-z][\w.]{0,30})?)")
_IN_DOCKER = "Under Docker the programs are the image's. Name one that has bash and the tool with --image."


def find_programs(tool: Tool) -> dict[str, Path | None]:
    """Return where each of the tool's programs is on this machine, or None for one that is missing."""

    def find(name: str) -> Path | None:
        places = [*(str(folder / name) for folder in tool.folders), name]
        return next(filter(None, map(find_program, places)), None)

    return {name: find(name) for name in tool.programs}


def require_installed(tool: Tool, sandbox: SandboxSettings) -> None:
    """Refuse a tool that this machine lacks, unless it is to come from a Docker image."""
    missing = [name for name, path in find_programs(tool).items() if not path]
    if missing and choose_backend(sandbox) != "docker":
        remedy = f"Install it with:\n  {tool.install}" if tool.install else "Install it, and put it on PATH."
        raise EvalkitError(f"{tool.name} is not installed: there is no program {missing[0]}. {remedy}")


@contextmanager
def open_tool(
    tool: Tool, settings: ModelSettings, gateway: Mapping[str, str] = {}, key: str = ""
) -> Iterator[CommandModel]:
    """Open a tool as `open_sandboxed_command` opens a command, and ask it for its version."""
    require_installed(tool, settings.sandbox)
    in_docker = choose_backend(settings.sandbox) == "docker"
    found = [
        str(path) for name, path in find_programs(tool).items() if path and (not in_docker or "/" in name)
    ]
    line = shlex.join([FUNCTION, str(len(found)), *found, *tool.args])
    with open_sandboxed_command(
        line, settings, gateway, key, script=tool.script, with_git=tool.with_git
    ) as command:
        remedy = _IN_DOCKER if in_docker else "docs/tools.md says what each tool needs."
        facts = ToolFacts(
            name=tool.name,
            version=_version(command, tool, remedy, found[:1]),
            answer=tool.answer,
            preset_sha256=tool.sha256,
            args_sha256=_args_digest(tool.args),
        )
        fingerprint = digest(command.identity.fingerprint, tool.sha256, tool.script, facts.version)
        identity = command.identity.replace(name=tool.label, fingerprint=fingerprint, tool=facts)
        yield replace(command, identity=identity, remedy=remedy)


def _version(command: CommandModel, tool: Tool, remedy: str, programs: Sequence[str]) -> str:
    """Return the version that the tool gives in the sandbox, or else that of its conda package."""
    outcome = command.run(Request("", files={SHOW_VERSION: ""}), None)
    if outcome.exit_code or not (printed := outcome.stdout.decode(errors="replace").strip()):
        cause = (
            stderr_tail(outcome.stderr) or f"its show_version printed nothing (exit code {outcome.exit_code})"
        )
        raise EvalkitError(
            f"`{tool.label}` cannot start in the {command.identity.sandbox} sandbox: {cause}\n{remedy}"
        )
    # A program that was built from source may call itself "(devel)".
    packages = (
        record.name.removeprefix(Path(program).name)
        for program in programs
        for record in Path(program).parent.parent.glob(f"conda-meta/{glob.escape(Path(program).name)}-[0-9]*")
    )
    texts = (printed[:1000], *(package.rpartition("-")[0] for package in packages))
    number = next(filter(None, map(_VERSION.search, texts)), None)
    return number[1] if number else printed.splitlines()[0][:100]


def _args_digest(args: tuple[str, ...]) -> str | None:
    named = words(shlex.join([FUNCTION, *args]))[1:]
    stamps = [stamp(word.path) for word in named if names_a_path(word) and word.path.is_file()]
    return digest(args, stamps) if args else None
