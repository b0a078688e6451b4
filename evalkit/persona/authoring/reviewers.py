"""Who reviews a repository, and how much."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice
from typing import NamedTuple

from evalkit.errors import EvalkitError
from evalkit.persona.records.targets import PullId, repos_named
from evalkit.persona.sources.dataset import Dataset
from evalkit.persona.sources.github.client import GitHub
from evalkit.persona.sources.pulls import Comment
from evalkit.persona.sources.reviewer_filter import ReviewerFilter, same_login
from evalkit.persona.sources.source import Source
from evalkit.progress import progress
from evalkit.store.records import Record


class Reviewer(Record):
    login: str
    comments: int  # top-level, on other people's PRs
    prs: int
    latest: date | None  # null where a dataset has no dates


class Reviewers(Record):
    repo: str
    read: int  # comments of every kind
    since: date | None
    reviewers: tuple[Reviewer, ...]  # the busiest first, without bots
    bots: tuple[Reviewer, ...]


class _Seen(NamedTuple):
    pull: PullId
    login: str | None  # none for a comment that does not count
    day: date | None
    bot: bool


def list_reviewers(source: Source, most: int) -> Reviewers:
    """List the reviewers in a source's dataset or, if that is too large, in its `most` latest comments."""
    feed = source.comment_feed()
    seen = list(_in_feed(feed, most) if feed else _in_dataset(source.dataset()))
    people, bots = (_counted([one for one in seen if one.bot is bot]) for bot in (False, True))
    if not people:
        only = f" Only bots did: {', '.join(bot.login for bot in bots[:8])}." if bots else ""
        raise EvalkitError(
            "nobody left top-level inline comments on others' pull requests in "
            f"{feed.repository if feed else source.dataset().path} ({len(seen)} comments were read).{only} "
            + (
                "A comment without a reviewer counts only under --reviewer all."
                if not feed
                else "Choose a repository whose code is reviewed line by line."
            )
        )
    return Reviewers(
        repo=repos_named(one.pull.repo for one in seen),
        read=len(seen),
        since=min((one.day for one in seen if one.day), default=None),
        reviewers=people,
        bots=bots,
    )


def _counted(seen: Sequence[_Seen]) -> tuple[Reviewer, ...]:
    by_login: dict[str, list[_Seen]] = {}
    for one in seen:
        if one.login:
            by_login.setdefault(one.login.lower(), []).append(one)
    reviewers = (
        Reviewer(
            login=own[0].login or "",
            comments=len(own),
            prs=len({one.pull for one in own}),
            latest=max((one.day for one in own if one.day), default=None),
        )
        for own in by_login.values()
    )
    return tuple(sorted(reviewers, key=lambda reviewer: (-reviewer.comments, reviewer.login)))


def _seen(pull: PullId, comment: Comment, author: str | None) -> _Seen:
    day = comment.created_at.date() if comment.created_at else None
    counts = not (comment.reply or same_login(comment.reviewer, author))
    return _Seen(pull, comment.reviewer if counts else None, day, comment.by_bot)


def _in_dataset(dataset: Dataset) -> Iterator[_Seen]:
    for pull in dataset.pulls(dataset.in_repos()):
        yield from (_seen(pull.id, comment, pull.author) for comment in pull.comments)


def _in_feed(github: GitHub, most: int) -> Iterator[_Seen]:
    by_pr: dict[int, list[Comment]] = {}
    for comment in islice(github.latest_comments(), most):
        by_pr.setdefault(comment.pr, []).append(comment.neutral.replace(body="", diff_hunk=""))
    with progress("Reading pull requests", len(by_pr)) as advance:
        for pr, comments in by_pr.items():
            reviewed = any(comment.reviewer and ReviewerFilter().opened(comment) for comment in comments)
            author = github.pull(pr).author if reviewed else None
            yield from (_seen(PullId(str(github.repository), pr), comment, author) for comment in comments)
            advance()
