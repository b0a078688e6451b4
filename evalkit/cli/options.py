"""Flags that are about a command's output, and so in no spec."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from evalkit.logs import log

if TYPE_CHECKING:
    from pydantic import BaseModel


def _be_verbose(wanted: bool) -> bool:
    if wanted:
        log.level = "verbose"
    return wanted


def print_json(result: "BaseModel") -> None:
    # ASCII only, so that no control character in a text reaches a terminal.
    print(result.model_dump_json(indent=2, ensure_ascii=True))


Verbose = Annotated[bool, Option("-v", "--verbose", callback=_be_verbose, help="Log each step to stderr.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]

Run = Annotated[
    str, Argument(metavar="RUN", help="A run's folder, or its id in `evalkit history`: 4 characters will do.")
]
