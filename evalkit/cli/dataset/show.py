"""`evalkit dataset show`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from evalkit.cli import flags, output
from evalkit.cli.specs import takes
from evalkit.persona.settings import PersonaSettings


@takes(
    PersonaSettings,
    "repo reviewer prs last",
    flags={name: flags.FLAGS[name]._replace(variable=None) for name in ("repo", "reviewer", "prs")},
)
def command(
    spec: PersonaSettings,
    file: Annotated[Path, Argument(metavar="FILE", help="A dataset.")],
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Check a dataset, count its PRs, reviewers and comments, and give the smallest gain that they can show.

    \b
    Example:
      evalkit dataset show team.jsonl --reviewer alice
    """
    from evalkit.persona.authoring.contents import describe
    from evalkit.persona.pipeline import job_builder
    from evalkit.report.persona.authoring import print_contents

    contents = describe(file, job_builder.selection(replace(spec, dataset=file)))
    (output.print_json if as_json else print_contents)(contents)
