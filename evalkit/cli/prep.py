"""`evalkit prep`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from evalkit.cli import options


def command(
    org: options.Org = None,
    repo: options.Repo = None,
    reviewer: options.Reviewer = None,
    pr: Annotated[
        str | None, Option("--pr", "--prs", envvar="PR", help="One pull request, or several with commas.")
    ] = None,
    last: Annotated[
        int | None, Option("--last", min=1, metavar="N", help="The reviewer's N latest merged PRs instead.")
    ] = None,
    outdir: Annotated[Path, Option("--outdir", envvar="OUTDIR", help="Gets blind/ and truth/.")] = Path(),
    github_url: options.GitHubUrl = None,
    context: options.ContextKind = "pr",
    persona: options.Persona = None,
    refresh: options.Refresh = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Fetch a reviewer's comments, and write the scrubbed code apart from them.

    With --persona, also check that persona for leaks and write a scrubbed copy.

    \b
    Example:
      evalkit prep --repo acme/api --reviewer alice --pr 1201
    """
    from evalkit.errors import UsageError
    from evalkit.persona.jobs import PrepJob
    from evalkit.persona.prep import zone
    from evalkit.persona.targets import parse_login, parse_pulls, parse_repository
    from evalkit.report.prepared import print_prepared
    from evalkit.store.locks import sole_writer

    repository = parse_repository(org, repo)
    if last and pr == os.environ.get("PR"):  # a flag beats a variable
        pr = None
    if not (pr or last):
        raise UsageError("no pull request is named. Pass --pr 1201 (or set PR), or --last 10.")
    job = PrepJob(
        outdir=outdir,
        repository=repository,
        reviewer=parse_login(reviewer),
        prs=tuple(parse_pulls(pr, repository)) if pr else (),
        last=last,
        github_url=github_url,
        context=context,
        persona=persona,
        refresh=refresh,
    )
    with sole_writer(outdir, folder=True):
        prepared = zone.run(job)
    if as_json:
        options.print_json(prepared)
    else:
        print_prepared(prepared, outdir)
