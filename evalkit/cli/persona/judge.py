"""`evalkit judge`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from evalkit.cli import flags, output
from evalkit.cli.specs import takes
from evalkit.errors import IncompleteError, UsageError
from evalkit.logs import warn
from evalkit.persona.settings import PersonaSettings

if TYPE_CHECKING:
    from evalkit.persona.records.results import Summary


@takes(PersonaSettings, flags.JUDGE, "check_judge controls clean calibration", flags.CALLS)
def command(
    spec: PersonaSettings,
    warnings: list[str],
    reviews: Annotated[
        Path,
        Argument(
            metavar="REVIEWS", help="One PR's frozen reviews, from `evalkit review`; or a run's folder."
        ),
    ],
    truth: Annotated[
        Path | None, Argument(metavar="TRUTH", help="The same PR's real comments, from `evalkit prep`.")
    ] = None,
    out: Annotated[Path | None, Argument(metavar="OUT", help="Where that PR's scores go.")] = None,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Score frozen reviews against the real comments.

    Given only a run's folder, it rescores that whole run.

    \b
    Examples:
      evalkit judge eval-run --judge-model ollama:qwen2.5-coder:14b
      evalkit judge reviews/api-12.review.jsonl truth/api-12.jsonl scores/api-12.jsonl \\
        --judge-model ollama:qwen2.5-coder:14b
    """
    from evalkit.persona.pipeline import flag_warnings, job_builder
    from evalkit.report.persona.summary import print_run, print_summary
    from evalkit.store.run_folder import RunFolder

    if not (out or (truth is None and RunFolder(reviews).record.is_file())):
        raise UsageError("give REVIEWS, TRUTH and OUT, or the folder of a run. See: evalkit judge --help")
    idle = warn([*warnings, *flag_warnings.idle_call_flags(spec, None, job_builder.judge_choice(spec).model)])
    if truth and out:
        summary = _judge_one(reviews, truth, out, spec, idle)
        output.print_json(summary) if as_json else print_summary(summary, fresh=spec.fresh)
    else:
        from evalkit.flows.rescoring import rescore

        summary = (record := rescore(reviews, spec, idle)).summary
        output.print_json(summary) if as_json else print_run(record, reviews, fresh=spec.fresh)
    if summary.failed_calls:
        raise IncompleteError.of(summary.failed_calls, summary.first_error, fresh=spec.fresh)


def _judge_one(
    reviews: Path, truth: Path, out: Path, spec: PersonaSettings, idle: tuple[str, ...]
) -> "Summary":
    from evalkit.persona.judge import zone
    from evalkit.persona.pipeline import job_builder
    from evalkit.persona.records.jobs import JudgeFiles
    from evalkit.persona.stored_settings import judge_settings
    from evalkit.store.locks import file_lock

    files = JudgeFiles(reviews=reviews, truth=truth, scores=out)
    job = job_builder.judge_job(spec).replace(pulls=(files,))
    with file_lock(out):
        judged = zone.run(job)
    added = {"settings": judge_settings(spec, job, judged), "warnings": (*judged.summary.warnings, *idle)}
    return judged.summary.replace(**added)
