"""What prep remembers, so that prepared files serve again with no network."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from pydantic import Field

from evalkit.persona.formats.jobs import PreparedPull, Purpose
from evalkit.persona.formats.layout import PersonaFolder, context_of, decoys_of, trees_of
from evalkit.persona.prep.scrub.names import Names
from evalkit.persona.sources.pulls import Posted
from evalkit.persona.sources.whose import Whose
from evalkit.persona.spec import ContextKind
from evalkit.store.records import Record, Version1, Version2, is_none

FORMAT = 2  # also of the blind hunks, which have no key for it. Those of format 1 have no span.


class Commented(Record):
    """A commit that drew comments."""

    commit: str
    written: dict[int, datetime | None]  # when each was, by its id
    ids: tuple[int, ...]  # of the hunks that are from this commit, or of its diff
    decoy_ids: tuple[int, ...] = ()


class Manifest(Record):
    """Written after the PR's other files, so it vouches that they are whole."""

    version: Version2 = 1
    repo: str
    reviewer: str
    pr: int
    context: ContextKind
    comments: int = 0  # none: the PR was skipped
    replies: int = 0
    decoys: int = 0
    without_context: int = 0
    own: bool = False  # the reviewer wrote the PR
    others: dict[str, int] = {}  # noqa: RUF012 (top-level comments of the other reviewers)
    names: Names = Names()
    stamp: str | None = Field(None, exclude_if=is_none)  # of the dataset's line
    purpose: Purpose = Field(Purpose(), exclude_if=lambda purpose: purpose.task == "hunk")
    posted: tuple[Posted, ...] = Field((), exclude_if=lambda posted: not posted)  # by the purpose's bot
    faults: tuple[str, ...] = Field((), exclude_if=lambda faults: not faults)  # in its comments' places
    commits: tuple[Commented, ...] | None = Field(None, exclude_if=is_none)  # oldest first; kept for --tree

    def is_of(self, repo: str, reviewer: str) -> bool:
        return (self.repo.lower(), self.reviewer.lower()) == (repo.lower(), reviewer.lower())

    def files(self, folder: PersonaFolder, stem: str) -> list[Path]:
        if self.purpose.task == "pr":
            return [folder.truth(stem), folder.diffs(stem)] if self.comments else []
        hunks = folder.hunks(stem)
        wanted = {
            folder.truth(stem): self.comments,
            hunks: self.comments,
            decoys_of(hunks): self.decoys,
            context_of(hunks): self.context == "pr" and self.without_context < self.comments,
        }
        return [path for path, exists in wanted.items() if exists]

    def why_skipped(self) -> str:
        who = Whose.parse(self.reviewer, on_github=False).named
        if self.purpose.task == "pr" and self.without_context:
            return f"No comment of {who} on {self.repo}#{self.pr} has a diff to review."
        if self.faults:
            return f"No comment of {who} on {self.repo}#{self.pr} has a place in the code."
        if self.own:
            return f"{who} wrote {self.repo}#{self.pr}, and only comments on others' work count."
        replies = "1 reply was" if self.replies == 1 else f"{self.replies} replies were"
        left_out = f" ({replies} left out)" if self.replies else ""
        return f"{who} left no top-level comments on {self.repo}#{self.pr}{left_out}."

    def summary(self, stem: str, without_tree: int | None, *, reused: bool) -> PreparedPull:
        counts = self.model_dump(include={"repo", "pr", "comments", "replies", "decoys", "without_context"})
        return PreparedPull(stem=stem, without_tree=without_tree, reused=reused, **counts)


class Latest(Record):
    """The PRs that `--last N` chose."""

    version: Version1 = 1
    prs: tuple[int, ...]


def other_reviewers(manifests: Iterable[Manifest]) -> str:
    """The busiest, each with their number of comments."""
    others = sum((Counter(manifest.others) for manifest in manifests), Counter[str]())
    return ", ".join(f"{login} ({count})" for login, count in others.most_common(8))


def forget(folder: PersonaFolder, stem: str) -> None:
    """Truth goes last here and comes first in writing: hunks without it are never ours."""
    hunks = folder.hunks(stem)
    blind = context_of(hunks), decoys_of(hunks), trees_of(hunks), hunks, folder.diffs(stem)
    for path in (folder.manifest(stem), *blind, folder.truth(stem)):
        path.unlink(missing_ok=True)
