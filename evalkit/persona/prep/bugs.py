"""What prep makes of a bug: the texts that its judge sees, and its repaired twin."""

import re
from collections.abc import Iterable, Iterator, Sequence

from evalkit.persona.prep.scrub.scrubber import Scrubber
from evalkit.persona.records.diffs import cut_at, file_heading, without_preamble
from evalkit.persona.records.lines import Bug
from evalkit.persona.sources.placing import WHOLE_REVISION_CHARS
from evalkit.persona.sources.pulls import ChangedFile, Comment, Pull

FIX_CHARS, CHANGE_CHARS = 8_000, 24_000  # the most that a judge sees of the fix's diff, and of the culprit's
_LEFT_OUT = "(The rest is left out.)"
_FILE_START = re.compile(r"^(?=diff --git )", re.MULTILINE)
_PATH = re.compile(r'^(?:\+\+\+ "?b/|--- "?a/)(.+?)"?\t?\r?$', re.MULTILINE)


def fix_files(bug: Comment) -> list[ChangedFile]:
    """Return the start of a fix's diff by file. A diff without git's headers is taken to be of the bug's."""
    parts = filter(str.strip, _FILE_START.split((bug.fix_patch or "")[: 2 * FIX_CHARS]))
    return [
        ChangedFile(filename=(_PATH.findall(part.partition("\n@@")[0]) or [bug.path])[-1], patch=patch)
        for part in parts
        if (patch := without_preamble(part))
    ]


def bug_of(pull: Pull, bug: Comment, scrub: Scrubber) -> Bug:
    """Return what a judge is shown of a placed bug. The culprit's files that the fix touches come first."""
    files = next((revision.files for revision in pull.revisions if revision.commit == bug.commit), ())
    fixed = fix_files(bug)
    touched = {file.filename for file in fixed}
    nearest_first = sorted(files, key=lambda file: (file.filename != bug.path, file.filename not in touched))
    return Bug(
        fix=bug.fix,
        fix_patch=_as_text(fixed, scrub, FIX_CHARS),
        evidence=bug.evidence,
        change=_as_text((_from_its_place(file, bug) for file in nearest_first), scrub, CHANGE_CHARS),
        change_lines=sum(len(re.findall("^[+-]", file.patch, re.MULTILINE)) for file in files),
    )


def _from_its_place(file: ChangedFile, bug: Comment) -> ChangedFile:
    """Return a file's patch without its start, if the bug's line would otherwise be cut off."""
    cut = cut_at(file.patch, bug.line, bug.side) if bug.line and file.filename == bug.path else None
    if not cut or (end := file.patch.find(cut) + len(cut)) < CHANGE_CHARS // 2:
        return file
    return file.replace(patch=file.patch[end - CHANGE_CHARS // 2 :].partition("\n")[2])


def _as_text(files: Iterable[ChangedFile], scrub: Scrubber, room: int) -> str:
    """Return the scrubbed start of a diff. It is cut between lines, as half a name would not be scrubbed."""
    parts = []
    for file in filter(lambda file: file.patch, files):
        path, is_cut = scrub.path(file.filename), len(file.patch) > room
        patch = file.patch[:room].rpartition("\n")[0] if is_cut else file.patch.removesuffix("\n")
        parts.append(file_heading(path) + scrub.patch(file.filename, patch))
        if is_cut or (room := room - len(parts[-1])) <= 0:
            return "\n".join([*parts, _LEFT_OUT])
    return "\n".join(parts)


def twin_files(bug: Comment, culprit: Sequence[ChangedFile]) -> list[ChangedFile] | None:
    """Return a bug's twin in the form of its culprit's diff, or None if it has no twin that could serve.

    The files get the culprit's order and line ends. A twin that is empty, has a file that the culprit lacks
    or repairs nothing is none. Nor is one needed where the dataset says that the bug is no defect.
    """
    repaired = {file.filename: file.patch.removesuffix("\n") for file in bug.repaired or () if file.patch}
    if bug.substantive is False or not repaired.keys() <= {file.filename for file in culprit}:
        return None
    files = [
        file.replace(patch=repaired[file.filename] + "\n" * file.patch.endswith("\n"))
        for file in culprit
        if file.filename in repaired
    ]
    fits = sum(len(file.patch) for file in files) <= WHOLE_REVISION_CHARS
    return files if files and fits and files != list(culprit) else None


def texts_of(bug: Comment) -> Iterator[tuple[str, str]]:
    """Yield the paths and patches of a bug's fix and twin, whose names are scrubbed as the culprit's are."""
    return ((file.filename, file.patch) for file in (*fix_files(bug), *(bug.repaired or ())))
