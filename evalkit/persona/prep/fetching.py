"""One pull request, from GitHub to its blind files and its truth."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.persona.layout import RunFolder, context_of, decoys_of
from evalkit.persona.leaks import revision_wording
from evalkit.persona.prep.answers import Comment, Pull, is_login
from evalkit.persona.prep.decoys import Decoy, cut_decoys
from evalkit.persona.prep.github import GitHub
from evalkit.persona.prep.manifest import Manifest, forget
from evalkit.persona.prep.names import Names, names_in
from evalkit.persona.prep.revisions import Diffs, fetch_diffs
from evalkit.persona.prep.scrub import Scrubber
from evalkit.persona.quoting import Wording, prose_runs
from evalkit.persona.records import BlindHunk, FilePatch, Revision, Truth
from evalkit.store.records import write_json, write_jsonl


def fetch_pull(
    github: GitHub, number: int, reviewer: str, context: Literal["pr", "hunk"], folder: RunFolder, stem: str
) -> Manifest:
    """Nothing is written for a PR without comments by the reviewer, or until GitHub has given all."""
    pull, everyones = github.pull(number), github.comments(number)
    manifest = _counted(str(github.repository), pull, everyones, reviewer, context)
    real = [comment for comment in everyones if comment.is_top_level_by(reviewer)]
    if manifest.own or not real:
        return manifest

    diffs = fetch_diffs(github, pull, real)
    names = _known_names(manifest.repo, pull, everyones) | names_in(_texts(everyones, diffs))
    scrub = Scrubber(names)
    cuts = cut_decoys(diffs, real, everyones, seed=number)
    hunks = [_blind(id_, comment, scrub, manifest) for id_, comment in enumerate(real)]
    decoys = [_blind(id_, cut, scrub, manifest) for id_, cut in enumerate(cuts)]
    shown = diffs if context == "pr" else {}
    revisions = [_revision(commit, shown, real, cuts, scrub) for commit in shown]
    truths = _truths(manifest, real, hunks, shown, revisions, scrub)

    forget(folder, stem)
    write_jsonl(folder.truth(stem), truths)
    write_jsonl(folder.hunks(stem), hunks)
    if decoys:
        write_jsonl(decoys_of(folder.hunks(stem)), decoys)
    if revisions:
        write_jsonl(context_of(folder.hunks(stem)), revisions)
    gone = sum(comment.original_commit_id not in diffs for comment in real) if context == "pr" else 0
    manifest = manifest.model_copy(
        update={"comments": len(real), "decoys": len(decoys), "without_context": gone, "names": names}
    )
    write_json(folder.manifest(stem), manifest)
    return manifest


def _counted(
    repo: str, pull: Pull, comments: Sequence[Comment], reviewer: str, context: Literal["pr", "hunk"]
) -> Manifest:
    theirs = [comment for comment in comments if is_login(comment.user, reviewer)]
    others = Counter(
        comment.user.login
        for comment in comments
        if comment.user and comment.in_reply_to_id is None and not is_login(pull.user, comment.user.login)
    )
    return Manifest(
        repo=repo,
        reviewer=next((comment.user.login for comment in theirs if comment.user), reviewer),
        pr=pull.number,
        context=context,
        replies=sum(comment.in_reply_to_id is not None for comment in theirs),
        own=is_login(pull.user, reviewer),
        others={login: count for login, count in others.items() if login.lower() != reviewer.lower()},
    )


def _known_names(repo: str, pull: Pull, comments: Sequence[Comment]) -> Names:
    # A repository that was renamed has two names.
    owners, _, repos = zip(*(name.partition("/") for name in (repo, pull.repo or repo)), strict=True)
    users = [*pull.people, *(comment.user for comment in comments)]
    logins = tuple(user.login for user in users if user and user.type != "Bot")
    return Names(owners=owners, repos=repos, prs=(pull.number,), people=logins)


def _texts(comments: Sequence[Comment], diffs: Diffs) -> set[tuple[str, str]]:
    return {
        *((comment.path, comment.diff_hunk) for comment in comments),
        *(("", comment.body) for comment in comments),
        *((file.filename, file.patch) for files in diffs.values() for file in files),
    }


def _blind(id_: int, cut: Comment | Decoy, scrub: Scrubber, manifest: Manifest) -> BlindHunk:
    if len(cut.diff_hunk) <= limits.HUNK_CHARS:
        text = scrub.patch(cut.path, cut.diff_hunk)
        if len(text) <= limits.HUNK_CHARS:
            return BlindHunk(id=id_, path=scrub.path(cut.path), diff_hunk=text)
    raise EvalkitError(
        f"a hunk of {cut.path} in {manifest.repo}#{manifest.pr} is over the limit of "
        f"{limits.HUNK_CHARS // limits.MIB} MiB. Leave that pull request out."
    )


def _revision(
    commit: str, diffs: Diffs, real: Sequence[Comment], decoys: Sequence[Decoy], scrub: Scrubber
) -> Revision:
    return Revision(
        ids=[id_ for id_, comment in enumerate(real) if comment.original_commit_id == commit],
        decoy_ids=[id_ for id_, decoy in enumerate(decoys) if decoy.commit == commit],
        files=[
            FilePatch(path=scrub.path(file.filename), patch=scrub.patch(file.filename, file.patch))
            for file in diffs[commit]
        ],
    )


def _truths(
    manifest: Manifest,
    real: Sequence[Comment],
    hunks: Sequence[BlindHunk],
    diffs: Diffs,
    revisions: Sequence[Revision],
    scrub: Scrubber,
) -> Iterator[Truth]:
    bodies = [scrub.prose(comment.body) for comment in real]
    runs = [prose_runs(comment.body) | prose_runs(body) for comment, body in zip(real, bodies, strict=True)]
    prior = [
        Wording(f"{comment.path}\n{comment.diff_hunk}\n{hunk.path}\n{hunk.diff_hunk}").found(runs[hunk.id])
        for comment, hunk in zip(real, hunks, strict=True)
    ]
    for files, revision in zip(diffs.values(), revisions, strict=True):
        given = Wording("\n".join(f"{file.filename}\n{file.patch}" for file in files))
        for wording in (given, revision_wording(revision)):
            for id_ in revision.ids:
                prior[id_] |= wording.found(runs[id_])
    return (
        Truth(
            **hunk.model_dump(),
            body=bodies[hunk.id],
            original_body=comment.body,
            repo=manifest.repo,
            pr=manifest.pr,
            reviewer=manifest.reviewer,
            url=comment.html_url,
            prior_runs=tuple(sorted(prior[hunk.id])),
        )
        for comment, hunk in zip(real, hunks, strict=True)
    )
