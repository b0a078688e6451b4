"""`evalkit compare`"""

from typing import Annotated

from typer import Argument, Option

from evalkit.cli import options
from evalkit.cli.rendering import Format, Out, show


def command(
    a: Annotated[str, Argument(help="The baseline: a run folder, or an id from `evalkit history`.")],
    b: Annotated[str, Argument(help="The run to hold against it.")],
    fail_if_worse: Annotated[
        bool, Option("--fail-if-worse", help="Exit 3 if B is worse, or not credible.")
    ] = False,
    tolerance: Annotated[
        float | None,
        Option("--tolerance", help="With that: exit 3 unless a drop of more than this share is ruled out."),
    ] = None,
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
    from evalkit.flows.stored import Gate, compare_runs, read_stored_run
    from evalkit.report.pages import comparison_page
    from evalkit.report.persona.comparison import print_comparison
    from evalkit.report.persona.markdown import comparison_markdown
    from evalkit.runs.history import find_run

    gate, folders = Gate(fail_if_worse, tolerance), (find_run(a), find_run(b))
    comparison = gate.applied(compare_runs(read_stored_run(folders[0]), read_stored_run(folders[1]), folders))
    show(comparison, as_json, form, out, (print_comparison, comparison_markdown, comparison_page))
    if error := gate.shortfall(comparison):
        raise error
