"""`evalkit dataset build`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from evalkit.call_settings import CallSettings
from evalkit.cli import output
from evalkit.cli.flags import takes
from evalkit.persona.settings import JUDGES, PersonaSettings, SourceSettings
from evalkit.settings import flag, no_effect

_OF_THE_JUDGE = " ".join(("judge_option", "judge_prompts", *CallSettings.declarations()))


@takes(
    PersonaSettings,
    SourceSettings,
    _OF_THE_JUDGE,
    *JUDGES,
    without="example dataset",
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
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Freeze pull requests from GitHub in a file, with everyone's top-level comments.

    With a judge, each comment's triage is stored too. You can then correct it, and commit the file.

    \b
    Example:
      evalkit dataset build --repo acme/api --reviewer alice --last 30 --out team.jsonl
    """
    from evalkit.notices import announce
    from evalkit.persona.authoring.dataset_builder import build_dataset
    from evalkit.persona.pipeline.flag_warnings import flag_warnings
    from evalkit.persona.pipeline.job_builder import judge_job
    from evalkit.persona.sources.reviewer_filter import EVERYONE
    from evalkit.report.persona.authoring import print_frozen

    judge = judge_job(settings) if settings.chosen(*JUDGES) else None
    if judge:
        announce(flag_warnings(settings, judge=judge.sole_judge))
    else:
        idle = [flag(name) for name in settings.chosen(*_OF_THE_JUDGE.split())]
        announce(settings.no_effect_warnings(among=SourceSettings.declarations()))
        announce([no_effect(idle, "no judge is named")] if idle else [])
    built = build_dataset(settings.replace(reviewer=settings.reviewer or EVERYONE), out, judge, append=append)
    (output.print_json if as_json else print_frozen)(built)
