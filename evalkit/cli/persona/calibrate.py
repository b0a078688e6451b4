"""`evalkit calibrate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalkit.cli import output
from evalkit.cli.flags import takes
from evalkit.errors import IncompleteError
from evalkit.notices import announce
from evalkit.persona.settings import JudgeSettings, PersonaSettings


@takes(PersonaSettings, JudgeSettings, without="check_judge calibration controls clean grade")
def command(
    settings: PersonaSettings,
    labels: Annotated[
        Path,
        Argument(
            metavar="LABELS",
            help="JSONL of {code, real_comment, candidate, match}, as `evalkit pairs` writes it.",
        ),
    ],
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="Store the result, for a run's --calibration.")
    ] = None,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Measure how well a judge agrees with your labels.

    \b
    Example:
      evalkit calibrate labels.jsonl --judge-model overlap --out calibration.json
    """
    from evalkit.persona.judge.calibration import calibrate
    from evalkit.persona.pipeline.flag_warnings import flag_warnings
    from evalkit.persona.pipeline.job_builder import judge_job
    from evalkit.report.persona.calibration import print_calibration
    from evalkit.report.sharing import without_commands
    from evalkit.store.files import refuse_overwrite
    from evalkit.store.records import write_json

    refuse_overwrite([out] if out else [], [labels])
    judge = judge_job(settings)
    announce(flag_warnings(settings, judge=judge.sole_judge))
    calibration = calibrate(labels, judge)
    output.print_json(calibration) if as_json else print_calibration(calibration, out, fresh=settings.fresh)
    if calibration.unscored:
        raise IncompleteError.of(calibration.unscored, calibration.first_error, fresh=settings.fresh)
    if out:
        write_json(out, without_commands(calibration))
