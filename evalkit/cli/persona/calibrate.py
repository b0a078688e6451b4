"""`evalkit calibrate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalkit.cli import flags, output
from evalkit.cli.specs import takes
from evalkit.errors import IncompleteError
from evalkit.logs import warn
from evalkit.persona.settings import PersonaSettings


@takes(PersonaSettings, flags.JUDGE, flags.CALLS)
def command(
    spec: PersonaSettings,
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
    from evalkit.persona.pipeline import flag_warnings, job_builder
    from evalkit.report.persona.calibration import print_calibration
    from evalkit.store.files import refuse_overwrite
    from evalkit.store.records import write_json

    refuse_overwrite([out] if out else [], [labels])
    judge = job_builder.judge_choice(spec)
    warn(flag_warnings.idle_call_flags(spec, None, judge.model))
    calibration = calibrate(labels, judge)
    output.print_json(calibration) if as_json else print_calibration(calibration, out, fresh=spec.fresh)
    if calibration.unscored:
        raise IncompleteError.of(calibration.unscored, calibration.first_error, fresh=spec.fresh)
    if out:
        write_json(out, calibration)
