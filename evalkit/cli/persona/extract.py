"""`evalkit persona extract`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from evalkit.cli import flags, output
from evalkit.cli.persona import writing
from evalkit.cli.specs import takes
from evalkit.errors import UsageError
from evalkit.logs import warn
from evalkit.persona.settings import PersonaSettings

_LEAST_CONTEXT = 1024


@takes(
    PersonaSettings,
    "dataset org repo reviewer github_url context_tokens timeout jobs max_cost fresh",
    flags={
        "reviewer": flags.Flag("The real reviewer's login.", "LOGIN", "REVIEWER"),
        "context_tokens": flags.Flag("The writer's context, which each batch of comments must fit.", "N"),
    },
)
def command(
    spec: PersonaSettings,
    before: Annotated[
        str | None,
        Option(
            "--before",
            metavar="PR-OR-DATE",
            help="Use only comments from before this PR's number or this date (2025-01-31, UTC). By default "
            "the latest 10 PRs are held back, or half of fewer than 20.",
        ),
    ] = None,
    model: writing.WriterModel = None,
    cmd: writing.WriterCmd = None,
    model_option: writing.WriterOptions = None,
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="The persona's file. Default: LOGIN.md.")
    ] = None,
    force: writing.Force = False,
    comments: Annotated[
        int, Option("--comments", min=1, metavar="N", help="Use at most N comments, latest first.")
    ] = 500,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Write a persona from a real reviewer's earlier comments.

    The comments reach the writer unscrubbed.

    \b
    Example:
      evalkit persona extract --repo acme/api --reviewer alice --model ollama:qwen2.5-coder --out alice.md
    """
    from evalkit.models.model import ModelSettings
    from evalkit.persona.authoring.extraction import ExtractJob, extract
    from evalkit.persona.authoring.material import parse_before
    from evalkit.persona.pipeline import flag_warnings, job_builder
    from evalkit.persona.records.targets import parse_login
    from evalkit.report.persona.authoring import print_extracted, source_flags

    selection = job_builder.selection(spec)
    reviewer = selection.reviewer or parse_login(None)
    writer = writing.writer_of(model, cmd, model_option)
    if spec.context_tokens < _LEAST_CONTEXT:
        raise UsageError(f"--context-tokens leaves no room for a batch. Give {_LEAST_CONTEXT} or more.")
    warn([*flag_warnings.idle_source_flags(spec), *writer.idle_options("--model-option")])
    job = ExtractJob(
        selection=selection,
        before=None if before is None else parse_before(before, selection.repository),
        most=comments,
        model=writer,
        settings=ModelSettings.of(spec),
        out=out or Path(f"{reviewer.replace('/', '-')}.md"),
        force=force,
    )
    extracted = extract(job)
    if as_json:
        output.print_json(extracted)
    else:
        print_extracted(extracted, job.model, source_flags(selection))
