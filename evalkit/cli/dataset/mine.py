"""`evalkit dataset mine`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalkit.cli import output
from evalkit.cli.dataset.judging import OF_THE_JUDGE, optional_judge
from evalkit.cli.flags import takes
from evalkit.persona.settings import JUDGES, PersonaSettings


@takes(PersonaSettings, OF_THE_JUDGE, *JUDGES)
def command(
    settings: PersonaSettings,
    clone: Annotated[
        Path, Argument(metavar="CLONE", help="A git clone with its whole history. It is only read.")
    ],
    out: Annotated[
        Path,
        Option("--out", metavar="FILE", help="The dataset, as JSONL. An existing file is never replaced."),
    ],
    since: Annotated[
        str | None,
        Option(
            "--since",
            metavar="DATE",
            help="Keep only bugs whose culprit was written on or after this date (2025-01-31, UTC).",
        ),
    ] = None,
    last: Annotated[
        int | None, Option("--last", min=1, metavar="N", help="Keep only the N bugs that were fixed last.")
    ] = None,
    evidence: Annotated[
        str, Option("--evidence", metavar="KINDS", help="How culprits are found, with commas between.")
    ] = "named,revert,blame",
    append: Annotated[
        bool, Option("--append", help="Add the bugs that the --out file lacks. Your corrections stay.")
    ] = False,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Find the bugs that a repository shipped and later fixed, and write them as a dataset.

    It reads the clone's current branch, and needs no network. With a judge, each bug's triage is stored too.

    \b
    Example:
      evalkit dataset mine . --since 2025-01-31 --out bugs.jsonl
    """
    from evalkit.persona.mining.miner import mine_dataset
    from evalkit.persona.mining.wanted import Wanted
    from evalkit.report.persona.mining import print_mined

    wanted = Wanted.parse(evidence, since, last)
    mined = mine_dataset(clone, out, wanted, optional_judge(settings), append=append)
    (output.print_json if as_json else print_mined)(mined)
