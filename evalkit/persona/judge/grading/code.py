"""The code that the judge is shown beside a finding that it grades."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from evalkit.persona.judge.grade_question import GradeInput
from evalkit.persona.records.diffs import file_heading, with_numbers
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.layout import tree_store_of
from evalkit.persona.records.lines import FilePatch
from evalkit.store.trees import open_trees

DIFF_CHARS, FILE_CHARS = 16_000, 16_000  # the most that the judge sees of the diff, and of a tree's file
_LINE_CHARS = 1000
_LEFT_OUT = "(Lines are left out here.)"


class ShownCode:
    """One diff, and the files of its tree that findings lie in."""

    def __init__(self, files: Sequence[FilePatch], tree_files: Mapping[str, str] | None = None) -> None:
        self._files, self._tree_files = files, tree_files or {}
        self._numbered: dict[str, list[str]] = {}
        fits = sum(len(file.patch) for file in files) <= DIFF_CHARS
        # All the findings on a small diff share this text, and so the start of their prompts.
        self._whole = "\n".join(self._of_file(file, None, 2 * DIFF_CHARS) for file in files) if fits else None

    def beside(self, finding: Finding, finding_chars: int) -> GradeInput:
        """Return the finding with the code that it is graded against."""
        text = self._tree_files.get(finding.path or "", "")
        lines = [f"{number} {line[:_LINE_CHARS]}" for number, line in enumerate(text.split("\n"), 1)]
        file = f"{finding.path}\n{_around(lines, finding.line, FILE_CHARS)}" if text else ""
        diff = self._part_for(finding) if self._whole is None else self._whole
        return GradeInput(diff, finding.place, finding.body[:finding_chars], file)

    def _part_for(self, finding: Finding) -> str:
        """Return the diff around the finding, and then the files that it names, and others while they fit."""

        def distance(file: FilePatch) -> tuple[bool, bool]:
            return file.path != finding.path, file.path.rpartition("/")[2] not in finding.body

        parts, room = list[str](), DIFF_CHARS
        for file in sorted(self._files, key=distance):
            if room < _LINE_CHARS:
                return "\n".join([*parts, "(Other files are left out.)"])
            parts.append(self._of_file(file, finding.line if file.path == finding.path else None, room))
            room -= len(parts[-1])
        return "\n".join(parts)

    def _of_file(self, file: FilePatch, line: int | None, room: int) -> str:
        if file.path not in self._numbered:
            self._numbered[file.path] = [text[:_LINE_CHARS] for text in with_numbers(file.patch).split("\n")]
        return file_heading(file.path) + _around(self._numbered[file.path], line, room)


def _around(lines: Sequence[str], number: int | None, room: int) -> str:
    """Return as many numbered lines as fit in `room`, from around the one that is nearest to `number`."""
    start = end = _index_of(lines, number) if number else 0
    while start > 0 or end < len(lines):
        goes_up = start > 0 and (end == len(lines) or (end - start) % 2 == 1)
        if (room := room - len(lines[start - 1 if goes_up else end]) - 1) < 0:
            break
        start, end = (start - 1, end) if goes_up else (start, end + 1)
    return "\n".join([*[_LEFT_OUT] * (start > 0), *lines[start:end], *[_LEFT_OUT] * (end < len(lines))])


def _index_of(lines: Sequence[str], number: int) -> int:
    starts = ((line.lstrip().partition(" ")[0], index) for index, line in enumerate(lines))
    gaps = ((abs(int(start) - number), index) for start, index in starts if _is_number(start))
    return min(gaps, default=(0, 0))[1]


def _is_number(text: str) -> bool:
    return len(text) < 12 and text.isascii() and text.isdecimal()


def tree_files(blind: Path, tree: str | None, paths: Collection[str | None]) -> dict[str, str]:
    """Return the text files of a reviewer's tree that have these paths. Without a tree there are none."""
    if not (tree and any(paths)):
        return {}
    with open_trees(tree_store_of(blind)) as store:
        files = store.files(tree, only={path.encode(errors="replace") for path in paths if path})
        return {
            file.path.decode(): file.content.decode(errors="replace")
            for file in files
            if file.kind != "link" and b"\0" not in file.content
        }
