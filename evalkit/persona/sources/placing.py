"""Placing comments: finding the revision and the hunk of each, where the source gave only a line."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from evalkit import limits
from evalkit.logs import log
from evalkit.persona.records.diffs import (
    cut_at,
    hunk_header,
    new_lines,
    numbered_lines,
    shortened,
    split_hunks,
)
from evalkit.persona.records.targets import PullId, in_repo
from evalkit.persona.sources.pulls import ChangedFile, Comment, Diffs, Pull, Revision
from evalkit.persona.sources.reviewer_filter import ReviewerFilter

# Scrubbing can make a text several times longer, and it must still fit the limits on a line and a file.
REVISION_CHARS = limits.LINE_CHARS // 8
WHOLE_REVISION_CHARS = limits.LINE_CHARS // 2
PULL_CHARS = limits.FILE_BYTES // 8
_SHORTEST_COMMIT = 7
_NOT_FILES = ("/PATCHSET_LEVEL", "/COMMIT_MSG", "/MERGE_LIST")  # Gerrit's paths for what is not code
_FILE_START_LINES = 200


class _CutComment(Comment):
    """A comment whose hunk evalkit cut from its revision."""


class PlacedComment(NamedTuple):
    """A comment with its commit and its hunk filled in, as far as they could be found."""

    comment: Comment
    fault: str | None = None  # what is wrong with its place
    usable: bool = True


def place(pull: Pull, comment: Comment) -> PlacedComment:
    """Find the revision that a comment was written on, and cut its hunk from there if it has none."""
    if not _has_code(comment.diff_hunk):
        comment = comment.replace(diff_hunk="")
    revisions = _candidates(pull, comment)
    cuts = [
        (revision.commit, hunk)
        for revision in revisions
        for file in revision.files
        if file.filename == comment.path and comment.line
        if (hunk := cut_at(file.patch, comment.line, comment.side))
    ]
    if comment.diff_hunk and revisions:
        # Any other revision may hold the fix that the comment asked for.
        holding = (revision for revision in revisions if _may_be_on(comment, revision))
        commit = next((revision.commit for revision in holding), None)
    elif len(revisions) > 1:
        commit = cuts[0][0] if cuts else None
    else:
        commit = revisions[0].commit if revisions else comment.commit
    placed = comment.replace(commit=commit)
    outside = f"line {comment.line} of {comment.path} lies outside the diff"

    if comment.path in _NOT_FILES:
        return PlacedComment(placed, f"there is no code of {comment.path} to show", usable=False)
    if comment.diff_hunk:
        is_outside = comment.line and revisions and not cuts and not _ends_at_line(comment)
        return PlacedComment(placed, f"{outside}, so only its diff_hunk counts" if is_outside else None)
    if not comment.path:
        return PlacedComment(placed, "it has no path or diff_hunk, so there is no code to show", usable=False)
    if not comment.line:
        return PlacedComment(placed)
    if not cuts:
        fault = outside if revisions else "it has no diff_hunk, and no revision to cut one from"
        return PlacedComment(placed, fault, usable=False)
    if len({hunk for _, hunk in cuts}) > 1:
        return PlacedComment(
            comment, "it has no commit, and its line differs between the revisions", usable=False
        )
    return PlacedComment(_CutComment.model_construct(**dict(placed.replace(diff_hunk=cuts[0][1]))))


def _has_code(hunk: str) -> bool:
    return bool(hunk.partition("\n")[2] if hunk_header(hunk) else hunk.strip())


def _patch_of(pull: Pull, comment: Comment) -> str:
    """Return the patch of a placed comment's file at its revision, or "" if there is none."""
    files = (
        file for revision in pull.revisions if revision.commit == comment.commit for file in revision.files
    )
    return next((file.patch for file in files if file.filename == comment.path), "")


def _may_be_on(comment: Comment, revision: Revision) -> bool:
    """Return whether a comment that has its own hunk may have been written on this revision."""
    if any(comment.diff_hunk.removesuffix("\n") in file.patch for file in revision.files):
        return True
    if comment.commit is None:
        return False
    # Its commit is believed, since a moved base changes a diff. But exports also name the last commit for
    # every comment, and the same stretch of the file then reads otherwise.
    patch = next((file.patch for file in revision.files if file.filename == comment.path), "")
    seen, there = new_lines(comment.diff_hunk), new_lines(patch)
    is_same_code = not set(filter(None, seen.values())).isdisjoint(there.values())
    is_changed = any(there.get(number, line) != line for number, line in seen.items())
    return not (is_same_code and is_changed) or comment.diff_hunk.partition("\n")[2] in patch


def was_misplaced(pull: Pull, reviewers: ReviewerFilter, *, needs_code: bool) -> bool:
    """Return whether an earlier release scored one of the reviewers' comments beside its fix.

    With `needs_code`, one that it scored without any code counts too.
    """
    for comment in reviewers.comments(pull):
        placed, revisions = place(pull, comment).comment, _candidates(pull, comment)
        if (needs_code and placed.path in _NOT_FILES) or (len(revisions) == 1 and placed.commit is None):
            return True
    return False


def with_file_start(pull: Pull, comment: Comment) -> Comment:
    """Return a comment on a whole file with the start of that file's diff as its hunk, all of it marked."""
    hunk = next((hunk for hunk in split_hunks(_patch_of(pull, comment)) if _has_code(hunk)), "")
    start = "\n".join(hunk.split("\n")[: _FILE_START_LINES + 1])
    lines = sum(1 for _ in numbered_lines(start, "RIGHT"))
    marked = comment.replace(diff_hunk=start, side="RIGHT", start_line=1, line=lines)
    return _CutComment.model_construct(**dict(marked))


def is_bounded(comment: Comment) -> bool:
    """Return whether a comment's hunk, and so its decoy, is shortened if it is large.

    A hunk that the source gave stays as it is, unless scrubbing could take it past the limit.
    """
    return isinstance(comment, _CutComment) or len(comment.diff_hunk) > limits.HUNK_CHARS // 4


def as_shown(comment: Comment) -> Comment:
    """Return a placed comment with its hunk as the reviewer and the judge get it."""
    if not is_bounded(comment):
        return comment
    return comment.replace(diff_hunk=shortened(comment.diff_hunk, comment.span))


def _ends_at_line(comment: Comment) -> bool:
    return cut_at(comment.diff_hunk, comment.line or 0, comment.side) is not None


def _candidates(pull: Pull, comment: Comment) -> list[Revision]:
    """Return the revisions that the comment may have been written on."""
    if (commit := comment.commit or (pull.change if comment.is_bug else None)) is None:
        return list(pull.revisions)
    exact = [revision for revision in pull.revisions if revision.commit == commit]
    return exact[:1] or [revision for revision in pull.revisions if same_commit(revision.commit, commit)]


def same_commit(a: str, b: str) -> bool:
    """Return whether two ids name the same commit. Either may be abbreviated."""
    return a == b or (min(len(a), len(b)) >= _SHORTEST_COMMIT and (a.startswith(b) or b.startswith(a)))


def diffs_at(pull: Pull, comments: Sequence[Comment], *, ignore_comments: bool = False) -> Diffs:
    """Return the diffs of the revisions that these comments were written on, within the size limits.

    A revision that is gone has no entry. Where a diff is too large, the commented files are kept first. With
    `ignore_comments` they are not, so that the choice gives no hint, and the limit is higher.
    """
    files = {revision.commit: [file for file in revision.files if file.patch] for revision in pull.revisions}
    if all(comment.created_at for comment in comments):
        ordered = [
            comment.commit for comment in sorted(comments, key=lambda comment: comment.created_at or 0)
        ]
    else:
        ordered = [commit for commit in files if any(comment.commit == commit for comment in comments)]
    commits = list(dict.fromkeys(filter(None, ordered)))
    commented = set() if ignore_comments else {comment.path for comment in comments}
    room = WHOLE_REVISION_CHARS if ignore_comments else REVISION_CHARS
    diffs = {}
    for commit in commits:
        whole = files.get(commit, [])
        kept = _within(whole, commented, min(room, PULL_CHARS // len(commits)))
        if len(kept) < len(whole):
            warn_of_partial_diff(pull.id, commit, len(kept))
        if kept:
            diffs[commit] = kept
    return diffs


def last_diff(pull: Pull) -> Diffs:
    """Return the pull request's last revision, within the limits."""
    revision = pull.revisions[-1]
    whole = [file for file in revision.files if file.patch]
    if len(kept := _within(whole, set(), WHOLE_REVISION_CHARS)) < len(whole):
        warn_of_partial_diff(pull.id, revision.commit, len(kept))
    return {revision.commit: kept}


def warn_of_partial_diff(pull: PullId, commit: str, files: int) -> None:
    log.warning(f"{pull} is too large to give whole: its diff at {commit[:7]} has only {files} of its files.")


def _within(files: Sequence[ChangedFile], commented: set[str], room: int) -> list[ChangedFile]:
    """Return the files that fit into `room` characters, in their given order.

    The commented files are taken first, and then the smallest.
    """
    sizes = {file.filename: len(json.dumps([file.filename, file.patch])) + 20 for file in files}
    kept = set()
    for name in sorted(sizes, key=lambda name: (name not in commented, sizes[name])):
        if sizes[name] <= room:
            room -= sizes[name]
            kept.add(name)
    return [file for file in files if file.filename in kept]


def placed_comments(
    pull: Pull, reviewers: ReviewerFilter, *, every_bug: bool = False
) -> tuple[list[Comment], list[Comment], list[str]]:
    """Place a pull request's comments, and return three lists.

    They are the reviewers' usable comments, which are the truth; all comments; and a sentence for each
    comment of the reviewers that has a fault in its place. With `every_bug`, a bug needs no place.
    """
    selected, all_comments, faults = [], [], []
    for index, given in enumerate(pull.comments):
        comment, fault, usable = place(pull, given)
        if every_bug and comment.is_bug:
            fault, usable = None, True
        all_comments.append(comment)
        if reviewers.opened(comment, pull.author):
            selected += [comment] if usable else []
            name = f"comments.{index}" if comment.id is None else f"comment {comment.id}"
            name = f"{in_repo(*pull.id)}, {name}"
            faults += [f"{name}: {fault}.{'' if usable else ' It is left out.'}"] if fault else []
    return selected, all_comments, faults


def in_brief(faults: Sequence[str], most: int = 5) -> list[str]:
    """Return the first few faults, and a sentence that counts the rest."""
    rest = f"{len(faults) - most:,} more comments have such a fault: evalkit dataset show --json lists them."
    return [*faults[:most], rest] if len(faults) > most + 1 else list(faults)
