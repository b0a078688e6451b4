"""One pull request for the whole-PR task: its diffs, and apart from them its comments with their places."""

from collections.abc import Sequence

from evalkit.persona.prep.blinding import (
    Blinded,
    Seen,
    blind_hunk,
    blind_patches,
    counted,
    names_to_scrub,
    truths_of,
    written_on,
)
from evalkit.persona.prep.reuse import Commented
from evalkit.persona.prep.scrub.scrubber import Scrubber
from evalkit.persona.records.blind import Blind
from evalkit.persona.records.diffs import hunk_header, rows, split_hunks
from evalkit.persona.records.jobs import Purpose
from evalkit.persona.records.lines import BlindDiff, CommentPlace
from evalkit.persona.sources.placing import diffs_at, last_diff, place
from evalkit.persona.sources.pulls import Comment, Posted, Pull
from evalkit.persona.sources.reviewer_filter import ReviewerFilter, same_bot


def blind_whole_pull(pull: Pull, whose: ReviewerFilter, purpose: Purpose) -> Blinded:
    """Comments and revisions have the same ids for every purpose, so that a bot and a model can be paired."""
    everyones = [place(pull, comment).comment for comment in pull.comments]
    posted = [one for one in everyones if same_bot(one.reviewer, purpose.posted_by) and not one.reply]
    real = [
        one
        for one in everyones
        if whose.opened(one, pull.author) and not same_bot(one.reviewer, purpose.posted_by)
    ]
    diffs = diffs_at(pull, real, blindly=True)
    commits = list(dict.fromkeys([*diffs, *(comment.commit for comment in real)]))
    paths = {commit: {"", *(file.filename for file in files)} for commit, files in diffs.items()}
    places = [
        CommentPlace(
            revision=commits.index(comment.commit),
            commit=comment.commit,
            lines=_lines(comment),
            created_at=comment.created_at,
            in_diff=comment.path in paths.get(comment.commit or "", ()),
        )
        for comment in real
    ]
    kept = [id_ for id_, at in enumerate(places) if at.in_diff or purpose.posted]
    manifest = counted(pull, whose, "pr", ()).replace(
        purpose=purpose, comments=len(kept), without_context=len(real) - len(kept)
    )
    if not kept:
        return Blinded(manifest, Blind([], [], []), [])

    names = names_to_scrub(pull, everyones, diffs)
    scrub = Scrubber(names)
    blind = [BlindDiff(id=id_, files=blind_patches(files, scrub)) for id_, files in enumerate(diffs.values())]
    seen = [
        Seen([id_ for id_, at in enumerate(places) if at.revision == diff.id], files, diff.text)
        for diff, files in zip(blind, diffs.values(), strict=True)
    ]
    hunks = [blind_hunk(id_, comment, scrub, manifest) for id_, comment in enumerate(real)]
    truths = list(truths_of(manifest, real, hunks, seen, scrub))
    wanted = {places[id_].revision for id_ in kept}
    commented = tuple(
        Commented(commit=commit, written=written_on(commit, real), ids=(id_,))
        for id_, commit in enumerate(diffs)
        if id_ in wanted
    )
    return Blinded(
        manifest.replace(names=names, posted=_as_posted(posted), commits=commented),
        Blind([], [], []),
        [truths[id_].replace(place=places[id_]) for id_ in kept],
        [diff for diff in blind if diff.id in wanted],
    )


def blind_quiet_pull(pull: Pull, whose: ReviewerFilter, purpose: Purpose) -> Blinded:
    """Blind the last revision of a pull request on which nobody commented. Its truth is empty."""
    commit = pull.revisions[-1].commit
    diffs = last_diff(pull)
    names = names_to_scrub(pull, pull.comments, diffs)
    manifest = counted(pull, whose, "pr", ()).replace(
        purpose=purpose, quiet=True, names=names, commits=(Commented(commit=commit, written={}, ids=(0,)),)
    )
    blind = BlindDiff(id=0, files=blind_patches(diffs[commit], Scrubber(names)))
    return Blinded(manifest, Blind([], [], []), [], [blind])


def _lines(comment: Comment) -> tuple[int, int] | None:
    """From the end of its hunk: GitHub's own numbers move with later pushes."""
    last = split_hunks(comment.diff_hunk)[-1:]
    if any((header := hunk_header(hunk)) and header.new_start == header.new_count == 0 for hunk in last):
        return None  # the file is deleted, so it has no line on the new side
    if marked := [row for hunk in last if hunk_header(hunk) for row in rows(hunk)][-comment.span :]:
        numbers = [max(1, row.new - row.text.startswith("\\")) for row in marked]
        return numbers[0], numbers[-1]
    ends = [line for line in (comment.line, comment.start_line) if line]
    return (min(ends), max(ends)) if comment.line else None


def _as_posted(comments: Sequence[Comment]) -> tuple[Posted, ...]:
    if all(comment.created_at for comment in comments):
        comments = sorted(comments, key=lambda comment: comment.created_at or 0)
    return tuple(
        Posted(
            **comment.model_dump(include={"body", "commit", "path", "created_at", "url"}),
            start_line=lines and lines[0],
            line=lines and lines[1],
        )
        for comment in comments
        for lines in [_lines(comment)]
    )
