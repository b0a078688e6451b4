"""`evalkit judge`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from evalkit.cli import output
from evalkit.cli.flags import takes
from evalkit.errors import IncompleteError, UsageError
from evalkit.notices import Notice, announce
from evalkit.persona.settings import JudgeSettings, PersonaSettings


@takes(PersonaSettings, JudgeSettings)
def command(
    settings: PersonaSettings,
    notices: list[Notice],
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
    from evalkit.flows.rescoring import judge_pull, rescore
    from evalkit.persona.pipeline.flag_warnings import flag_warnings
    from evalkit.persona.pipeline.job_builder import judge_job
    from evalkit.persona.records.jobs import JudgeFiles
    from evalkit.report.persona.summary import print_run, print_summary
    from evalkit.store.run_folder import RunFolder

    if not (out or (truth is None and RunFolder(reviews).record.is_file())):
        raise UsageError("give REVIEWS, TRUTH and OUT, or the folder of a run. See: evalkit judge --help")
    job = judge_job(settings)
    known = announce([*notices, *flag_warnings(settings, judge=job.sole_judge)])
    if truth and out:
        summary = judge_pull(JudgeFiles(reviews=reviews, truth=truth, scores=out), job, known)
        output.print_json(summary) if as_json else print_summary(summary, fresh=settings.fresh)
    else:
        summary = (record := rescore(reviews, job, known)).summary
        output.print_json(summary) if as_json else print_run(record, reviews, fresh=settings.fresh)
    if summary.failed_calls:
        raise IncompleteError.of(summary.failed_calls, summary.first_error, fresh=settings.fresh)
