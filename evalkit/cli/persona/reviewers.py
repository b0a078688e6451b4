"""`evalkit persona reviewers`"""

from typing import Annotated

from typer import Option

from evalkit.cli import output
from evalkit.cli.flags import takes
from evalkit.notices import announce
from evalkit.persona.settings import PersonaSettings, SourceSettings
from evalkit.settings import no_effect

_COMMENTS = 3000


@takes(PersonaSettings, SourceSettings, without="example example_bugs reviewer prs last")
def command(
    settings: PersonaSettings,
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
    from evalkit.persona.sources.table import open_source
    from evalkit.report.persona.authoring import print_reviewers

    with open_source(settings) as source:
        announce(settings.no_effect_warnings())
        if comments != _COMMENTS and not source.comment_feed():
            announce([no_effect(["--comments"], "a dataset is read whole")])
        found = list_reviewers(source, comments)
    if as_json:
        output.print_json(found)
    else:
        print_reviewers(found, source.as_flags())
