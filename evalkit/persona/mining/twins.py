"""The repaired twin: the culprit as it would have been with the fix folded in."""

import os
import re

from evalkit.persona.mining.changes import Change, DiffTooLarge, FileChange, read_change
from evalkit.persona.mining.drops import NoTwin
from evalkit.persona.mining.history import Node
from evalkit.persona.mining.product import is_product
from evalkit.persona.mining.repository import Repository
from evalkit.store.git import GitFailed, git

# A comment that speaks of a bug or links to its report, which only the twin could know of.
_TELLING = re.compile(
    r"(?:^\s*\*\s|(?:^|\s)(?:#|//|/\*|--\s)).{0,300}?"
    r"(?:\b(?:fix(?:e[sd])?|bugs?|regress\w+|CVE-\d+)\b|(?:#|\bissues?[ /]|/pull/)\d+)",
    re.IGNORECASE,
)


def make_twin(
    repository: Repository, culprit: Node, change: Change, fix: Node, repair: Change
) -> Change | NoTwin:
    """Return the twin's whole diff against the culprit's parent, or the reason why there is none.

    `change` is the culprit's diff, and `repair` the fix's. Files outside the product stay as the culprit has
    them, since a new test or a line in the changelog would mark the twin.
    """
    if not any(is_product(file.path) for file in repair):
        return NoTwin.NO_PRODUCT_CODE
    if not all(file.is_exact for file in change):
        return NoTwin.NOT_TEXT
    parent = culprit.parents[0] if culprit.parents else git(repository.ours, "mktree").decode().strip()
    try:
        tree, conflicts = _merged(repository, culprit, fix)
        if any(map(is_product, conflicts)):
            return NoTwin.CONFLICT
        folded = {file.path: file for file in read_change(repository, parent, tree) if is_product(file.path)}
    except DiffTooLarge:
        return NoTwin.OVER_LIMIT
    except GitFailed:
        return NoTwin.UNREADABLE
    if {*map(_identity, folded.values())} != {_identity(file) for file in change if is_product(file.path)}:
        return NoTwin.OTHER_FILES
    twin = [folded.get(file.path, file) for file in change]
    repaired = [(old, new) for old, new in zip(change, twin, strict=True) if old.blob != new.blob]
    if not repaired:
        return NoTwin.UNCHANGED
    if not all(new.is_exact and old.patch != new.patch for old, new in repaired):
        return NoTwin.NOT_TEXT
    added = (line for old, new in repaired for line in set(new.lines("+")) - set(old.lines("+")))
    return NoTwin.TELLING_COMMENT if any(map(_TELLING.search, added)) else twin


def _merged(repository: Repository, culprit: Node, fix: Node) -> tuple[str, list[str]]:
    """Apply the fix to the culprit's tree, and return the new tree and the paths that conflict."""
    # The culprit's tree as a sibling of the fix. That does what --merge-base does, which needs git 2.40.
    sibling = git(repository.ours, "commit-tree", f"{culprit.id}^{{tree}}", "-p", fix.parents[0]).decode()
    merge = "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", sibling.strip(), fix.id
    tree, *conflicts = os.fsdecode(git(repository.ours, *merge, may_say_no=True)).split("\0")
    if not tree:
        raise GitFailed("merge-tree gave no tree")
    return tree, [path for path in conflicts if path]


def _identity(file: FileChange) -> tuple[str, str, str]:
    return file.status, file.old_path, file.path
