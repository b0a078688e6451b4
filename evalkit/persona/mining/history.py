"""The graph of a branch's commits: which came before which, and which were merged together."""

import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

from evalkit.persona.mining.commits import Commit

_SERIES_SECONDS, _SERIES_COMMITS = 60, 100  # the most that one rebase is taken to span
# A merge of a branch that people run from. With "of URL" it may be a contributor's branch of that name.
_SHARED_BRANCH = re.compile(
    r"Merge (?:remote-tracking )?(?:branch )?'?(?:origin/|upstream/)?"
    r"(?:main|master|trunk|develop|stable|maint\w*|release[\w./-]*|v?\d+\.[\w.-]+)'?(?: into |$| \(#)",
    re.IGNORECASE,
)


@dataclass(slots=True, eq=False)
class Node:
    """A commit in the graph.

    `position` counts from the root, with a merge's first parent before the commits that the merge brings.
    So those commits stand just before it, and all the positions from `reach` to its own are its ancestors.
    """

    id: str
    parents: tuple[str, ...]
    authored: int
    committed: int
    subject: str
    position: int = -1
    reach: int = -1
    merged_by: "Node | None" = None  # the merge that brought it to another branch; None on the main line

    @classmethod
    def of(cls, commit: Commit) -> "Node":
        parents = tuple(map(sys.intern, commit.parents))
        return cls(sys.intern(commit.id), parents, commit.authored, commit.committed, commit.subject)


class History:
    """Every commit that leads to the head."""

    def __init__(self, nodes: Iterable[Node], head: str, tagged: Iterable[str]) -> None:
        self.by_id = {node.id: node for node in nodes}
        self.nodes = self._in_order(self.by_id[head])
        self._ids = sorted(self.by_id)
        self._times = sorted(node.committed for node in self.nodes)
        self._tagged = sorted(self.by_id[commit].position for commit in tagged if commit in self.by_id)

    def starting_with(self, prefix: str) -> list[Node]:
        """Return the commits whose ids start with `prefix`."""
        ids = self._ids[bisect_left(self._ids, prefix) : bisect_left(self._ids, f"{prefix}g")]
        return [self.by_id[commit] for commit in ids]

    def leads_to(self, earlier: Node, later: Node) -> bool:
        """Return whether `earlier` is `later` or one of its ancestors."""
        waiting, seen = [later], {later}
        while waiting:
            node = waiting.pop()
            if node.reach <= earlier.position <= node.position:
                return True
            if node.position > earlier.position:
                parents = {self.by_id[parent] for parent in node.parents} - seen
                seen |= parents
                waiting += parents
        return False

    def brings(self, merge: Node, node: Node) -> bool:
        """Return whether `node` is among the commits that `merge` added to its first parent."""
        return self._first_brought(merge) <= node.position < merge.position

    def brought_by(self, merge: Node) -> list[Node]:
        """Return the commits that `merge` added to its first parent. Any other commit brings none."""
        return self.nodes[self._first_brought(merge) : merge.position]

    def time_before(self, node: Node, commits: int) -> int:
        """Return the time at which the history was so many commits shorter than at `node`, or else 0."""
        index = bisect_left(self._times, node.committed) - commits
        return self._times[index] if index >= 0 else 0

    def written_at(self, node: Node) -> int:
        """Return the earliest time at which a change's code may have existed. A merge has its commits'."""
        return min(min(commit.authored, commit.committed) for commit in (node, *self.brought_by(node)))

    def shipped(self, culprit: Node, fix: Node) -> bool:
        """Return whether the culprit was ever on a shared branch, or in a tag, without its fix."""
        merge = culprit.merged_by
        if merge and self.brings(merge, fix) and not _SHARED_BRANCH.match(merge.subject):
            return self._tagged_between(culprit, fix, merge.position)
        return not self._rebased_together(culprit, fix) or self._tagged_between(culprit, fix, fix.position)

    def _tagged_between(self, culprit: Node, fix: Node, end: int) -> bool:
        tagged = self._tagged[bisect_left(self._tagged, culprit.position) : bisect_right(self._tagged, end)]
        return any(
            self.leads_to(culprit, self.nodes[tag]) and not self.leads_to(fix, self.nodes[tag])
            for tag in tagged
        )

    def _rebased_together(self, culprit: Node, fix: Node) -> bool:
        """Return whether the fix was written before the culprit was committed, and then committed with it.

        A series that reaches back to the root is an imported history, whose commit times say nothing.
        """
        if fix.authored >= culprit.committed or abs(fix.committed - culprit.committed) > _SERIES_SECONDS:
            return False
        earlier = self.nodes[max(fix.position - _SERIES_COMMITS, 0) : culprit.position]
        return any(node.committed < culprit.committed - _SERIES_SECONDS for node in earlier)

    def _first_brought(self, merge: Node) -> int:
        if len(merge.parents) < 2:
            return merge.position
        return max(merge.reach, self.by_id[merge.parents[0]].position + 1)

    def _in_order(self, head: Node) -> list[Node]:
        """Number the commits by a walk that takes first parents first, and return them in that order."""
        ordered, path = list[Node](), [head]
        head.reach = 0
        while path:
            node = path[-1]
            for index, parent in enumerate(self.by_id[parent] for parent in node.parents):
                if parent.reach < 0:
                    parent.reach, parent.merged_by = len(ordered), node if index else node.merged_by
                    path.append(parent)
                    break
            else:
                node.position = len(ordered)
                ordered.append(path.pop())
        return ordered
