"""`evalkit persona reviewers`."""

from typing import Annotated

from typer import Option

from evalkit.cli import options


def command(
    org: options.Org = None,
    repo: options.Repo = None,
    comments: Annotated[
        int, Option("--comments", min=1, max=30_000, help="Read this many of the latest comments.")
    ] = 3000,
    github_url: options.GitHubUrl = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """List who reviews a repository, and how much.

    Counts top-level inline comments on other people's pull requests, which are what a persona is scored on.

    \b
    Example:
      evalkit persona reviewers --repo acme/api
    """
    from evalkit.persona.extract.reviewers import list_reviewers
    from evalkit.persona.targets import parse_repository
    from evalkit.report.extraction import print_reviewers, repository_flags

    repository = parse_repository(org, repo)
    found = list_reviewers(repository, github_url, comments)
    if as_json:
        options.print_json(found)
    else:
        print_reviewers(found, repository_flags(repository, github_url))
