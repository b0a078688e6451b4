from typing import Annotated

from typer import Argument, Option

from evalkit.cli import options
from evalkit.cli.rendering import Format, Out, show
from evalkit.errors import GateError, IncompleteError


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
    from evalkit.persona.compare import compare
    from evalkit.persona.history import find_run, read_run
    from evalkit.report.comparison import print_comparison
    from evalkit.report.markdown import comparison_markdown
    from evalkit.report.pages import comparison_page

    comparison = compare(read_run(find_run(a)), read_run(find_run(b)))
    show(comparison, as_json, form, out, (print_comparison, comparison_markdown, comparison_page))
    if comparison.unscored:
        raise IncompleteError(
            f"{comparison.unscored} comments are unscored. Run each evaluation again to retry their calls."
        )
    if fail_if_worse and comparison.verdict == "worse":
        raise GateError(f"{b} is worse than {a}. See the comments that it lost.")
