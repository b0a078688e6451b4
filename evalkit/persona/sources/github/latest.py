"""The latest merged pull requests of others that a reviewer commented on."""

from functools import cache

from evalkit.errors import EvalkitError
from evalkit.persona.sources.github.client import GitHub
from evalkit.persona.sources.github.wire import WirePull
from evalkit.persona.sources.whose import Whose


def latest_pulls(github: GitHub, whose: Whose, count: int) -> list[WirePull]:
    """At most `count`, the last opened first."""
    chosen: list[WirePull] = []
    pull_of = cache(github.pull)
    for comment in github.latest_comments():
        full = len(chosen) == count
        # No comment is older than its PR, so every later PR has been met by now.
        if full and comment.created_at < chosen[-1].created_at:
            break
        if not whose.opened(comment.neutral) or any(pull.number == comment.pr for pull in chosen):
            continue
        if full and comment.pr < chosen[-1].number:
            continue
        pull = pull_of(comment.pr)
        if pull.merged_at and whose.opened(comment.neutral, pull.author):
            chosen = sorted([*chosen, pull], key=lambda pull: -pull.number)[:count]
    return chosen


def none_found(github: GitHub, whose: Whose) -> EvalkitError:
    return EvalkitError(
        f"{whose.named} left no top-level comments on others' merged pull requests in {github.repository}. "
        f"See who did: evalkit persona reviewers --repo {github.repository}"
    )
