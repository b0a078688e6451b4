"""Decoys: hunks of the same PR that nobody commented on, cut to look like the commented ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from random import Random

from evalkit import limits
from evalkit.persona.formats.diffs import hunk_header, split_hunks
from evalkit.persona.formats.quoting import Wording, prose_phrases
from evalkit.persona.sources.pulls import ChangedFile, Comment, Diffs

_DISTINCT_LINE = 12  # characters, from which a line is not one of a file's many `}` or `return`
_MOST_HUNKS = 200  # to choose one decoy from
_MOST_LINES = 5000


@dataclass(frozen=True)
class Decoy:
    commit: str
    path: str
    diff_hunk: str


@dataclass(frozen=True)
class _Hunk:
    path: str
    text: str

    @property
    def identity(self) -> tuple[str, str]:
        """The same at every revision that leaves these lines alone."""
        return self.path, self.text.partition("\n")[2]


def cut_decoys(diffs: Diffs, real: Sequence[Comment], everyones: Sequence[Comment], seed: int) -> list[Decoy]:
    """One for each of `real`, from the same revision, for as long as uncommented hunks last."""
    random = Random(seed)
    free = _uncommented(diffs, real, everyones)
    taken = {_Hunk(comment.path, "").identity for comment in everyones}
    decoys = []
    # Long hunks are scarce, so the long comments choose first.
    for comment in sorted(real, key=lambda comment: -comment.diff_hunk.count("\n")):
        commit = comment.commit or ""
        hunks = free.get(commit, [])
        if not comment.diff_hunk:  # a comment on a whole file
            hunks = [_Hunk(hunk.path, "") for hunk in hunks]
        hunks = [hunk for hunk in hunks if hunk.identity not in taken]
        if hunks:
            hunk, text = _most_alike(comment, random.sample(hunks, min(len(hunks), _MOST_HUNKS)), random)
            taken.add(hunk.identity)
            decoys.append(Decoy(commit, hunk.path, text))
    return decoys


def _uncommented(
    diffs: Diffs, real: Sequence[Comment], everyones: Sequence[Comment]
) -> dict[str, list[_Hunk]]:
    hunks = {commit: [hunk for file in files for hunk in _split(file)] for commit, files in diffs.items()}
    # What changed after the first comments may be their fix. So may all of a file whose first diff is gone.
    allowed = {hunk.identity for hunk in next(iter(hunks.values()), [])}
    unknown = {comment.path for comment in real if comment.commit not in diffs}
    phrases = {phrase for comment in real for phrase in prose_phrases(comment.body)}
    by_path: dict[str, list[Comment]] = {}
    for comment in everyones:
        by_path.setdefault(comment.path, []).append(comment)
    for hunk in {hunk for many in hunks.values() for hunk in many}:
        if hunk.identity in allowed and (
            hunk.path in unknown
            or any(_touches(comment, hunk) for comment in by_path.get(hunk.path, ()))
            or Wording(hunk.text).found(phrases)
        ):
            allowed.remove(hunk.identity)
    return {commit: [hunk for hunk in many if hunk.identity in allowed] for commit, many in hunks.items()}


def _split(file: ChangedFile) -> Iterator[_Hunk]:
    for text in split_hunks(file.patch):
        if hunk_header(text) and "\n" in text.rstrip("\n") and len(text) <= limits.HUNK_CHARS // 8:
            yield _Hunk(file.filename, text.rstrip("\n"))


def _touches(comment: Comment, hunk: _Hunk) -> bool:
    """The old side's numbers hold from one revision to the next; after a rebase, the line's text does."""
    commented, candidate = hunk_header(comment.diff_hunk), hunk_header(hunk.text)
    if commented is None or candidate is None:
        return True
    theirs, ours = commented.old_lines, candidate.old_lines
    line = comment.diff_hunk.rpartition("\n")[2][1:].strip()
    overlap = theirs.start < ours.stop and ours.start < theirs.stop
    return overlap or (len(line) >= _DISTINCT_LINE and line in hunk.text)


def _kind(line: str) -> tuple[str, bool]:
    """Added, removed or unchanged; and whether it says anything, as `}` or an empty line does not."""
    return line[:1], any(map(str.isalnum, line))


def _most_alike(comment: Comment, hunks: Sequence[_Hunk], random: Random) -> tuple[_Hunk, str]:
    """The hunk and its cut. A distance of 1 is worth a factor of e in length."""
    model = comment.diff_hunk.split("\n")
    (sign, worded), ending = _kind(model[-1]), PurePosixPath(comment.path).suffix
    best = math.inf, hunks[0], 0
    for hunk in hunks:
        other_language = PurePosixPath(hunk.path).suffix != ending
        for length, line in enumerate(hunk.text.split("\n")[1:_MOST_LINES], 2):
            kind = _kind(line)
            distance = abs(math.log(length / len(model))) + 3 * (kind[0] != sign) + 1.5 * (kind[1] != worded)
            distance += other_language + random.random() / 10
            if distance < best[0]:
                best = distance, hunk, length
    return best[1], "\n".join(best[1].text.split("\n")[: best[2]])
