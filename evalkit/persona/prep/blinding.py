"""Blinding: splitting a pull request into the scrubbed code that a reviewer sees, and the truth."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from evalkit import limits
from evalkit.persona.prep.bugs import bug_of, texts_of
from evalkit.persona.prep.decoys import Decoy, cut_decoys
from evalkit.persona.prep.reuse import (
    FORMAT,
    SCRUBBING,
    CommentedCommit,
    Manifest,
    commit_ids_of,
    delete_prepared,
)
from evalkit.persona.prep.scrub.names import Names, names_in
from evalkit.persona.prep.scrub.roles import own_packages
from evalkit.persona.prep.scrub.scrubber import Scrubber, scrubber_for
from evalkit.persona.records.blind import Blind
from evalkit.persona.records.diffs import shortened
from evalkit.persona.records.jobs import Purpose
from evalkit.persona.records.layout import (
    PersonaFolder,
    context_of,
    decoys_of,
    intent_of,
    no_scrub_mark_of,
    twins_of,
)
from evalkit.persona.records.leaks import QuotableText, prose_phrases
from evalkit.persona.records.lines import (
    BlindDiff,
    BlindHunk,
    BlindIntent,
    BlindRevision,
    BlindTwin,
    FilePatch,
    Truth,
)
from evalkit.persona.records.real_names import RealNames
from evalkit.persona.settings import ContextKind
from evalkit.persona.sources.placing import as_shown, diffs_at, placed_comments, with_file_start
from evalkit.persona.sources.pulls import ChangedFile, Comment, Diffs, Pull
from evalkit.persona.sources.reviewer_filter import ReviewerFilter, same_login
from evalkit.store.files import write_text
from evalkit.store.records import Record, write_json, write_jsonl


@dataclass(frozen=True)
class Blinded:
    """All that prep writes for one pull request."""

    manifest: Manifest
    blind: Blind
    truths: list[Truth]  # in the order of the PR's comments
    diffs: list[BlindDiff] | None = None  # the whole-PR task has these in place of `blind`
    twins: Sequence[BlindTwin] = ()
    intent: BlindIntent | None = None

    def write(self, folder: PersonaFolder, stem: str) -> None:
        """Replace the PR's files. The truth comes first, and the manifest last."""
        delete_prepared(folder, stem)
        if self.manifest.has_files:
            write_jsonl(folder.truth(stem), self.truths)
        hunks = folder.hunks(stem)
        if self.manifest.has_files and self.manifest.purpose.no_scrub:
            write_text(no_scrub_mark_of(hunks), "The files beside this one have their real names.\n")
        files: dict[Path, Sequence[Record]] = {
            hunks: self.blind.hunks,
            decoys_of(hunks): self.blind.decoys,
            context_of(hunks): self.blind.revisions,
            twins_of(hunks): self.twins,
            intent_of(hunks): [self.intent] if self.intent and self.manifest.has_files else [],
        }
        for path, lines in files.items():
            if lines:
                write_jsonl(path, lines)
        if self.diffs is not None:
            write_jsonl(folder.diffs(stem), self.diffs)
        write_json(folder.manifest(stem), self.manifest)


class ShownRevision(NamedTuple):
    """A revision that comments were written on, both as it was and scrubbed."""

    ids: Sequence[int]  # the comments that were written on it
    files: Sequence[ChangedFile]
    scrubbed: str


def blind_pull(
    pull: Pull, reviewers: ReviewerFilter, context: ContextKind, *, no_scrub: bool = False
) -> Blinded:
    """Split a pull request for the hunk task, into its hunks, decoys and context, and the truth."""
    selected, all_comments, faults = placed_comments(pull, reviewers)
    manifest = base_manifest(pull, reviewers, context, faults).replace(purpose=Purpose(no_scrub=no_scrub))
    if not selected:
        return Blinded(manifest, Blind([], [], []), [])

    diffs = diffs_at(pull, selected)
    shown = diffs if context == "pr" else {}
    selected = [
        comment if _shows_code(comment, shown) else with_file_start(pull, comment) for comment in selected
    ]
    cuts = cut_decoys(diffs, selected, all_comments, seed=pull.id.number)
    selected = list(map(as_shown, selected))
    names = names_to_scrub(pull, [*map(as_shown, all_comments), *selected], diffs)
    scrub = scrubber_for(names, no_scrub=no_scrub)
    hunks = [blind_hunk(id_, comment, scrub) for id_, comment in enumerate(selected)]
    decoys = [blind_hunk(id_, cut, scrub) for id_, cut in enumerate(cuts)]
    revisions = [_revision(commit, shown, selected, cuts, scrub) for commit in shown]
    shown_revisions = [
        ShownRevision(revision.ids, files, revision.text)
        for revision, files in zip(revisions, shown.values(), strict=True)
    ]
    gone = sum(comment.commit not in diffs for comment in selected) if context == "pr" else 0
    counts = {"comments": len(selected), "decoys": len(decoys), "without_context": gone, "names": names}
    commits = tuple(
        CommentedCommit(
            commit=commit,
            written=(written := comment_times(commit, selected)),
            ids=tuple(written),
            decoy_ids=tuple(id_ for id_, cut in enumerate(cuts) if cut.commit == commit),
        )
        for commit in commits_of(selected, diffs)
    )
    truths = list(truths_of(pull, selected, hunks, shown_revisions, scrub))
    return Blinded(
        manifest.replace(**counts, commits=commits, real_names=RealNames.of(scrub.changed)),
        Blind(hunks, decoys, revisions),
        truths,
    )


def _shows_code(comment: Comment, context: Diffs) -> bool:
    """Return whether the reviewer sees a comment's code, either as its hunk or in the context."""
    files = context.get(comment.commit or "", ())
    return bool(comment.diff_hunk) or any(file.filename == comment.path for file in files)


def commits_of(selected: Sequence[Comment], diffs: Diffs) -> list[str]:
    """Return the commits that the comments were written on. Those with a diff come first, oldest first."""
    return list(dict.fromkeys([*diffs, *filter(None, (comment.commit for comment in selected))]))


def comment_times(commit: str, selected: Sequence[Comment]) -> dict[int, datetime | None]:
    """Return when each comment on this commit was written, by the comment's id."""
    return {id_: comment.created_at for id_, comment in enumerate(selected) if comment.commit == commit}


def base_manifest(
    pull: Pull, reviewers: ReviewerFilter, context: ContextKind, faults: Sequence[str]
) -> Manifest:
    """Return a manifest with what every task records, such as the replies and other reviewers."""
    theirs = [comment for comment in pull.comments if reviewers.wrote(comment)]
    spellings = {(comment.reviewer or "").lower(): comment.reviewer or "" for comment in reversed(theirs)}
    others = Counter(
        comment.reviewer
        for comment in pull.comments
        if comment.reviewer and not (comment.reply or reviewers.wrote(comment))
        if not same_login(comment.reviewer, pull.author)
    )
    return Manifest(
        version=FORMAT,
        scrubbing=SCRUBBING,
        repo=pull.repo,
        reviewer=str(
            ReviewerFilter(tuple(spellings.get(login.lower(), login) for login in reviewers.logins))
        ),
        pr=pull.id.number,
        context=context,
        replies=sum(comment.reply for comment in theirs),
        own=len(reviewers.logins) == 1 and same_login(pull.author, reviewers.logins[0]),
        others=others,
        faults=tuple(faults),
        commit_ids=commit_ids_of(pull),
    )


def names_to_scrub(pull: Pull, comments: Sequence[Comment], diffs: Diffs) -> Names:
    """Return the names that the source gives, and those that the comments and the diffs hold."""
    known, texts = _known_names(pull), _texts(comments, diffs)
    return Names.union([known, names_in(texts), own_packages(known, texts)])


def _known_names(pull: Pull) -> Names:
    paths = [name.split("/") for name in (pull.repo, pull.moved_to) if name]
    logins = [
        pull.author,
        *pull.people,
        *(comment.reviewer for comment in pull.comments if not comment.by_bot),
    ]
    return Names(
        owners=tuple(owner for path in paths for owner in path[:-1]),
        repos=tuple(path[-1] for path in paths),
        prs=(pull.number,) if pull.number else (),
        people=tuple(login for login in logins if login and not login.endswith("[bot]")),
    )


def _texts(comments: Sequence[Comment], diffs: Diffs) -> set[tuple[str, str]]:
    return {
        *((comment.path, comment.diff_hunk) for comment in comments),
        *(("", comment.body) for comment in comments),
        *(text for comment in comments if comment.is_bug for text in texts_of(comment)),
        *((file.filename, file.patch) for files in diffs.values() for file in files),
    }


def blind_hunk(id_: int, cut: Comment | Decoy, scrub: Scrubber) -> BlindHunk:
    """Return the scrubbed hunk of a comment or a decoy."""
    text, span = scrub.patch(cut.path, cut.diff_hunk), cut.span
    if len(text) > limits.HUNK_CHARS:  # stand-ins can be far longer than the names
        text = shortened(text, span)
        span = min(span, max(1, text.count("\n")))
    return BlindHunk(id=id_, path=scrub.path(cut.path), diff_hunk=text, span=span)


def _revision(
    commit: str, diffs: Diffs, selected: Sequence[Comment], decoys: Sequence[Decoy], scrub: Scrubber
) -> BlindRevision:
    return BlindRevision(
        ids=[id_ for id_, comment in enumerate(selected) if comment.commit == commit],
        decoy_ids=[id_ for id_, decoy in enumerate(decoys) if decoy.commit == commit],
        files=blind_patches(diffs[commit], scrub),
    )


def blind_patches(files: Sequence[ChangedFile], scrub: Scrubber) -> list[FilePatch]:
    """Return the files with their paths and their patches scrubbed."""
    return [
        FilePatch(path=scrub.path(file.filename), patch=scrub.patch(file.filename, file.patch))
        for file in files
    ]


def truths_of(
    pull: Pull,
    selected: Sequence[Comment],
    hunks: Sequence[BlindHunk],
    revisions: Sequence[ShownRevision],
    scrub: Scrubber,
) -> Iterator[Truth]:
    """Yield the truth for each comment.

    Each notes the comment's phrases that stood in the code before it was written, since those are no leak.
    """
    bodies = [scrub.prose(comment.body) for comment in selected]
    phrases = [
        prose_phrases(comment.body) | prose_phrases(body)
        for comment, body in zip(selected, bodies, strict=True)
    ]
    prior = [
        QuotableText(f"{comment.path}\n{comment.diff_hunk}\n{hunk.path}\n{hunk.diff_hunk}").found(
            phrases[hunk.id]
        )
        for comment, hunk in zip(selected, hunks, strict=True)
    ]
    for revision in revisions:
        original = QuotableText("\n".join(f"{file.filename}\n{file.patch}" for file in revision.files))
        for text in (original, QuotableText(revision.scrubbed)):
            for id_ in revision.ids:
                prior[id_] |= text.found(phrases[id_])
    return (
        Truth(
            **hunk.model_dump(),
            body=bodies[hunk.id],
            original_body=comment.body,
            repo=pull.repo,
            pr=pull.id.number,
            reviewer=comment.reviewer,
            url=comment.url,
            substantive=comment.substantive,
            catchable=comment.catchable,
            kind=comment.kind,
            prior_runs=tuple(sorted(prior[hunk.id])),
            bug=bug_of(pull, comment, scrub) if comment.is_bug else None,
        )
        for comment, hunk in zip(selected, hunks, strict=True)
    )
