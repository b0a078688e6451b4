from pathlib import Path
from typing import Annotated

from typer import Argument, Context

from evalkit.cli import model_options as models
from evalkit.cli import options
from evalkit.errors import IncompleteError


def command(
    context: Context,
    reviews: Annotated[Path, Argument(help="One PR's frozen reviews, from `evalkit review`.")],
    truth: Annotated[Path, Argument(help="The same PR's real comments, from `evalkit prep`.")],
    out: Annotated[Path, Argument(help="Where the scores go.")],
    judge_cmd: models.JudgeCmd = None,
    judge_model: models.JudgeModel = None,
    check_judge: models.CheckJudge = None,
    controls: models.Controls = "basic",
    calibration: models.CalibrationFile = None,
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
    """Score frozen reviews against the real comments.

    \b
    Example:
      evalkit judge reviews/api-12.review.jsonl truth/api-12.jsonl scores/api-12.jsonl \\
        --judge-model ollama:qwen2.5-coder:14b
    """
    from evalkit.persona.jobs import JudgeFiles, JudgeJob
    from evalkit.persona.judge import zone
    from evalkit.report.recall import print_summary
    from evalkit.store.locks import sole_writer

    job = JudgeJob(
        pulls=(JudgeFiles(reviews=reviews, truth=truth, scores=out),),
        judge=models.judge_choice(context),
        check_judge=check_judge,
        controls=controls,
        calibration=calibration,
    )
    with sole_writer(out, folder=False):
        summary = zone.run(job).summary
    if as_json:
        options.print_json(summary)
    else:
        print_summary(summary)
    if summary.failed_calls:
        raise IncompleteError.of(summary.failed_calls, summary.first_error)
