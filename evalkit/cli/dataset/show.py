"""`evalkit dataset show`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from evalkit.cli import flags, options
from evalkit.cli.specs import takes
from evalkit.persona.spec import PersonaSpec


@takes(
    PersonaSpec,
    "repo reviewer prs last",
    flags={name: flags.FLAGS[name]._replace(variable=None) for name in ("repo", "reviewer", "prs")},
)
def command(
    spec: PersonaSpec,
    file: Annotated[Path, Argument(metavar="FILE", help="A dataset.")],
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Check a dataset, count its PRs, reviewers and comments, and give the smallest gain that they can show.

    \b
    Example:
      evalkit dataset show team.jsonl --reviewer alice
    """
    from evalkit.persona import assignments
    from evalkit.persona.analysis.contents import describe
    from evalkit.report.persona.dataset import print_contents

    contents = describe(file, assignments.selection(replace(spec, dataset=file)))
    (options.print_json if as_json else print_contents)(contents)
