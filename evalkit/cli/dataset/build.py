"""`evalkit dataset build`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from evalkit.cli import flags, output
from evalkit.cli.specs import takes
from evalkit.logs import warn
from evalkit.persona.settings import PersonaSettings


@takes(
    PersonaSettings,
    "org repo reviewer prs last github_url judge_cmd judge_model judge_option judge_prompts",
    flags.CALLS,
    flags={"reviewer": flags.Flag("Whose latest PRs --last takes. Default: all.", "LOGIN", "REVIEWER")},
)
def command(
    spec: PersonaSettings,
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
    from evalkit.persona.authoring.dataset_builder import build_dataset
    from evalkit.persona.pipeline import flag_warnings, job_builder
    from evalkit.persona.sources.reviewer_filter import EVERYONE
    from evalkit.report.persona.authoring import print_frozen

    selection = job_builder.whole_selection(replace(spec, reviewer=spec.reviewer or EVERYONE))
    judge = job_builder.judge_choice(spec) if spec.chosen(*job_builder.JUDGES) else None
    warn(flag_warnings.idle_source_flags(spec))
    if judge:
        warn(flag_warnings.idle_call_flags(spec, None, judge.model))
    else:
        warn(spec.without_effect("no judge is named", "judge_option", "judge_prompts", *flags.CALLS.split()))
    (output.print_json if as_json else print_frozen)(build_dataset(selection, out, judge, append=append))
