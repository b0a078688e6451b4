"""`evalkit bench rate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalkit.bench.spec import BenchSpec
from evalkit.cli import options
from evalkit.cli.specs import takes


@takes(BenchSpec, "resamples seed resample")
def command(
    spec: BenchSpec,
    verdicts: Annotated[
        Path,
        Argument(
            metavar="VERDICTS", help="CSV or JSONL: trait, question, model_a, model_b, winner[, judge]."
        ),
    ],
    anchor: Annotated[str, Option("--anchor", metavar="MODEL", help="The model that stands at 1000.")],
    csv: Annotated[
        Path | None, Option("--csv", metavar="FILE", help="Also write the ratings as CSV.")
    ] = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Turn a table of pairwise verdicts into Elo ratings and indices, with 95% intervals.

    \b
    Example:
      evalkit bench rate verdicts.csv --anchor small
    """
    from pydantic import RootModel

    from evalkit.bench.ratings.diagnostics import diagnose, judge_warnings
    from evalkit.bench.ratings.elo import rate
    from evalkit.bench.ratings.verdicts import read_verdicts
    from evalkit.logs import log, warn
    from evalkit.report.bench.ratings import (
        print_diagnostics,
        print_indices,
        print_ratings,
        write_ratings_csv,
    )
    from evalkit.store.paths import refuse_overwrite

    refuse_overwrite([csv] if csv else [], [verdicts])
    table = read_verdicts(verdicts)
    log.debug("read", verdicts=len(table), models=len(table.models), traits=len(table.traits))
    ratings, judges = rate(table, anchor, spec.resamples, spec.seed, spec.resample), diagnose(table)
    warnings = ratings.warnings + judge_warnings(judges)
    if csv:
        write_ratings_csv(csv, ratings)
    if as_json:
        habits = {name: judge.model_dump() for name, judge in judges.items()}
        options.print_json(RootModel(ratings.model_dump() | {"warnings": warnings, "judges": habits}))
    else:
        print_ratings(ratings)
        print_indices(ratings)
        print_diagnostics(judges)
    warn(warnings)
