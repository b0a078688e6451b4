"""`evalkit bench run`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from evalkit.bench.settings import BenchSettings
from evalkit.cli import flags, output
from evalkit.cli.specs import takes
from evalkit.errors import IncompleteError


@takes(
    BenchSettings,
    "outdir example dry_run max_tokens judge_prompt seed resamples resample style_control private",
    flags.CALLS,
    flags.UNDER_TEST,
    flags={
        "example": flags.Flag("Run the bundled example: rule-based models, no download."),
        "max_tokens": flags.Flag(
            "The most tokens in one answer; one that is cut off is kept. Thinking comes on top of the "
            "default, and within any other limit.",
            "N",
        ),
    },
)
def command(
    spec: BenchSettings,
    warnings: list[str],
    file: Annotated[
        Path | None, Argument(metavar="BENCH.toml", help="Names the anchor, the models and the judges.")
    ] = None,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Have models answer the questions in isolation, judge the answers in pairs, and rate each trait.

    The same command again resumes, retries what failed, and calls only models that are new or changed.

    \b
    Example:
      evalkit bench run --example
      evalkit bench run BENCH.toml --outdir my-bench --dry-run
    """
    from pydantic import RootModel

    from evalkit.flows import bench
    from evalkit.report.bench.summary import failures, print_estimate, print_run, run_json
    from evalkit.store.run_folder import RunFolder

    spec = replace(spec, file=file)
    if spec.dry_run:
        (output.print_json if as_json else print_estimate)(bench.dry_run(spec, warnings))
        return
    run, report = bench.run(spec, warnings), RunFolder(spec.outdir).report
    if as_json:
        output.print_json(RootModel(run_json(run) | {"report": str(report)}))
    else:
        print_run(run, spec.outdir, fresh=spec.fresh)
    if failed := failures(run, fresh=spec.fresh):
        raise IncompleteError(failed)
