"""`evalkit study`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from evalkit.cli import flags, output
from evalkit.cli.output import require_one_form
from evalkit.cli.specs import takes
from evalkit.logs import log
from evalkit.persona.study.settings import StudySettings


@takes(
    StudySettings,
    "outdir example dry_run check_judge refresh",
    flags.CALLS,
    flags.UNDER_TEST,
    flags={"example": flags.Flag("Run the bundled example: rule-based reviewers, no download.")},
)
def command(
    spec: StudySettings,
    warnings: list[str],
    file: Annotated[
        Path | None, Argument(metavar="STUDY.toml", help="Names the dataset, personas, models and judges.")
    ] = None,
    form: Annotated[
        Literal["text", "markdown", "csv"] | None, Option("--format", help="What to print. Default: text.")
    ] = None,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Try every persona on every model, and say which is best or that it cannot be told.

    The same command again resumes, and calls only for what is new or changed.

    \b
    Example:
      evalkit study --example
      evalkit study STUDY.toml --outdir my-study --dry-run
    """
    from evalkit.flows import study
    from evalkit.report.persona.summary import print_estimate
    from evalkit.report.study.tables import print_study, study_csv, study_markdown
    from evalkit.store.run_folder import RunFolder

    require_one_form(as_json, form)
    spec = replace(spec, file=file)
    if spec.dry_run:
        (output.print_json if as_json else print_estimate)(study.dry_run(spec, warnings))
        return
    record, report = study.run(spec, warnings), RunFolder(spec.outdir).report
    if as_json:
        output.print_json(record)
    elif form in ("markdown", "csv"):
        print((study_csv if form == "csv" else study_markdown)(record), end="")
    else:
        print_study(record, spec.outdir, example=spec.example, fresh=spec.fresh)
    if as_json or form in ("markdown", "csv"):
        log.info(f"Report: {report}")
    if error := study.shortfall(record, spec):
        raise error
