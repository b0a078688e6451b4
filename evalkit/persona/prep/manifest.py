"""What prep remembers, so that prepared files serve again with no network."""

from pathlib import Path
from typing import Literal

from evalkit.persona.jobs import PreparedPull
from evalkit.persona.layout import RunFolder, context_of, decoys_of
from evalkit.persona.prep.names import Names
from evalkit.store.records import Record, Version1


class Manifest(Record):
    """Written after the PR's other files, so it vouches that they are whole."""

    version: Version1 = 1
    repo: str
    reviewer: str
    pr: int
    context: Literal["pr", "hunk"]
    comments: int = 0  # none: the PR was skipped
    replies: int = 0
    decoys: int = 0
    without_context: int = 0
    own: bool = False  # the reviewer wrote the PR
    others: dict[str, int] = {}  # noqa: RUF012 (top-level comments of the other reviewers)
    names: Names = Names()

    def is_of(self, repo: str, reviewer: str) -> bool:
        return (self.repo.lower(), self.reviewer.lower()) == (repo.lower(), reviewer.lower())

    def files(self, folder: RunFolder, stem: str) -> list[Path]:
        hunks = folder.hunks(stem)
        wanted = {
            folder.truth(stem): self.comments,
            hunks: self.comments,
            decoys_of(hunks): self.decoys,
            context_of(hunks): self.context == "pr" and self.without_context < self.comments,
        }
        return [path for path, exists in wanted.items() if exists]

    def why_skipped(self) -> str:
        if self.own:
            return f"{self.reviewer} wrote {self.repo}#{self.pr}, and only comments on others' work count."
        replies = "1 reply was" if self.replies == 1 else f"{self.replies} replies were"
        left_out = f" ({replies} left out)" if self.replies else ""
        return f"{self.reviewer} left no top-level comments on {self.repo}#{self.pr}{left_out}."

    def summary(self, stem: str, *, reused: bool) -> PreparedPull:
        counts = self.model_dump(include={"pr", "comments", "replies", "decoys", "without_context"})
        return PreparedPull(stem=stem, reused=reused, **counts)


class Latest(Record):
    """The PRs that `--last N` chose."""

    version: Version1 = 1
    prs: tuple[int, ...]


def forget(folder: RunFolder, stem: str) -> None:
    """Truth goes last here and comes first in writing: hunks without it are never ours."""
    hunks = folder.hunks(stem)
    for path in (folder.manifest(stem), context_of(hunks), decoys_of(hunks), hunks, folder.truth(stem)):
        path.unlink(missing_ok=True)
