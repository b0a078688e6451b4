"""`evalkit persona extract`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evalkit.cli import options


def command(
    org: options.Org = None,
    repo: options.Repo = None,
    reviewer: options.Reviewer = None,
    before: Annotated[
        str | None,
        Option(
            "--before",
            metavar="PR-OR-DATE",
            help="Use only comments from before this. By default the latest 10 PRs are held back.",
        ),
    ] = None,
    model: Annotated[str | None, Option("--model", help="The model that writes the persona.")] = None,
    cmd: Annotated[str | None, Option("--cmd", help="Or a shell command, run on this machine.")] = None,
    out: Annotated[Path | None, Option("--out", help="The persona's file. By default REVIEWER.md.")] = None,
    force: Annotated[bool, Option("--force", help="Replace that file if it exists.")] = False,
    comments: Annotated[int, Option("--comments", min=1, help="Use at most this many, latest first.")] = 500,
    context_tokens: Annotated[
        int, Option("--context-tokens", min=1024, help="The model's context size, which batches must fit.")
    ] = 8192,
    timeout: options.Timeout = 600,
    jobs: options.Jobs = 1,
    github_url: options.GitHubUrl = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Write a persona from a reviewer's earlier comments.

    \b
    Example:
      evalkit persona extract --repo acme/api --reviewer alice --model ollama:qwen2.5-coder --out alice.md
    """
    from evalkit.errors import UsageError
    from evalkit.models.model import ModelSettings
    from evalkit.models.spec import parse_command, parse_model
    from evalkit.persona.extract.extraction import ExtractJob, extract
    from evalkit.persona.extract.sources import parse_before
    from evalkit.persona.targets import parse_login, parse_repository
    from evalkit.report.extraction import print_extracted, repository_flags

    repository, login = parse_repository(org, repo), parse_login(reviewer)
    if (model is None) == (cmd is None):
        raise UsageError("one model must write the persona. Pass either --model or --cmd.")
    job = ExtractJob(
        repository=repository,
        reviewer=login,
        before=None if before is None else parse_before(before, repository),
        most=comments,
        github_url=github_url,
        model=parse_command(cmd or "") if model is None else parse_model(model),
        settings=ModelSettings(timeout=timeout, jobs=jobs, context_tokens=context_tokens),
        out=out or Path(f"{login}.md"),
        force=force,
    )
    extracted = extract(job)
    if as_json:
        options.print_json(extracted)
    else:
        print_extracted(extracted, job.model, repository_flags(repository, github_url))
