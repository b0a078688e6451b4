"""`evalkit persona reviewers`"""

from typing import Annotated

from typer import Option

from evalkit.cli import options
from evalkit.cli.specs import takes
from evalkit.logs import warn
from evalkit.persona.spec import PersonaSpec

_COMMENTS = 3000


@takes(PersonaSpec, "dataset org repo github_url")
def command(
    spec: PersonaSpec,
    comments: Annotated[
        int,
        Option(
            "--comments",
            min=1,
            max=30_000,
            metavar="N",
            help="Read GitHub's latest N comments. A dataset is read whole.",
        ),
    ] = _COMMENTS,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """List who reviews a repository, and how much.

    Counts top-level inline comments on other people's pull requests, which are what a persona is scored on.

    \b
    Example:
      evalkit persona reviewers --repo acme/api
    """
    from evalkit.persona import assignments, cautions
    from evalkit.persona.authoring.reviewers import list_reviewers
    from evalkit.report.persona.extraction import print_reviewers, source_flags

    selection = assignments.selection(spec)
    warn(cautions.idle_source_flags(spec))
    if spec.dataset and comments != _COMMENTS:
        warn(["--comments has no effect: a dataset is read whole."])
    found = list_reviewers(selection, comments)
    if as_json:
        options.print_json(found)
    else:
        print_reviewers(found, source_flags(selection))
