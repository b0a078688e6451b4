"""Blinding a pull request for the whole-PR task: its diffs are shown, and its comments are the truth."""

from collections.abc import Sequence

from evalkit.persona.prep.blinding import (
    Blinded,
    ShownRevision,
    base_manifest,
    blind_hunk,
    blind_patches,
    comment_times,
    names_to_scrub,
    truths_of,
)
from evalkit.persona.prep.bugs import twin_files
from evalkit.persona.prep.repairs import repairs_between
from evalkit.persona.prep.reuse import CommentedCommit
from evalkit.persona.prep.scrub.scrubber import scrubber_for
from evalkit.persona.records.blind import Blind
from evalkit.persona.records.diffs import hunk_header, rows, split_hunks
from evalkit.persona.records.jobs import Purpose
from evalkit.persona.records.lines import BlindDiff, BlindTwin, CommentPlace
from evalkit.persona.records.real_names import RealNames
from evalkit.persona.sources.placing import as_shown, diffs_at, last_diff, place
from evalkit.persona.sources.pulls import BotFinding, Comment, Pull
from evalkit.persona.sources.reviewer_filter import ReviewerFilter, same_bot


def blind_whole_pull(pull: Pull, reviewers: ReviewerFilter, purpose: Purpose) -> Blinded:
    """Split a pull request into the diffs of its commented revisions and the truth.

    Comments and revisions have the same ids for every purpose, so that a bot and a model can be paired.
    """
    all_comments = [as_shown(place(pull, comment).comment) for comment in pull.comments]
    selected = [
        comment
        for comment in all_comments
        if reviewers.opened(comment, pull.author) and not is_under_test(comment, purpose)
    ]
    diffs = diffs_at(pull, selected, ignore_comments=True)
    commits = list(dict.fromkeys([*diffs, *(comment.commit for comment in selected)]))
    paths = {commit: {"", *(file.filename for file in files)} for commit, files in diffs.items()}
    places = [
        CommentPlace(
            revision=commits.index(comment.commit),
            commit=comment.commit,
            lines=_lines(comment),
            created_at=comment.created_at,
            # A bug may lie anywhere, even in a file that its culprit should have changed.
            in_diff=("" if comment.is_bug else comment.path) in paths.get(comment.commit or "", ()),
        )
        for comment in selected
    ]
    kept = [id_ for id_, at in enumerate(places) if at.in_diff or purpose.posted]
    manifest = base_manifest(pull, reviewers, "pr", ()).replace(
        purpose=purpose, comments=len(kept), without_context=len(selected) - len(kept)
    )
    if not kept:
        return Blinded(manifest, Blind([], [], []), [])

    names = names_to_scrub(pull, all_comments, diffs)
    scrub = scrubber_for(names, no_scrub=purpose.no_scrub)
    blind = [BlindDiff(id=id_, files=blind_patches(files, scrub)) for id_, files in enumerate(diffs.values())]
    shown = [
        ShownRevision([id_ for id_, at in enumerate(places) if at.revision == diff.id], files, diff.text)
        for diff, files in zip(blind, diffs.values(), strict=True)
    ]
    hunks = [blind_hunk(id_, comment, scrub) for id_, comment in enumerate(selected)]
    truths = list(truths_of(pull, selected, hunks, shown, scrub))
    wanted = {places[id_].revision for id_ in kept}
    repaired = {
        id_: files
        for id_ in (() if purpose.posted else kept)
        if selected[id_].is_bug and (files := twin_files(selected[id_], diffs[selected[id_].commit or ""]))
    }
    twins = [
        BlindTwin(id=id_, revision=places[id_].revision, files=blind_patches(files, scrub))
        for id_, files in repaired.items()
    ]
    commented = tuple(
        CommentedCommit(
            commit=commit,
            written=comment_times(commit, selected),
            ids=(id_,),
            repairs={
                bug: repairs_between(diffs[commit], files)
                for bug, files in repaired.items()
                if places[bug].revision == id_
            },
        )
        for id_, commit in enumerate(diffs)
        if id_ in wanted
    )
    return Blinded(
        manifest.replace(
            names=names,
            twins=len(twins),
            posted=_as_posted(_posted_in(all_comments, purpose)),
            commits=commented,
            real_names=RealNames.of(scrub.changed),
        ),
        Blind([], [], []),
        [truths[id_].replace(place=places[id_]) for id_ in kept],
        [diff for diff in blind if diff.id in wanted],
        twins,
    )


def blind_quiet_pull(pull: Pull, reviewers: ReviewerFilter, purpose: Purpose) -> Blinded:
    """Blind the last revision of a pull request on which nobody commented. Its truth is empty."""
    commit = pull.revisions[-1].commit
    diffs = last_diff(pull)
    names = names_to_scrub(pull, pull.comments, diffs)
    manifest = base_manifest(pull, reviewers, "pr", ()).replace(
        purpose=purpose,
        quiet=True,
        posted=_as_posted(
            _posted_in([as_shown(place(pull, given).comment) for given in pull.comments], purpose)
        ),
        names=names,
        commits=(CommentedCommit(commit=commit, written={}, ids=(0,)),),
    )
    scrub = scrubber_for(names, no_scrub=purpose.no_scrub)
    blind = BlindDiff(id=0, files=blind_patches(diffs[commit], scrub))
    return Blinded(manifest.replace(real_names=RealNames.of(scrub.changed)), Blind([], [], []), [], [blind])


def _lines(comment: Comment) -> tuple[int, int] | None:
    """Return the first and the last line of a comment, on the new side.

    They are counted from the end of its hunk, because GitHub's own numbers move with later pushes.
    """
    last = split_hunks(comment.diff_hunk)[-1:]
    if any((header := hunk_header(hunk)) and header.new_start == header.new_count == 0 for hunk in last):
        return None  # the file is deleted, so it has no line on the new side
    if marked := [row for hunk in last if hunk_header(hunk) for row in rows(hunk)][-comment.span :]:
        numbers = [max(1, row.new - row.text.startswith("\\")) for row in marked]
        return numbers[0], numbers[-1]
    ends = [line for line in (comment.line, comment.start_line) if line]
    return (min(ends), max(ends)) if comment.line else None


def _posted_in(comments: Sequence[Comment], purpose: Purpose) -> list[Comment]:
    """Return the top-level comments of the bots that are being scored."""
    return [comment for comment in comments if is_under_test(comment, purpose) and not comment.reply]


def is_under_test(comment: Comment, purpose: Purpose) -> bool:
    """Return whether a bot that is being scored wrote the comment."""
    return any(same_bot(comment.reviewer, login) for login in purpose.bots)


def _as_posted(comments: Sequence[Comment]) -> tuple[BotFinding, ...]:
    """Return a bot's comments as findings, oldest first."""
    if all(comment.created_at for comment in comments):
        comments = sorted(comments, key=lambda comment: comment.created_at or 0)
    return tuple(
        BotFinding(
            login=comment.reviewer,
            **comment.model_dump(include={"body", "commit", "path", "created_at", "url"}),
            start_line=lines and lines[0],
            line=lines and lines[1],
        )
        for comment in comments
        for lines in [_lines(comment)]
    )
