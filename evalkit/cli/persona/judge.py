"""`evalkit judge`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from evalkit.cli import flags, options
from evalkit.cli.specs import takes, warn
from evalkit.errors import IncompleteError
from evalkit.persona.spec import PersonaSpec


@takes(PersonaSpec, flags.JUDGE, "check_judge controls calibration", flags.CALLS)
def command(
    spec: PersonaSpec,
    warnings: list[str],
    reviews: Annotated[Path, Argument(help="One PR's frozen reviews, from `evalkit review`.")],
    truth: Annotated[Path, Argument(help="The same PR's real comments, from `evalkit prep`.")],
    out: Annotated[Path, Argument(help="Where the scores go.")],
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Score frozen reviews against the real comments.

    \b
    Example:
      evalkit judge reviews/api-12.review.jsonl truth/api-12.jsonl scores/api-12.jsonl \\
        --judge-model ollama:qwen2.5-coder:14b
    """
    from evalkit.persona import assignments
    from evalkit.persona.formats.jobs import JudgeFiles
    from evalkit.persona.judge import zone
    from evalkit.persona.stored_settings import judge_settings
    from evalkit.report.persona.summary import print_summary
    from evalkit.runs.lock import file_lock

    files = JudgeFiles(reviews=reviews, truth=truth, scores=out)
    job = assignments.judge_job(spec).model_copy(update={"pulls": (files,)})
    idle = warn([*warnings, *assignments.idle_call_flags(spec, None, job.judge.model)])
    with file_lock(out):
        judged = zone.run(job)
    added = {"settings": judge_settings(spec, job, judged), "warnings": (*judged.summary.warnings, *idle)}
    summary = judged.summary.model_copy(update=added)
    (options.print_json if as_json else print_summary)(summary)
    if summary.failed_calls:
        raise IncompleteError.of(summary.failed_calls, summary.first_error, fresh=spec.fresh)
