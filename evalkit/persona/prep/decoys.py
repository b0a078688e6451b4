"""Decoys: code of the same PR that nobody commented on, cut to look like the commented hunks."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from evalkit import limits
from evalkit.persona.prep.hunk_features import Hunk, distance
from evalkit.persona.records.diffs import DiffSide, hunk_header, numbered_lines, shortened, split_hunks
from evalkit.persona.records.leaks import QuotableText, prose_phrases
from evalkit.persona.sources.placing import is_bounded
from evalkit.persona.sources.pulls import ChangedFile, Comment, Diffs

_DISTINCT_LINE = 12  # a line with this many characters is not one of a file's many `}` or `return`
_GAP = 3  # the lines between a decoy's end and a commented line, or another decoy
_MOST_HUNKS = 100  # the most hunks that one decoy is chosen from
_LONGEST_HUNK = limits.HUNK_CHARS // 8  # in characters
_NEARBY = 12  # how many lines longer or shorter than the commented hunk a cut may be
_SECOND_CHOICE = 1.0  # added to the distance of a hunk that has a comment or a decoy already
_FURTHEST = 9.0  # the largest distance at which such a hunk is still used


@dataclass(frozen=True)
class Decoy:
    """A hunk that nobody commented on, which shows whether a reviewer raises false alarms."""

    commit: str | None  # None if it is shown without context, as its comment is
    path: str
    diff_hunk: str
    span: int = 1


_Free = dict[Hunk, Sequence[int]]  # the lines of each hunk that a decoy may point at, counted from 1
_Rule = Callable[[Hunk, Sequence[Comment]], Sequence[int]]


def cut_decoys(
    diffs: Diffs, selected: Sequence[Comment], all_comments: Sequence[Comment], seed: int | str
) -> list[Decoy]:
    """Return a decoy for each selected comment, from its revision, while uncommented code lasts."""
    random, free = Random(seed), _uncommented(diffs, selected, all_comments)
    ends: dict[tuple[str, str], list[int]] = {}
    used_paths = {comment.path for comment in all_comments}
    decoys = []
    # Long hunks are scarce, so the long comments choose first.
    for comment in sorted(selected, key=lambda comment: -comment.diff_hunk.count("\n")):
        commit = comment.commit if comment.commit in diffs else None
        hunks = random.sample(list(free[commit].items()), min(len(free[commit]), _MOST_HUNKS))
        if not comment.diff_hunk:  # a comment on a whole file
            if path := next((hunk.path for hunk, _ in hunks if hunk.path not in used_paths), None):
                used_paths.add(path)
                decoys.append(Decoy(commit, path, ""))
        elif best := min(_cuts(comment, hunks, ends, random), key=lambda cut: cut[0], default=None):
            _, hunk, end = best
            ends.setdefault(hunk.identity, []).append(end)
            text = hunk.cut(end) if commit else _counted_like(hunk.cut(end), comment.diff_hunk)
            span = min(comment.span, end)
            text = shortened(text, span) if is_bounded(comment) else text
            decoys.append(Decoy(commit, hunk.path, text, min(span, text.count("\n"))))
    return decoys


def _cuts(
    comment: Comment,
    hunks: Sequence[tuple[Hunk, Sequence[int]]],
    ends: dict[tuple[str, str], list[int]],
    random: Random,
) -> Iterator[tuple[float, Hunk, int]]:
    """Yield each possible decoy for a comment: its distance from the comment's hunk, its hunk and its end."""
    commented_hunk, span = Hunk(comment.path, comment.diff_hunk.removesuffix("\n")), comment.span
    wanted = commented_hunk.features(commented_hunk.size, span)
    for hunk, lines in hunks:
        taken = ends.get(hunk.identity, [])
        is_second = bool(taken) or len(lines) < hunk.size
        extra = _SECOND_CHOICE * is_second + (hunk.suffix != commented_hunk.suffix)
        middle = bisect_left(lines, commented_hunk.size)
        for at in range(max(0, middle - _NEARBY), min(len(lines), middle + _NEARBY)):
            end, reach = lines[at], min(span, lines[at]) - 1
            is_free = at >= reach and lines[at - reach] == end - reach
            if is_free and all(abs(end - other) > _GAP for other in taken):
                unlikeness = distance(wanted, hunk.features(end, span)) + extra
                if not is_second or (unlikeness < _FURTHEST and hunk.changes_by(end)):
                    yield unlikeness + random.random() / 10, hunk, end


def _counted_like(cut: str, commented_hunk: str) -> str:
    """Return the cut with a header that counts as many unseen lines as the commented hunk's does.

    A header also counts the lines after the cut, which could give a decoy away. This is safe only where no
    context shows those lines.
    """
    ours, theirs = hunk_header(cut), hunk_header(commented_hunk)
    if not (ours and theirs):
        return cut

    def count(side: DiffSide, whole: int) -> int:
        shown, in_commented = (len(list(numbered_lines(hunk, side))) for hunk in (cut, commented_hunk))
        return shown + max(0, whole - in_commented)

    old = count("LEFT", theirs.old_count) if ours.old_count else 0
    new = count("RIGHT", theirs.new_count) if ours.new_count else 0
    return f"@@ -{ours.old_start},{old} +{ours.new_start},{new} @@{cut.removeprefix(ours.text)}"


def _uncommented(
    diffs: Diffs, selected: Sequence[Comment], all_comments: Sequence[Comment]
) -> dict[str | None, _Free]:
    """Return the lines that a decoy may point at, by commit.

    Those under None serve the comments whose revision is gone.
    """
    hunks = {commit: [hunk for file in files for hunk in _split(file)] for commit, files in diffs.items()}
    lost = [comment for comment in selected if comment.commit not in diffs]
    # What changed after the first comments may be their fix. So may all of a file whose first diff is gone.
    unknown = {comment.path for comment in lost}
    first = [hunk for hunk in next(iter(hunks.values()), []) if hunk.path not in unknown]
    in_first_diff = {hunk.identity for hunk in first}
    phrases = {phrase for comment in selected for phrase in prose_phrases(comment.body)}
    by_path: dict[str, list[Comment]] = {}
    for comment in all_comments:
        by_path.setdefault(comment.path, []).append(comment)

    def free(candidates: Sequence[Hunk], comments: Sequence[Comment], lines_of: _Rule) -> _Free:
        # The lines that lead up to a comment are shown anyway, so they give nothing away.
        shown = [
            hunk
            for comment in comments
            for hunk in _split(ChangedFile(filename=comment.path, patch=_start_of(comment.diff_hunk)))
        ]
        distinct = dict.fromkeys((*candidates, *shown))
        lines = {hunk: lines_of(hunk, by_path.get(hunk.path, ())) for hunk in distinct}
        return {
            hunk: free_lines
            for hunk, free_lines in lines.items()
            if free_lines and not QuotableText(hunk.text).found(phrases)
        }

    found: dict[str | None, _Free] = {}
    for commit, commit_hunks in hunks.items():
        unchanged = [hunk for hunk in commit_hunks if hunk.identity in in_first_diff]
        on_commit = [comment for comment in selected if comment.commit == commit]
        found[commit] = free(unchanged, on_commit, _before_any)
    # Without a diff there is little but the comments' own hunks, so lines after a comment are used too.
    without_diff = [comment for comment in all_comments if comment.commit not in diffs]
    found[None] = free(first, without_diff, _between) if lost else {}
    return found


def _before_any(hunk: Hunk, comments: Sequence[Comment]) -> Sequence[int]:
    """Return the hunk's lines that come safely before every comment."""
    return range(1, min([hunk.size, *(_room_before(comment, hunk) for comment in comments)]) + 1)


def _between(hunk: Hunk, comments: Sequence[Comment]) -> Sequence[int]:
    """Return the hunk's lines that are far from any line with a commented line's text or position."""
    near: set[int] = set()
    for comment in comments:
        if _room_before(comment, hunk) < hunk.size:
            size, last = comment.diff_hunk.count("\n"), comment.diff_hunk.rpartition("\n")[2]
            if not size:
                return ()
            distinct = len(last.strip()) >= _DISTINCT_LINE
            places = {size, *(at for at, line in enumerate(hunk.lines, 1) if distinct and line == last)}
            near.update(line for at in places for line in range(at - comment.span - _GAP + 1, at + _GAP + 1))
    return [line for line in range(1, hunk.size + 1) if line not in near]


def _start_of(hunk: str) -> str:
    """Return as many of a hunk's first lines as a decoy may be chosen from."""
    return hunk if len(hunk) <= _LONGEST_HUNK else hunk[:_LONGEST_HUNK].rpartition("\n")[0]


def _split(file: ChangedFile) -> Iterator[Hunk]:
    for text in split_hunks(file.patch):
        if hunk_header(text) and "\n" in text.rstrip("\n") and len(text) <= _LONGEST_HUNK:
            yield Hunk(file.filename, text.rstrip("\n"))


def _room_before(comment: Comment, hunk: Hunk) -> int:
    """Return how many of the hunk's lines come safely before the comment.

    The comment may be on another revision. It is found by the old side's line numbers, which hold from one
    revision to the next, or after a rebase by its line's text.
    """
    commented, candidate = hunk_header(comment.diff_hunk), hunk_header(hunk.text)
    if commented is None or candidate is None:
        return 0
    text = comment.diff_hunk.removesuffix("\n")
    size, lines = text.count("\n"), text.split("\n", hunk.size + 1)[1:]  # the rest is never compared
    theirs, ours = commented.old_lines, candidate.old_lines
    last = text[text.rfind("\n") + 2 :].strip() if size else ""
    overlap = theirs.start < ours.stop and ours.start < theirs.stop
    if not (overlap or (len(last) >= _DISTINCT_LINE and last in hunk.text)):
        return hunk.size
    # Only as far as the two agree is it known where the comment lies.
    agreed = next(
        (at for at, pair in enumerate(zip(lines, hunk.lines, strict=False)) if pair[0] != pair[1]), None
    )
    before = size - comment.span - _GAP
    return before if agreed is None else min(before, agreed)
