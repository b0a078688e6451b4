"""From the commits that messages mention to the commits of the history."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from evalkit.errors import EvalkitError
from evalkit.persona.mining.commits import Commit, read_commits
from evalkit.persona.mining.drops import Drop
from evalkit.persona.mining.history import History, Node
from evalkit.persona.mining.messages import Claims, Mention, read_claims
from evalkit.persona.mining.repository import Repository, unreadable
from evalkit.store.git import GitFailed, git

_PULL_IN_SUBJECT = re.compile(
    r"^Merge(?: pull request #|d PR )(\d{1,9})\b|\((?:pull request )?[#!](\d{1,9})\)$"
)
_PULL_IN_BODY = re.compile(r"^(?:See merge request \S*!|PR-URL: \S+/pull/)(\d{1,9})$", re.MULTILINE)
_PULL_SUFFIX = re.compile(r"\s*\(#\d+\)$")


class Link(NamedTuple):
    """A culprit that a fix names, or the reason why the mention gives none."""

    culprit: Node | None
    drop: Drop | None = None


class Links:
    """A clone's history, with what its messages claim and the means to look up what they mention."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self.claims: dict[str, Claims] = {}  # by commit, for those that claim anything
        self._by_pull: dict[int, list[Node]] = {}
        try:
            nodes = map(self._noted, read_commits(repository, repository.head))
            self.history = History(nodes, repository.head, self._existing(repository.tags).values())
            mentions = [mention for said in self.claims.values() for mention in said.named + said.reverted]
            self._replaced = self._subjects_outside(mention.id for mention in mentions)
        except GitFailed as cause:
            raise EvalkitError(unreadable(repository, str(cause))) from None
        wanted = {_plain(text) for text in (*self._replaced.values(), *(said.subject for said in mentions))}
        self._by_subject: dict[str, list[Node]] = {}
        for node in self.history.nodes:
            if (subject := _plain(node.subject)) and subject in wanted:
                self._by_subject.setdefault(subject, []).append(node)

    def resolve(self, fix: Node, mentions: Iterable[Mention]) -> list[Link]:
        """Return what the mentions in a fix's message come to, with each culprit once."""
        return list(dict.fromkeys(self._link(fix, mention) for mention in mentions))

    def _link(self, fix: Node, mention: Mention) -> Link:
        elsewhere = None
        for found in self._readings(mention):
            others = [node for node in found if node is not fix]
            earlier = [node for node in others if self.history.leads_to(node, fix)]
            # Several commits are one answer only if they are copies, which keep the author's date.
            if len({(_plain(node.subject), node.authored) for node in earlier}) == 1:
                return Link(max(earlier, key=lambda node: (node.committed, node.position)))
            if len(others) == 1:
                elsewhere = elsewhere or others[0]
        if elsewhere is None:
            return Link(None, Drop.UNKNOWN_CULPRIT)
        is_own_merge = self.history.brings(elsewhere, fix)
        return Link(elsewhere, Drop.NEVER_SHIPPED if is_own_merge else Drop.NOT_AN_ANCESTOR)

    def _readings(self, mention: Mention) -> Iterator[list[Node]]:
        """Yield the commits that a mention may mean, the surest reading first."""
        if mention.pull is not None and self._is_ours(mention.project):
            pulls = self._by_pull.get(mention.pull, [])
            yield [node for node in pulls if len(node.parents) > 1]
            yield pulls
        by_id = self.history.starting_with(mention.id) if mention.id else []
        yield by_id
        # A rebase or a cherry-pick gives a commit a new id, and keeps its subject.
        for subject in (mention.subject, self._replaced.get(mention.id, ""), *(n.subject for n in by_id)):
            yield self._by_subject.get(_plain(subject), [])

    def _is_ours(self, project: str) -> bool:
        """Return whether an address is in this repository. Its owner may differ, as a fork's does."""
        own = self._repository.name.rpartition("/")[2]
        return not project or project.rpartition("/")[2].lower() == own.lower()

    def _noted(self, commit: Commit) -> Node:
        node, claims = Node.of(commit), read_claims(commit.message)
        if commit.parents and (claims.named or claims.reverted or claims.is_fix):
            self.claims[node.id] = claims
        if found := _PULL_IN_SUBJECT.search(node.subject) or _PULL_IN_BODY.search(commit.message):
            self._by_pull.setdefault(int(found[1] or found[2]), []).append(node)
        return node

    def _subjects_outside(self, ids: Iterable[str]) -> dict[str, str]:
        """Return the subjects of those commits that the clone still has, though not on this branch."""
        outside = self._existing(
            {commit for commit in ids if commit and not self.history.starting_with(commit)}
        )
        subjects = {}
        for mentioned, commit in outside.items():
            with suppress(GitFailed):  # git may have pruned its parent
                [found] = read_commits(self._repository, "--no-walk", commit)
                subjects[mentioned] = found.subject
        return subjects

    def _existing(self, names: Collection[str]) -> dict[str, str]:
        """Return the commit that each id or tag stands for, leaving out those that the clone lacks."""
        asked = "".join(f"{name}^{{commit}}\n" for name in names).encode()
        lines = git(self._repository.ours, "cat-file", "--batch-check", stdin=asked).decode().splitlines()
        answers = zip(names, map(str.split, lines), strict=True)
        return {name: answer[0] for name, answer in answers if answer[1] == "commit"}


def _plain(subject: str) -> str:
    """Return a subject without what quoting or a squash may change: case, line breaks, quotes, `(#12)`."""
    return " ".join(re.findall(r"\w+", _PULL_SUFFIX.sub("", subject).lower()))
