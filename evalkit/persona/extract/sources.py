"""The comments that a persona may be written from: those that stood before the PRs it will be tested on."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

from evalkit.errors import EvalkitError, UsageError
from evalkit.logs import log
from evalkit.persona.prep.answers import ListedComment, is_login
from evalkit.persona.prep.github import GitHub
from evalkit.persona.prep.latest import latest_pulls, none_found
from evalkit.persona.quoting import prose_runs
from evalkit.persona.targets import Repository, parse_pull, parse_pulls

HELD_BACK = 10  # PRs


@dataclass(frozen=True)
class Cut:
    time: datetime
    pr: int | None  # the first PR that stays out, where the cut was made at one
    testable: int  # how many of the reviewer's latest PRs lie after the cut, up to HELD_BACK


@dataclass
class Sources:
    comments: list[ListedComment] = field(default_factory=list)  # newest first
    later: int = 0  # on earlier PRs, but written after the cut
    edited: int = 0  # written before the cut and changed after it: GitHub gives only the last wording
    later_runs: set[str] = field(default_factory=set)  # of all that may come under test


def parse_before(text: str, repository: Repository) -> int | datetime:
    """A PR, or a date. A date without a time zone is in UTC."""
    if parse_pull(text):
        return parse_pulls(text, repository)[0]
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(
            f"--before {text!r} is neither a pull request nor a date. Write 1201 or 2025-01-31."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def find_cut(github: GitHub, reviewer: str, before: int | datetime | None) -> Cut:
    if before is None:
        return _holding_back(github, reviewer)
    pr, time = (before, github.pull(before).created_at) if isinstance(before, int) else (None, before)
    latest = latest_pulls(github, reviewer, HELD_BACK)
    return Cut(time, pr, sum(pull.created_at >= time and pull.number >= (pr or 0) for pull in latest))


def _holding_back(github: GitHub, reviewer: str) -> Cut:
    latest = latest_pulls(github, reviewer, 2 * HELD_BACK)
    if not latest:
        raise none_found(github, reviewer)
    held = max(1, len(latest) // 2)
    first = latest[held - 1]
    log.info(
        f"Holding back the latest {held} of the pull requests that {reviewer} reviewed, to test on: "
        f"this is --before {first.number}."
    )
    return Cut(first.created_at, first.number, held)


def gather(github: GitHub, reviewer: str, cut: Cut, most: int) -> Sources:
    """The latest `most` top-level comments on others' PRs from before the cut."""
    sources = Sources()
    is_own = cache(lambda pr: is_login(github.pull(pr).user, reviewer))
    for comment in github.latest_comments():
        if not comment.is_top_level_by(reviewer) or not comment.body.strip():
            continue
        earlier_pr = cut.pr is None or comment.pr < cut.pr
        if not earlier_pr or comment.created_at >= cut.time:
            sources.later_runs |= prose_runs(comment.body)
            sources.later += cut.pr is not None and earlier_pr and not is_own(comment.pr)
        elif is_own(comment.pr):
            continue
        elif (comment.updated_at or comment.created_at) >= cut.time:
            sources.edited += 1
        else:
            sources.comments.append(comment)
            if len(sources.comments) == most:
                log.info(f"Using the latest {most} comments from before the cut. --comments changes that.")
                break
    if not sources.comments:
        raise EvalkitError(
            f"{reviewer} left no top-level comments on others' pull requests in {github.repository} before "
            f"{cut.time:%Y-%m-%d}. Pass a later --before, or see: "
            f"evalkit persona reviewers --repo {github.repository}"
        )
    return sources
