"""The whole-PR task's findings, and the frozen review of one revision."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import Literal

from pydantic import Field

from evalkit.persona.records.diffs import rows, split_hunks
from evalkit.persona.records.lines import CommentPlace, FilePatch
from evalkit.persona.records.printed_paths import PrintedPaths, Repository
from evalkit.persona.settings import ReviewSettings
from evalkit.store.records import Record, Version1, is_none

BODY_CHARS = 65_536  # the most that is kept of a finding, as GitHub keeps of a comment

# Why a finding is in no figure.
LeftOut = Literal["over_budget", "off_changed_lines", "late", "other_revision", "no_text"]


class Finding(Record):
    """One remark of a reviewer on a whole pull request, with its place if it has one."""

    path: str | None = None
    line: int | None = None  # on the new side
    end_line: int | None = Field(None, exclude_if=is_none)
    body: str
    rank: int = Field(0, exclude_if=lambda rank: not rank)  # orders posted findings across a PR's reviews
    posted_at: datetime | None = Field(None, exclude_if=is_none)
    url: str | None = Field(None, exclude_if=is_none)

    @property
    def lines(self) -> tuple[int, int] | None:
        return (self.line, max(self.line, self.end_line or 0)) if self.line else None

    @property
    def place(self) -> str:
        """Its place as `path:line`, or as much of that as it has."""
        return f"{self.path}:{self.line}" if self.path and self.line else self.path or ""

    def precedes(self, comment: CommentPlace) -> bool:
        """Return whether it was posted before the comment, or either time is unknown.

        A bot that posts later may have read the comment.
        """
        return not (self.posted_at and comment.created_at) or self.posted_at < comment.created_at


class RevisionReview(Record):
    """A line of the frozen reviews."""

    version: Version1 = 1
    revision: int | None  # null for findings that name no commit
    findings: tuple[Finding, ...] = ()  # those within the limits, the most important first
    left_out: dict[LeftOut, int] = Field(default_factory=dict)
    error: str | None = None
    cut_off: bool = False
    parts: int = 1  # the number of calls that its diff was split into
    lines_cut: int = 0  # the number of lines that were too long for any call


class FindingLimits(Record):
    """The rules for which of a review's findings count. The receipt keeps them."""

    max_findings: int = ReviewSettings.max_findings
    only_changed: bool = ReviewSettings.only_changed

    @classmethod
    def of(cls, settings: ReviewSettings) -> "FindingLimits":
        return cls(**{name: getattr(settings, name) for name in cls.model_fields})

    def drops(self, finding: Finding, changes: "Changes") -> bool:
        """Return whether the finding is left out for its place, and so does not count to the maximum."""
        return self.only_changed and not changes.touch(finding)


class Changes:
    """The files of a diff, to place findings in."""

    def __init__(
        self,
        files: Sequence[FilePatch],
        also: Iterable[str] = (),
        root: str | None = None,
        repository: Repository | None = None,
    ) -> None:
        """Index the files. `also` has more paths, whose patches are unknown. `root` is a tree's folder."""
        self._files = files
        self._paths = PrintedPaths((*also, *(file.path for file in files)), root, repository or Repository())

    def named(self, path: str) -> str:
        """Return the diff's own spelling of a path that a tool printed.

        A path that is not in the diff only loses the tree's root.
        """
        return self._paths.named(path)

    def has(self, path: str) -> bool:
        """Return whether the path names one of the files."""
        return self._paths.is_changed(self.named(path))

    def placed(self, finding: Finding) -> Finding:
        """Return the finding with its path spelt as in the diff."""
        return _at_path(finding, finding.path and self.named(finding.path))

    def placed_together(self, findings: Collection[Finding]) -> list[Finding]:
        """Like `placed`, for all findings of one answer. Their paths may show where the tool was run."""
        named = self._paths.together({finding.path for finding in findings if finding.path})
        return [_at_path(finding, finding.path and named[finding.path]) for finding in findings]

    def unclear_path(self, findings: Iterable[Finding]) -> str | None:
        """Return a path in one answer's findings that may name any of several files, if there is one."""
        named = self._paths.together({finding.path for finding in findings if finding.path})
        return min(
            (path for path in named if named[path] == path and self._paths.fitting(path)[1:]), default=None
        )

    def touch(self, finding: Finding) -> bool:
        """Return whether the finding may be about what was changed.

        With no diff, or for a finding with no place, that cannot be ruled out.
        """
        return self.touch_placed(self.placed(finding))

    def touch_placed(self, finding: Finding) -> bool:
        """Like `touch`, for a finding whose path is the repository's own already."""
        if not (self._files and finding.path):
            return True
        added = self._added.get(finding.path)
        if added is None or not (lines := finding.lines):
            return added is not None
        return bisect_left(added, lines[0]) < bisect_right(added, lines[1])

    @cached_property
    def _added(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for file in self._files:
            every = (row for hunk in split_hunks(file.patch) for row in rows(hunk))
            found.setdefault(file.path, []).extend(row.new for row in every if row.text.startswith("+"))
        return {path: sorted(lines) for path, lines in found.items()}


def _at_path(finding: Finding, path: str | None) -> Finding:
    return finding if path == finding.path else finding.replace(path=path)


def within_budget(
    findings: Iterable[Finding], changes: Changes, limits: FindingLimits
) -> tuple[list[Finding], Counter[LeftOut]]:
    """Return the findings that the limits allow, and how many were left out for each reason."""
    kept: list[Finding] = []
    left_out = Counter[LeftOut]()
    for finding in changes.placed_together(list(findings)):
        if limits.only_changed and not changes.touch_placed(finding):
            left_out["off_changed_lines"] += 1
        elif len(kept) < limits.max_findings:
            kept.append(finding)
        else:
            left_out["over_budget"] += 1
    return kept, left_out
