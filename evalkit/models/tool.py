"""A real agent or linter, as a preset describes it. `persona/tools/` reads presets into these records."""

from pathlib import Path
from typing import Literal

from evalkit.store.records import Record

ToolKind = Literal["agent", "linter"]
# The review is what the command prints, or the last answer of the model behind the gateway.
AnswerSource = Literal["output", "model"]

FUNCTION = "evalkit_tool"
SHOW_VERSION = "show-version"


class Tool(Record):
    """All that it takes to find a tool and to run it.

    `script` defines the bash function FUNCTION. That takes the number of programs, their paths, and then the
    user's arguments. It prints the tool's version instead if its folder holds a file named SHOW_VERSION.
    """

    name: str
    kind: ToolKind
    sha256: str  # of all in the preset that can change a review
    script: str
    programs: tuple[str, ...]  # names, or absolute paths
    folders: tuple[Path, ...]  # are searched for a name before PATH is
    install: str | None  # the command that installs it
    answer: AnswerSource
    with_git: bool  # its tree is a git repository with the base and the change
    args: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """Its name as a reviewer. This holds none of the arguments, so that it may be shared."""
        return f"tool:{self.name}"


class ToolFacts(Record):
    """Which tool answered, as a receipt states it."""

    name: str
    version: str  # as the tool itself gave it, in the sandbox
    answer: AnswerSource
    preset_sha256: str
    args_sha256: str | None  # of the user's arguments, and of the files that they name
