"""`evalkit prep`"""

from pathlib import Path

from evalkit.cli import flags, output
from evalkit.cli.specs import takes
from evalkit.logs import warn
from evalkit.persona.settings import PersonaSettings


@takes(
    PersonaSettings,
    flags.SOURCE,
    "outdir task context persona tree clone refresh",
    flags={
        "prs": flags.Flag(
            "One PR's number or URL, or several with commas.", "PRS", "PR", names=("--pr", "--prs")
        ),
        "outdir": flags.Flag("Where blind/ and truth/ are written.", "FOLDER", "OUTDIR"),
    },
    outdir=Path(),
)
def command(
    spec: PersonaSettings,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Fetch a real reviewer's comments, and write the scrubbed code apart from them.

    With --persona, also check that persona for leaks and write a scrubbed copy.

    \b
    Example:
      evalkit prep --repo acme/api --reviewer alice --pr 1201
    """
    from evalkit.persona.pipeline import flag_warnings, job_builder
    from evalkit.persona.prep import zone
    from evalkit.report.persona.prepared import print_prepared
    from evalkit.store.locks import folder_lock

    job = job_builder.prep_job(spec)
    warn(flag_warnings.idle_source_flags(spec))
    with folder_lock(spec.outdir, whole_run=False):
        prepared = zone.run(job)
    if as_json:
        output.print_json(prepared)
    else:
        print_prepared(prepared, spec.outdir, spec.resolved_task)
