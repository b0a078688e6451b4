"""`evalkit calibrate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalkit.cli import flags, options
from evalkit.cli.specs import takes
from evalkit.errors import IncompleteError
from evalkit.logs import warn
from evalkit.persona.spec import PersonaSpec


@takes(PersonaSpec, flags.JUDGE, flags.CALLS)
def command(
    spec: PersonaSpec,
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
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Measure how well a judge agrees with your labels.

    \b
    Example:
      evalkit calibrate labels.jsonl --judge-model overlap --out calibration.json
    """
    from evalkit.persona import assignments, cautions
    from evalkit.persona.judge.calibration import calibrate
    from evalkit.report.persona.calibration import print_calibration
    from evalkit.store.paths import refuse_overwrite
    from evalkit.store.records import write_json

    refuse_overwrite([out] if out else [], [labels])
    judge = assignments.judge_choice(spec)
    warn(cautions.idle_call_flags(spec, None, judge.model))
    calibration = calibrate(labels, judge)
    options.print_json(calibration) if as_json else print_calibration(calibration, out, fresh=spec.fresh)
    if calibration.unscored:
        raise IncompleteError.of(calibration.unscored, calibration.first_error, fresh=spec.fresh)
    if out:
        write_json(out, calibration)
