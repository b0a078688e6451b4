"""`evalkit bench rate`"""

from os.path import realpath
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalkit.bench.settings import BenchSettings
from evalkit.cli import output
from evalkit.cli.flags import takes
from evalkit.errors import UsageError


@takes(BenchSettings, "resamples seed resample style_control")
def command(
    settings: BenchSettings,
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
    html: Annotated[
        Path | None, Option("--html", metavar="FILE", help="Also write the ratings as a page.")
    ] = None,
    responses: Annotated[
        list[Path] | None,
        Option(
            "--responses",
            metavar="FILE",
            help="The judged answers, for --style-control and a judge's leaning to length: JSONL with model, "
            "question and response. Repeat for more.",
        ),
    ] = None,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Turn a table of pairwise verdicts into Elo ratings and indices, with 95% intervals.

    \b
    Example:
      evalkit bench rate verdicts.csv --anchor small
      evalkit bench rate verdicts.csv --anchor small --style-control --responses answers.jsonl
    """
    from pydantic import RootModel

    from evalkit.bench.ratings.answer_files import read_answers
    from evalkit.bench.ratings.diagnostics import diagnose, judge_warnings
    from evalkit.bench.ratings.elo import rate
    from evalkit.bench.ratings.result_warnings import thin_links
    from evalkit.bench.ratings.style import control_style
    from evalkit.bench.ratings.verdicts import read_verdicts
    from evalkit.logs import log, warn
    from evalkit.report.bench.ratings import (
        print_controlled,
        print_diagnostics,
        print_indices,
        print_ratings,
        style_json,
        write_ratings_csv,
    )
    from evalkit.store.files import refuse_overwrite, write_text

    if settings.style_control and not responses:
        raise UsageError("--style-control needs the answers that were judged. Add --responses FILE.")
    refuse_overwrite(filter(None, [csv, html]), [verdicts, *(responses or ())])
    if csv and html and realpath(csv) == realpath(html):
        raise UsageError(f"--csv and --html both name {html}. Give each its own file.")
    table, answers = read_verdicts(verdicts), read_answers(responses or ())
    log.debug("read", verdicts=len(table), models=len(table.models), traits=len(table.traits))
    fitting = anchor, settings.resamples, settings.seed, settings.resample
    ratings, judges = (
        rate(table, *fitting),
        diagnose(table, {key: len(text) for key, text in answers.items()}),
    )
    style = control_style(table, answers, *fitting) if settings.style_control else None
    ratings = ratings.adding(*thin_links(table), *judge_warnings(judges), *(style.notices if style else ()))
    warnings = ratings.warnings
    if csv:
        write_ratings_csv(csv, ratings, style)
    if html:
        from evalkit.report.pages import rated_page

        write_text(html, rated_page(ratings, judges, warnings, table, style, verdicts.name))
    if as_json:
        habits = {name: judge.model_dump() for name, judge in judges.items()}
        added = {"judges": habits, **style_json(style)}
        output.print_json(RootModel(ratings.model_dump() | added))
    else:
        print_ratings(ratings)
        print_controlled(ratings, style)
        print_indices(ratings)
        print_diagnostics(judges)
    warn(warnings)
