"""A preset's file: its keys, and reading one by a tool's name or by its path."""

import re
import shlex
from collections.abc import Iterator
from os.path import expanduser
from pathlib import Path
from string import Template
from typing import Annotated, Literal

from pydantic import Field

from evalkit import limits
from evalkit.errors import UsageError
from evalkit.models.tool import AnswerSource, Tool, ToolKind
from evalkit.names import nearest
from evalkit.persona.settings import FOR_FINDINGS, ReviewSettings
from evalkit.persona.tasks import WHOLE_PULLS, TaskName
from evalkit.persona.tools.script import script_of
from evalkit.store.digests import digest
from evalkit.store.home import downloads
from evalkit.toml_file import Fields, Must, Place, Table, Text, read_file

BUNDLED = Path(__file__).with_name("presets")

_SUFFIX = ".preset.toml"  # Ruff would take a ruff.toml for its own settings
_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
# A preset may turn on the switches that decide which findings count.
_SWITCHES = [name for name in FOR_FINDINGS if getattr(ReviewSettings, name) is False]
_Script = Annotated[
    Text,
    Field(max_length=limits.PRESET_SCRIPT_CHARS),
    Must(f"be bash in quotes, of at most {limits.PRESET_SCRIPT_CHARS:,} characters."),
]
_Variables = dict[
    Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,99}$")],
    Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=1000)],
]


class Preset(Table):
    """The keys of a preset. docs/tools.md describes each for users."""

    version: int = Field(1, ge=1, le=1)
    name: Annotated[str, Field(pattern=_NAME), Must('be one short word in ASCII, like name = "mine".')]
    kind: ToolKind
    about: Text | None = None
    install: Text | None = None  # $folder stands for `folder`
    programs: Annotated[
        list[Text],
        Field(min_length=1, max_length=20),
        Must('list 1 to 20 programs, like programs = ["ruff"].'),
    ]
    look_in: Annotated[
        str, Field(pattern=r"^[\w-][\w./*-]*$"), Must('be a path within the install, like look_in = "bin".')
    ] = "bin"
    show_version: _Script
    command: _Script
    variables: Annotated[
        _Variables, Field(max_length=20), Must('be a table of up to 20 short texts, like NO_COLOR = "1".')
    ] = {}  # noqa: RUF012
    apis: Annotated[
        list[Literal["openai", "anthropic"]], Field(min_length=1), Must('list "openai", "anthropic" or both.')
    ] = ["openai", "anthropic"]  # noqa: RUF012
    tasks: Annotated[list[TaskName], Field(min_length=1), Must('list "pr", "hunk" or both.')] = [  # noqa: RUF012
        WHOLE_PULLS.name
    ]
    repository: Literal["none", "tree", "git"] = "tree"
    suffixes: Annotated[
        list[Annotated[str, Field(pattern=r"^[\w.+-]{1,40}$")]],
        Field(max_length=100),
        Must('list the endings of the files that it reads, like suffixes = [".py"].'),
    ] = []  # noqa: RUF012
    turns_on: Annotated[
        list[Annotated[str, Field(pattern=f"^(?:{'|'.join(_SWITCHES)})$")]],
        Must(f"list switches of the reviewer, from: {', '.join(_SWITCHES)}."),
    ] = []  # noqa: RUF012
    answer: AnswerSource = "output"

    @classmethod
    def mistakes_between_keys(cls, table: Fields, place: Place) -> Iterator[str]:
        if table.get("kind") == "linter" and table.get("answer") == "model":
            yield f'{place}: a linter calls no model, so its answer cannot be "model".'
        if re.search(r"(?:^|/)\.\.(?:/|$)|\*\*", str(table.get("look_in"))):
            yield f"{place}: look_in must be a path within the install, without .. or **."

    @property
    def folder(self) -> Path:
        """Where its `install` command puts it: in the one part of the cache that a sandbox may see."""
        return downloads().resolve() / "tools" / self.name

    def tool(self, file: Path, args: tuple[str, ...] = ()) -> Tool:
        """Return the tool that this preset, read from `file`, describes."""
        install = self.install and Template(self.install).safe_substitute(
            folder=shlex.quote(str(self.folder))
        )
        return Tool(
            name=self.name,
            kind=self.kind,
            sha256=digest(self.model_dump(exclude={"about", "install", "look_in"}, exclude_defaults=True)),
            script=script_of(
                self.command,
                self.show_version,
                self.variables,
                self.suffixes,
                needs_tree=self.kind == "linter" and self.repository != "none",
            ),
            programs=tuple(
                str(file.absolute().parent / expanduser(name)) if "/" in name else name  # noqa: PTH111
                for name in self.programs
            ),
            folders=tuple(sorted(self.folder.glob(self.look_in))),
            install=install,
            answer=self.answer,
            with_git=self.repository == "git",
            args=args,
        )


def bundled_names() -> list[str]:
    return sorted(file.name.removesuffix(_SUFFIX) for file in BUNDLED.glob(f"*{_SUFFIX}"))


def is_path(text: str) -> bool:
    """Return whether what the user gave as a tool is the path of a preset, and not a bundled one's name."""
    return "/" in text or text.lower().endswith(".toml")


def preset_file(text: str) -> Path:
    """Return the file of the bundled preset with this name, or the file at this path."""
    if is_path(text):
        return Path(expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
    if text.lower() not in bundled_names():
        raise UsageError(
            f'there is no tool named "{text[:80]}". {nearest(text, bundled_names())} '
            "A preset of your own is named by its path, like ./mine.toml."
        )
    return BUNDLED / f"{text.lower()}{_SUFFIX}"


def read_preset(file: Path) -> Preset:
    return read_file(Preset, file, "a name, a kind, programs, show_version and a command", ())
