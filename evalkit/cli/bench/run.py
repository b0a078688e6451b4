"""`evalkit bench run`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from evalkit.bench.settings import BenchSettings
from evalkit.cli import output
from evalkit.cli.flags import takes
from evalkit.errors import IncompleteError
from evalkit.notices import Notice


@takes(BenchSettings)
def command(
    settings: BenchSettings,
    notices: list[Notice],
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

    settings = settings.replace(file=file)
    if settings.dry_run:
        (output.print_json if as_json else print_estimate)(bench.dry_run(settings, notices))
        return
    run, report = bench.run(settings, notices), RunFolder(settings.outdir).report
    if as_json:
        output.print_json(RootModel(run_json(run) | {"report": str(report)}))
    else:
        print_run(run, settings.outdir, fresh=settings.fresh)
    if failed := failures(run, fresh=settings.fresh):
        raise IncompleteError(failed)
