"""`evalkit prep`"""

from pathlib import Path

from evalkit.cli import flags, options
from evalkit.cli.specs import takes
from evalkit.logs import warn
from evalkit.persona.spec import PersonaSpec


@takes(
    PersonaSpec,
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
    spec: PersonaSpec,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Fetch a real reviewer's comments, and write the scrubbed code apart from them.

    With --persona, also check that persona for leaks and write a scrubbed copy.

    \b
    Example:
      evalkit prep --repo acme/api --reviewer alice --pr 1201
    """
    from evalkit.persona import assignments, cautions
    from evalkit.persona.prep import zone
    from evalkit.report.persona.prepared import print_prepared
    from evalkit.runs.lock import folder_lock

    job = assignments.prep_job(spec)
    warn(cautions.idle_source_flags(spec))
    with folder_lock(spec.outdir, whole_run=False):
        prepared = zone.run(job)
    if as_json:
        options.print_json(prepared)
    else:
        print_prepared(prepared, spec.outdir, spec.resolved_task)
