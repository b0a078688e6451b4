"""`evalkit label`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalkit.cli import output


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A run's folder.")],
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="Where the page goes. Default: RUN/label.html.")
    ] = None,
    open_page: Annotated[bool, Option("--open", help="Open the page in your browser.")] = False,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Write a page on which you give your own verdicts on a run.

    The page works offline, hides the judge's verdicts, and saves labels.jsonl. Its order is random, so you
    can stop at any point. With --json the items are listed too: answer each with a line such as
    {"id": ID, "match": true} or {"id": ID, "grade": "nit"}.

    \b
    Example:
      evalkit label eval-run --open
      evalkit judge eval-run --labels labels.jsonl
    """
    from evalkit.flows.labelling import write_label_page
    from evalkit.report.persona.label_wording import print_items

    listed = write_label_page(run, out)
    output.print_json(listed) if as_json else print_items(listed, run)
    if open_page:
        output.open_in_browser(listed.page)
