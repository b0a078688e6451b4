"""`evalkit persona reviewers`"""

from typing import Annotated

from typer import Option

from evalkit.cli import output
from evalkit.cli.specs import takes
from evalkit.logs import warn
from evalkit.persona.settings import PersonaSettings

_COMMENTS = 3000


@takes(PersonaSettings, "dataset org repo github_url")
def command(
    spec: PersonaSettings,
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
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """List who reviews a repository, and how much.

    Counts top-level inline comments on other people's pull requests, which are what a persona is scored on.

    \b
    Example:
      evalkit persona reviewers --repo acme/api
    """
    from evalkit.persona.authoring.reviewers import list_reviewers
    from evalkit.persona.pipeline import flag_warnings, job_builder
    from evalkit.report.persona.authoring import print_reviewers, source_flags

    selection = job_builder.selection(spec)
    warn(flag_warnings.idle_source_flags(spec))
    if spec.dataset and comments != _COMMENTS:
        warn(["--comments has no effect: a dataset is read whole."])
    found = list_reviewers(selection, comments)
    if as_json:
        output.print_json(found)
    else:
        print_reviewers(found, source_flags(selection))
