"""Who reviews a repository, and how much."""

from datetime import date
from itertools import islice

from evalkit.errors import EvalkitError
from evalkit.persona.prep.answers import ListedComment, is_login
from evalkit.persona.prep.github import open_github
from evalkit.persona.targets import Repository
from evalkit.progress import progress
from evalkit.store.records import Record


class Reviewer(Record):
    login: str
    comments: int  # top-level, on other people's PRs
    prs: int
    latest: date


class Reviewers(Record):
    repo: str
    read: int  # comments of every kind
    since: date
    reviewers: tuple[Reviewer, ...]  # the busiest first, without bots


def list_reviewers(repository: Repository, github_url: str | None, most: int) -> Reviewers:
    """From the repository's `most` latest comments."""
    with open_github(repository, github_url) as github:
        read = 0
        by_pr: dict[int, list[tuple[str, date]]] = {}
        for comment in islice(github.latest_comments(), most):
            read, since = read + 1, comment.created_at.date()
            if login := _human_reviewer(comment):
                by_pr.setdefault(comment.pr, []).append((login, since))
        by_login: dict[str, list[tuple[int, date]]] = {}
        with progress("Reading pull requests", len(by_pr)) as advance:
            for pr, written in by_pr.items():
                author = github.pull(pr).user
                for login, day in written:
                    if not is_login(author, login):
                        by_login.setdefault(login, []).append((pr, day))
                advance()
    if not by_login:
        raise EvalkitError(
            f"nobody left top-level inline comments on others' pull requests in {repository} "
            f"({read} comments were read). Choose a repository whose code is reviewed line by line."
        )
    reviewers = [
        Reviewer(login=login, comments=len(own), prs=len(dict(own)), latest=max(day for _, day in own))
        for login, own in by_login.items()
    ]
    reviewers.sort(key=lambda reviewer: (-reviewer.comments, reviewer.login))
    return Reviewers(repo=str(repository), read=read, since=since, reviewers=tuple(reviewers))


def _human_reviewer(comment: ListedComment) -> str | None:
    user = comment.user
    return user.login if user and user.type != "Bot" and comment.in_reply_to_id is None else None
