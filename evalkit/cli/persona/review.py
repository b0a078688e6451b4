"""`evalkit review`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from evalkit.cli import flags, output
from evalkit.cli.specs import takes
from evalkit.errors import IncompleteError, UsageError
from evalkit.logs import warn
from evalkit.persona.settings import PersonaSettings


@takes(
    PersonaSettings,
    flags.TASK,
    flags.REVIEWER,
    flags.AGENT,
    "controls clean review_chars",
    flags.CALLS,
    flags.UNDER_TEST,
)
def command(
    spec: PersonaSettings,
    warnings: list[str],
    hunks: Annotated[
        Path, Argument(metavar="HUNKS", help="One PR's blind hunks or diffs, from `evalkit prep`.")
    ],
    out: Annotated[Path, Argument(metavar="OUT", help="Where the reviews go. The receipt goes beside them.")],
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Have a model review blind hunks or diffs in a sandbox, and freeze its reviews.

    \b
    Example:
      evalkit review blind/api-12.hunks.jsonl reviews/api-12.review.jsonl \\
        --persona blind/persona.md --review-model llama:model.gguf
    """
    from evalkit.persona.pipeline import flag_warnings, job_builder
    from evalkit.persona.records.jobs import ReviewFiles
    from evalkit.persona.records.layout import task_of
    from evalkit.persona.review import zone
    from evalkit.persona.stored_settings import review_settings
    from evalkit.report.persona.summary import print_reviewed
    from evalkit.store.locks import file_lock

    if spec.task not in (None, task_of(hunks)):
        raise UsageError(
            f"{hunks} is not for --task {spec.task}. Make its files with: evalkit prep --task {spec.task}"
        )
    spec = replace(spec, task=task_of(hunks))
    files = ReviewFiles(hunks=hunks, reviews=out)
    job = job_builder.review_job(spec, may_assert=True).replace(pulls=(files,))
    idle = warn(
        [
            *warnings,
            *flag_warnings.idle_call_flags(spec, job.model, None),
            *flag_warnings.risks(spec, job.model),
        ]
    )
    with file_lock(out):
        reviewed = zone.run(job)
    if as_json:
        settings = review_settings(spec, job, reviewed)
        output.print_json(reviewed.replace(settings=settings, warnings=idle))
    else:
        print_reviewed(reviewed, out, spec.resolved_task)
    if reviewed.failed:
        raise IncompleteError.of(reviewed.failed, reviewed.first_error, fresh=spec.fresh)
