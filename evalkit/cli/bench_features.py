"""`evalkit bench features`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalkit.cli import options


def command(
    responses: Annotated[list[Path], Argument(metavar="RESPONSES...", help="JSONL with model and response.")],
    csv: Annotated[Path | None, Option("--csv", metavar="FILE", help="Also write the means as CSV.")] = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Count 21 text features in saved answers, and give each model's means.

    \b
    Example:
      evalkit bench features answers.jsonl --csv features.csv
    """
    from evalkit.bench.features import mean_features, read_responses
    from evalkit.bench.spreadsheet import refuse_to_overwrite
    from evalkit.report.features import print_features, write_features_csv

    refuse_to_overwrite(csv, responses)
    means = mean_features(read_responses(responses))
    if csv:
        write_features_csv(csv, means)
    if as_json:
        print(json.dumps({"features": means}))
    else:
        print_features(means)
