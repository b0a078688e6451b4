"""Each item as a person reads it, with real names. Nothing here comes from a judge."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import Field

from evalkit.persona.labels.items import CommentItems, FindingItem, LabelQuestion, RunItems
from evalkit.persona.records.blind import read_diffs
from evalkit.persona.records.diffs import as_hunk, rows, shortened, split_hunks
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.lines import FilePatch, TruthOrigin
from evalkit.persona.records.real_names import RealNames
from evalkit.persona.records.targets import PullNumber
from evalkit.store.records import Record, is_none

_AROUND = 12  # the lines that are shown on each side of a finding
_LINE_CHARS = 1000


class LabelItem(Record):
    """One question for a person, with its texts."""

    id: str
    question: LabelQuestion
    repo: str | None
    pr: PullNumber | None
    path: str | None
    code: str  # the hunk that ends at the comment, or the lines around the finding
    # These are for `match` and `triage`.
    origin: TruthOrigin | None = Field(None, exclude_if=is_none)
    span: int | None = Field(None, exclude_if=is_none)  # how many of the code's last lines drew the comment
    comment: str | None = Field(None, exclude_if=is_none)  # for a bug, its fix's message
    fix_patch: str | None = Field(None, exclude_if=is_none)
    review: str | None = Field(None, exclude_if=is_none)
    # These are for `grade`. A finding that is matched has a `place` too.
    finding: str | None = Field(None, exclude_if=is_none)
    place: str | None = Field(None, exclude_if=is_none)
    lines: tuple[int, int] | None = Field(None, exclude_if=is_none)
    # Only the page needs the rest.
    group: str = Field(exclude=True)  # the same for one comment's pairs, and for one review's findings
    position: int = Field(0, exclude=True)  # in its group
    is_near: bool = Field(True, exclude=True)
    diff: str | None = Field(None, exclude=True)  # the key of its whole change


class ItemsToLabel(Record):
    """What `evalkit label --json` prints. Both lists are in the page's order."""

    run: str
    page: Path
    items: tuple[LabelItem, ...]
    triage: tuple[LabelItem, ...]  # comments with nothing to compare, of which one can say whether they count


class ItemTexts:
    """A run's items in their random order, and the whole changes that they are about."""

    def __init__(self, items: RunItems, names: RealNames, read_characters: int) -> None:
        self._names, self._read_characters = names, read_characters
        found = [item for comment in items.comments for item in self._of_comment(comment)]
        self.diffs: dict[str, list[FilePatch]] = {}
        stem, whole = None, dict[int, list[FilePatch]]()
        for position, finding in enumerate(items.findings):
            if finding.pull.stem != stem:
                stem = finding.pull.stem
                whole = {diff.id: diff.files for diff in read_diffs(finding.pull.blind)}
            found.append(self._of_finding(finding, position, whole))
        by_id = {item.id: item for item in found}
        self.items = [by_id[id_] for id_ in items.order]

    def _of_comment(self, items: CommentItems) -> Iterator[LabelItem]:
        comment, bug, real = items.comment, items.comment.truth.bug, self._names.restored
        alone = LabelItem(
            id=items.id,
            question="triage",
            repo=items.pull.repo,
            pr=items.pull.pr,
            path=comment.path and real(comment.path),
            code=real(shortened(comment.comment.code, comment.comment.span)),
            origin="bug" if bug else "comment",
            span=comment.comment.span if comment.truth.diff_hunk or not bug else 0,
            comment=real(comment.truth.body),
            fix_patch=bug and real(bug.fix_patch),
            group=items.id,
        )
        yield alone
        for position, pair in enumerate(items.pairs):
            yield alone.replace(
                id=pair.id,
                question="match",
                review=real(pair.text[: self._read_characters]),
                place=pair.candidate and self._place(pair.candidate.finding),
                position=position,
                is_near=pair.is_near,
            )

    def _of_finding(self, item: FindingItem, position: int, whole: dict[int, list[FilePatch]]) -> LabelItem:
        pull, finding, real = item.pull, item.candidate.finding, self._names.restored
        revision = min(whole, default=0) if item.candidate.revision is None else item.candidate.revision
        if (diff := f"{pull.stem} {revision}") not in self.diffs:
            files, _ = pull.shown.get(revision, ([], 0))
            self.diffs[diff] = [FilePatch(path=real(file.path), patch=real(file.patch)) for file in files]
        return LabelItem(
            id=item.id,
            question="grade",
            repo=pull.repo,
            pr=pull.pr,
            path=finding.path and real(finding.path),
            code=real(_lines_around(finding, whole.get(revision, ()))),
            finding=real(finding.body),
            place=self._place(finding),
            lines=finding.lines,
            group=f"{pull.stem} {item.candidate.revision}",
            position=position,
            diff=diff,
        )

    def _place(self, finding: Finding) -> str:
        return finding.replace(path=finding.path and self._names.restored(finding.path)).place


def _lines_around(finding: Finding, files: Sequence[FilePatch]) -> str:
    """Return the lines of the diff that are nearest to a finding. There are none if its file is not in it."""
    patch = next((file.patch for file in files if file.path == finding.path), "")
    hunks = [list(rows(hunk)) for hunk in split_hunks(patch)]
    gaps = (
        (abs(row.new - (finding.line or 0)), not row.is_new, number, index)
        for number, hunk in enumerate(hunks)
        for index, row in enumerate(hunk)
    )
    if not (nearest := min(gaps, default=None)):
        return ""
    *_, number, index = nearest
    stretch = hunks[number][max(0, index - _AROUND) : index + _AROUND + 1]
    return as_hunk([row._replace(text=row.text[:_LINE_CHARS]) for row in stretch])
