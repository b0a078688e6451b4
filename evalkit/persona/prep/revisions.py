"""The whole PR as it stood at each commit that the reviewer commented on."""

import json
from collections.abc import Sequence

from evalkit import limits
from evalkit.logs import log
from evalkit.persona.prep.answers import ChangedFile, Comment, Pull
from evalkit.persona.prep.github import GitHub

# Scrubbing can make a text some times longer, and it must still be a line and a file that can be read.
REVISION_CHARS = limits.LINE_CHARS // 8
PULL_CHARS = limits.FILE_BYTES // 8
_MOST_FILES = 300  # that GitHub lists

Diffs = dict[str, list[ChangedFile]]  # by commit, oldest first


def fetch_diffs(github: GitHub, pull: Pull, comments: Sequence[Comment]) -> Diffs:
    """A commit that is gone has no entry."""
    commits = list(dict.fromkeys(filter(None, (comment.original_commit_id for comment in comments))))
    commented = {comment.path for comment in comments}
    diffs = {}
    for commit in commits:
        listed = github.compare(pull.base, commit).files
        files = [file for file in listed if file.patch]
        kept = _within(files, commented, min(REVISION_CHARS, PULL_CHARS // len(commits)))
        if len(kept) < len(files) or len(listed) >= _MOST_FILES:
            log.warning(
                f"{github.repository}#{pull.number} is too large to give whole: "
                f"its diff at {commit[:7]} has only {len(kept)} of its files."
            )
        if kept:
            diffs[commit] = kept
    return diffs


def _within(files: Sequence[ChangedFile], commented: set[str], room: int) -> list[ChangedFile]:
    """The commented files first, then the smallest, in GitHub's order."""
    sizes = {file.filename: len(json.dumps([file.filename, file.patch])) + 20 for file in files}
    kept = set()
    for name in sorted(sizes, key=lambda name: (name not in commented, sizes[name])):
        if sizes[name] <= room:
            room -= sizes[name]
            kept.add(name)
    return [file for file in files if file.filename in kept]
