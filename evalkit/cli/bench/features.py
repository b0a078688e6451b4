"""`evalkit bench features`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalkit.cli import output


def command(
    responses: Annotated[list[Path], Argument(metavar="RESPONSES...", help="JSONL with model and response.")],
    csv: Annotated[Path | None, Option("--csv", metavar="FILE", help="Also write the means as CSV.")] = None,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Count 21 text features in saved answers, and give each model's means.

    \b
    Example:
      evalkit bench features answers.jsonl --csv features.csv
    """
    from pydantic import RootModel

    from evalkit.bench.features.counts import mean_features, read_responses
    from evalkit.bench.ratings.result_warnings import alike_names
    from evalkit.logs import warn
    from evalkit.report.bench.features import print_features, write_features_csv
    from evalkit.store.files import refuse_overwrite

    refuse_overwrite([csv] if csv else [], responses)
    means = mean_features(read_responses(responses))
    warnings = alike_names(means, "counted")
    if csv:
        write_features_csv(csv, means)
    if as_json:
        output.print_json(RootModel({"features": means, "warnings": warnings}))
    else:
        print_features(means)
    warn(warnings)
