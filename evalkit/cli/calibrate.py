from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from evalkit.cli import model_options as models
from evalkit.cli import options
from evalkit.errors import IncompleteError


def command(
    context: Context,
    labels: Annotated[Path, Argument(help="JSONL of {code, real_comment, candidate, match}.")],
    judge_cmd: models.JudgeCmd = None,
    judge_model: models.JudgeModel = None,
    out: Annotated[Path | None, Option("--out", help="Store the result, for a run's --calibration.")] = None,
    judge_prompts: models.JudgePrompts = None,
    review_chars: models.ReviewChars = models.REVIEW_CHARS,
    sandbox: options.SandboxKind = "auto",
    gpu: options.Gpu = False,
    memory: options.Memory = None,
    context_tokens: options.ContextTokens = 8192,
    timeout: options.Timeout = 600,
    jobs: options.Jobs = 1,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Measure how well a judge agrees with your labels.

    \b
    Example:
      evalkit calibrate labels.jsonl --judge-model overlap --out calibration.json
    """
    from evalkit.persona.judge.calibration import calibrate
    from evalkit.report.calibration import print_calibration
    from evalkit.store.paths import refuse_overwrite
    from evalkit.store.records import write_json

    refuse_overwrite([out] if out else [], [labels])
    calibration = calibrate(labels, models.judge_choice(context))
    (options.print_json if as_json else print_calibration)(calibration)
    if calibration.unscored:
        raise IncompleteError.of(calibration.unscored, calibration.first_error)
    if out:
        write_json(out, calibration)
