"""`evalkit tools`: which agents and linters are installed, and how to install the rest. It runs none."""

from pathlib import Path

from evalkit.models.command.tools import find_programs
from evalkit.models.tool import ToolKind
from evalkit.persona.tools.choice import ChosenTool
from evalkit.persona.tools.preset import bundled_names, preset_file
from evalkit.report.render.terminal import print_table, say
from evalkit.store.records import Record
from evalkit.terminal import console


class ToolStatus(Record):
    """One preset, and whether this machine has its programs."""

    name: str
    kind: ToolKind
    installed: bool
    about: str | None
    program: Path | None  # the first of its programs, where that was found
    install: str | None
    preset: Path


class ToolList(Record):
    """What `evalkit tools` found."""

    tools: tuple[ToolStatus, ...]


def list_tools(*names: str) -> ToolList:
    """Look for the tools with these names or paths. By default these are the bundled ones, agents first."""
    return ToolList(tools=tuple(sorted(map(_status, names or bundled_names()), key=lambda tool: tool.kind)))


def _status(name: str) -> ToolStatus:
    preset, tool = ChosenTool.named(name)
    programs = list(find_programs(tool).values())
    return ToolStatus(
        name=tool.name,
        kind=tool.kind,
        installed=all(programs),
        about=preset.about,
        program=programs[0],
        install=tool.install,
        preset=preset_file(name),
    )


def print_tools(found: ToolList) -> None:
    out = console()
    rows = [
        (tool.name, tool.kind, "yes" if tool.installed else "no", tool.about or "") for tool in found.tools
    ]
    print_table(out, ("Tool", "Kind", "Installed", "What it is"), rows, left=range(4))
    for tool in found.tools:
        if not tool.installed:
            say(out, f"\nTo install {tool.name}:", "bold")
            say(out, f"  {tool.install}")
    say(out, "\nMeasure one with --tool NAME. To change one, copy its preset: evalkit tools NAME > mine.toml")
