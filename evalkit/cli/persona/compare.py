"""`evalkit compare`"""

from typing import Annotated

from typer import Argument, Option

from evalkit.cli import options
from evalkit.cli.rendering import Format, Out, show


def command(
    a: Annotated[str, Argument(help="The baseline: a run folder, or an id from `evalkit history`.")],
    b: Annotated[str, Argument(help="The run to hold against it.")],
    fail_if_worse: Annotated[bool, Option("--fail-if-worse", help="Exit 3 if B is worse.")] = False,
    form: Format = None,
    out: Out = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Say whether run B is better than run A, worse, or cannot be told from it.

    \b
    Example:
      evalkit compare eval-run-old eval-run --fail-if-worse
    """
    from evalkit.flows.stored import compare_runs, comparison_shortfall, read_stored_run
    from evalkit.report.pages import comparison_page
    from evalkit.report.persona.comparison import print_comparison
    from evalkit.report.persona.markdown import comparison_markdown
    from evalkit.runs.history import find_run

    comparison = compare_runs(read_stored_run(find_run(a)), read_stored_run(find_run(b)))
    show(comparison, as_json, form, out, (print_comparison, comparison_markdown, comparison_page))
    if error := comparison_shortfall(comparison, fail_if_worse=fail_if_worse):
        raise error
