"""The latest merged pull requests of others that a reviewer commented on."""

from evalkit.errors import EvalkitError
from evalkit.persona.prep.answers import Pull, is_login
from evalkit.persona.prep.github import GitHub


def latest_pulls(github: GitHub, reviewer: str, count: int) -> list[Pull]:
    """At most `count`, the last opened first."""
    chosen: list[Pull] = []
    seen = set()
    for comment in github.latest_comments():
        full = len(chosen) == count
        # No comment is older than its PR, so every later PR has been met by now.
        if full and comment.created_at < chosen[-1].created_at:
            break
        if not comment.is_top_level_by(reviewer) or comment.pr in seen:
            continue
        seen.add(comment.pr)
        if full and comment.pr < chosen[-1].number:
            continue
        pull = github.pull(comment.pr)
        if pull.merged_at and not is_login(pull.user, reviewer):
            chosen = sorted([*chosen, pull], key=lambda pull: -pull.number)[:count]
    return chosen


def none_found(github: GitHub, reviewer: str) -> EvalkitError:
    return EvalkitError(
        f"{reviewer} left no top-level comments on others' merged pull requests in {github.repository}. "
        f"See who did: evalkit persona reviewers --repo {github.repository}"
    )
