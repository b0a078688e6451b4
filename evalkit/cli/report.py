"""`evalkit report`"""

from typing import Annotated, Literal

from typer import Option

from evalkit.cli import output
from evalkit.errors import UsageError
from evalkit.terminal import inert, inert_markup, visible


def command(
    run: output.Run,
    form: Annotated[
        Literal["html", "markdown"],
        Option("--format", help="markdown goes to stdout, and fits a PR comment."),
    ] = "html",
    open_page: Annotated[bool, Option("--open", help="Open the page in your browser.")] = False,
    verbose: output.Verbose = False,
) -> None:
    """Write a run's report.html again, or print it as Markdown.

    It takes a persona eval, a study or a bench run. A persona eval's report holds the real comments and code.

    \b
    Example:
      evalkit report eval-run --open
    """
    from evalkit.flows.stored import read_stored_run, stored_markdown
    from evalkit.report.pages import write_report
    from evalkit.store.history import find_run

    if form == "markdown" and open_page:
        raise UsageError("--open opens the HTML page. Leave out --open or --format markdown.")
    folder = find_run(run)
    record = read_stored_run(folder)
    if form == "markdown":
        print(inert_markup(stored_markdown(record)), end="")
        return
    path = write_report(folder, record)
    print(inert(visible(str(path))), flush=True)
    if open_page:
        output.open_in_browser(path)
