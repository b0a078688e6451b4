"""`evalkit dataset build`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from evalkit.cli import output
from evalkit.cli.dataset.judging import OF_THE_JUDGE, optional_judge
from evalkit.cli.flags import takes
from evalkit.persona.settings import JUDGES, PersonaSettings, SourceSettings


@takes(
    PersonaSettings,
    SourceSettings,
    OF_THE_JUDGE,
    *JUDGES,
    without="example example_bugs dataset",
    differences={"reviewer": {"help": "Whose latest PRs --last takes. Default: all."}},
)
def command(
    settings: PersonaSettings,
    out: Annotated[
        Path,
        Option("--out", metavar="FILE", help="The dataset, as JSONL. An existing file is never replaced."),
    ],
    append: Annotated[
        bool, Option("--append", help="Add the PRs that the --out file lacks. What it holds stays as it is.")
    ] = False,
    quiet_prs: Annotated[
        int,
        Option(
            "--quiet-prs",
            metavar="N",
            min=0,
            max=1000,
            help="Also add the N latest merged PRs on which nobody commented, to measure noise there.",
        ),
    ] = 0,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Freeze pull requests from GitHub in a file, with everyone's top-level comments.

    With a judge, each comment's triage is stored too. You can then correct it, and commit the file.

    \b
    Example:
      evalkit dataset build --repo acme/api --reviewer alice --last 30 --out team.jsonl
    """
    from evalkit.persona.authoring.dataset_builder import build_dataset
    from evalkit.persona.sources.reviewer_filter import EVERYONE
    from evalkit.report.persona.authoring import print_frozen

    judge = optional_judge(settings)
    settings = settings.replace(reviewer=settings.reviewer or EVERYONE)
    built = build_dataset(settings, out, judge, append=append, quiet_prs=quiet_prs)
    (output.print_json if as_json else print_frozen)(built)
