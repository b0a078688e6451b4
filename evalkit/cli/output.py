"""The flags that choose the form of a command's output, and printing in that form."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from typer import Argument, Option

from evalkit.errors import EvalkitError, UsageError
from evalkit.logs import log
from evalkit.terminal import inert, inert_markup

if TYPE_CHECKING:
    from pydantic import BaseModel


def _be_verbose(wanted: bool) -> bool:
    if wanted:
        log.level = "verbose"
    return wanted


def print_json(result: "BaseModel") -> None:
    # ASCII only, so that no control character in a text reaches a terminal.
    print(inert(result.model_dump_json(indent=2, ensure_ascii=True)))


def open_in_browser(page: Path) -> None:
    import webbrowser

    if not webbrowser.open(page.resolve().as_uri()):
        raise EvalkitError(f"found no browser to open {page} with. Open it yourself, or set BROWSER.")


Verbose = Annotated[bool, Option("-v", "--verbose", callback=_be_verbose, help="Log each step to stderr.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]

Run = Annotated[
    str, Argument(metavar="RUN", help="A run's folder, or its id in `evalkit history`: 4 characters will do.")
]


T = TypeVar("T", bound="BaseModel")

Format = Annotated[
    Literal["text", "markdown", "html"] | None, Option("--format", help="What to print. Default: text.")
]
Out = Annotated[Path | None, Option("--out", metavar="FILE", help="Also write it to this .html or .md file.")]


def require_one_form(as_json: bool, form: str | None) -> None:
    if as_json and form:
        raise UsageError("--json and --format both say what to print. Keep one.")


def show(
    result: T,
    as_json: bool,
    form: Format,
    out: Out,
    views: tuple[Callable[[T], None], Callable[[T], str], Callable[[T], str]],
) -> None:
    """Print a result in the form that was asked for. `views` give it as text, Markdown and a page."""
    from evalkit.store.files import write_text

    print_text, markdown, page = views
    require_one_form(as_json, form)
    if out:
        view = {".md": markdown, ".html": page}.get(out.suffix.lower())
        if view is None:
            raise UsageError(f"--out takes its format from the name. End {out} in .html or .md.")
        write_text(out, view(result))
        log.info(f"Wrote {out}")
    if as_json:
        print_json(result)
    elif form == "markdown" or (form == "html" and not out):
        print(inert_markup((markdown if form == "markdown" else page)(result)), end="")
    else:
        print_text(result)
