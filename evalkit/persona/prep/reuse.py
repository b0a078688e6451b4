"""Using prepared files again, with no network. A manifest beside them says how they were made."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.persona.prep.earlier_scrubbing import changed_code
from evalkit.persona.prep.repairs import Repair
from evalkit.persona.prep.scrub.names import Names
from evalkit.persona.records.jobs import PreparedPull, PrepJob, Purpose
from evalkit.persona.records.layout import (
    PersonaFolder,
    context_of,
    decoys_of,
    intent_of,
    no_scrub_mark_of,
    trees_of,
    twins_of,
)
from evalkit.persona.records.lines import Truth
from evalkit.persona.records.real_names import RealNames
from evalkit.persona.records.targets import PullId, PullNumber
from evalkit.persona.settings import ContextKind
from evalkit.persona.sources.placing import was_misplaced
from evalkit.persona.sources.pulls import BotFinding, Listed, Pull
from evalkit.persona.sources.reviewer_filter import ReviewerFilter
from evalkit.persona.tasks import HUNKS, TASKS
from evalkit.store.digests import digest
from evalkit.store.records import Record, Version2, is_none, read_json, read_jsonl, write_json

# The version of a manifest, and so of its blind hunks, which have no key for one. Version 1 had no spans.
FORMAT = 2
_COMMIT_ID = re.compile("[0-9a-fA-F]{7,64}")

# The rules that files were scrubbed by. The first ones replaced everyday words in code too.
Scrubbing = Literal["everywhere", "by place"]
SCRUBBING: Scrubbing = "by place"


class CommentedCommit(Record):
    """A commit that the reviewer is shown, with the comments that were written on it."""

    commit: str
    written: dict[int, datetime | None]  # when each comment was written, by its id
    ids: tuple[int, ...]  # the ids of the hunks from this commit, or the id of its diff
    decoy_ids: tuple[int, ...] = ()
    # What turns its tree into that of each twin, by the twin's id.
    repairs: dict[int, tuple[Repair, ...]] = Field(
        default_factory=dict, exclude_if=lambda repairs: not repairs
    )


class Manifest(Record):
    """A record of how one PR was prepared. It is written last, so it shows that the files are whole."""

    version: Version2 = 1
    repo: str
    reviewer: str
    pr: PullNumber
    context: ContextKind
    comments: int = 0  # if 0, the PR was skipped, unless it is quiet
    replies: int = 0
    decoys: int = 0
    twins: int = Field(0, exclude_if=lambda twins: not twins)
    without_context: int = 0
    quiet: bool = Field(False, exclude_if=lambda quiet: not quiet)  # it has a diff to review, and no comment
    intent_withheld: bool = Field(False, exclude_if=lambda withheld: not withheld)
    own: bool = False  # the reviewer wrote the PR
    others: dict[str, int] = {}  # noqa: RUF012 (top-level comments of the other reviewers)
    names: Names = Names()
    scrubbing: Scrubbing = "everywhere"
    real_names: RealNames = Field(RealNames(), exclude_if=lambda table: not table.lines)
    stamp: str | None = Field(None, exclude_if=is_none)  # the digest of the dataset's line
    purpose: Purpose = Field(Purpose(), exclude_if=lambda purpose: purpose == Purpose())
    posted: tuple[BotFinding, ...] = Field((), exclude_if=lambda posted: not posted)  # what --posted-by wrote
    faults: tuple[str, ...] = Field((), exclude_if=lambda faults: not faults)  # misplaced comments
    # No history with one of these may be mounted. It is None in the manifest of an earlier release.
    commit_ids: tuple[str, ...] | None = Field(None, exclude_if=is_none)
    commits: tuple[CommentedCommit, ...] | None = Field(
        None, exclude_if=is_none
    )  # oldest first; kept for --tree

    def is_of(self, repo: str, reviewer: str) -> bool:
        """Return whether it was prepared for this repository and these reviewers."""
        return (self.repo.lower(), self.reviewer.lower()) == (repo.lower(), reviewer.lower())

    @property
    def lacks_spans(self) -> bool:
        """Whether its hunks are of the first format, which marks only a comment's last line."""
        return self.has_files and self.version < FORMAT

    @property
    def has_files(self) -> bool:
        """Whether blind files and a truth were written. A skipped PR has only its manifest."""
        return bool(self.comments or self.quiet)

    def files(self, folder: PersonaFolder, stem: str) -> list[Path]:
        """Return the prepared files that must exist for this manifest."""
        task = TASKS[self.purpose.task]
        blind, has_context = folder.blind(stem, task), task.has_context and self.context == "pr"
        wanted = {
            folder.truth(stem): self.has_files,
            blind: self.has_files,
            decoys_of(blind): self.decoys,
            twins_of(blind): self.twins,
            intent_of(blind): self.has_files and self.purpose.intent,
            no_scrub_mark_of(blind): self.has_files and self.purpose.no_scrub,
            context_of(blind): has_context and self.without_context < self.comments,
        }
        return [path for path, exists in wanted.items() if exists]

    def why_skipped(self) -> str:
        """Return a sentence that says why the PR has no comment to test on."""
        who = ReviewerFilter.parse(self.reviewer, on_github=False).named
        if not TASKS[self.purpose.task].has_context and self.without_context:
            return f"No comment of {who} on {self.repo}#{self.pr} has a diff to review."
        if self.faults and isinstance(self.pr, str):
            return f"Change {self.pr} of {self.repo} needs --task pr, as no bug has a place in it."
        if self.faults:
            return f"No comment of {who} on {self.repo}#{self.pr} has a place in the code."
        if self.own:
            return f"{who} wrote {self.repo}#{self.pr}, and only comments on others' work count."
        replies = "1 reply was" if self.replies == 1 else f"{self.replies} replies were"
        left_out = f" ({replies} left out)" if self.replies else ""
        return f"{who} left no top-level comments on {self.repo}#{self.pr}{left_out}."

    def summary(self, stem: str, without_tree: int | None, *, reused: bool) -> PreparedPull:
        """Return the counts that prep reports for this PR."""
        counts = self.model_dump(include={"repo", "pr", "comments", "replies", "decoys", "without_context"})
        return PreparedPull(stem=stem, without_tree=without_tree, reused=reused, **counts)


def commit_ids_of(pull: Pull) -> tuple[str, ...]:
    """Return the commits that a pull request names by git's ids. A dataset may use other names."""
    commits = (*(revision.commit for revision in pull.revisions), *(each.commit for each in pull.comments))
    return tuple(sorted({commit.lower() for commit in commits if commit and _COMMIT_ID.fullmatch(commit)}))


def upgraded(
    folder: PersonaFolder, stem: str, manifest: Manifest, pull: Pull, reviewers: ReviewerFilter
) -> Manifest | None:
    """Add the commits to an earlier release's manifest. Return None if its files must be prepared again."""
    if was_misplaced(pull, reviewers, needs_code=TASKS[manifest.purpose.task].has_context):
        return None
    manifest = manifest.replace(commit_ids=commit_ids_of(pull))
    write_json(folder.manifest(stem), manifest)
    return manifest


def other_reviewers(manifests: Iterable[Manifest]) -> str:
    """List the busiest reviewers who were not selected, each with their number of comments."""
    others = sum((Counter(manifest.others) for manifest in manifests), Counter[str]())
    return ", ".join(f"{login} ({count})" for login, count in others.most_common(8))


def delete_prepared(folder: PersonaFolder, stem: str) -> None:
    """Delete one PR's prepared files. The truth goes last, so that a crash never leaves hunks without it."""
    hunks = folder.hunks(stem)
    blind = (
        context_of(hunks),
        decoys_of(hunks),
        twins_of(hunks),
        intent_of(hunks),
        trees_of(hunks),
        *(folder.blind(stem, task) for task in TASKS.values()),
    )
    for path in (folder.manifest(stem), *blind, no_scrub_mark_of(hunks), folder.truth(stem)):
        path.unlink(missing_ok=True)


def choose_stems(folder: PersonaFolder, pulls: Sequence[PullId]) -> dict[PullId, str]:
    """Return the start of each PR's file names, such as `api-12`.

    Where two would clash, the owner goes before the name, and a digest after it if they still would.
    """
    found = {pull: _stem(pull.repo.rpartition("/")[2], pull) for pull in pulls}
    for longer in (lambda pull: pull.repo, lambda pull: f"{pull.repo}-{digest(pull.key)[:8]}"):
        taken = Counter(stem.lower() for stem in found.values())
        found |= {pull: _stem(longer(pull), pull) for pull, stem in found.items() if taken[stem.lower()] > 1}
    # A repository's name ignores case, so a file's own spelling of it is kept.
    files = sorted(folder.truths.glob("*.json*"))
    there = (file.name.removesuffix(".jsonl").removesuffix(".prep.json") for file in files)
    known = {stem.lower(): stem for stem in there}
    return {pull: known.get(stem.lower(), stem) for pull, stem in found.items()}


def _stem(name: str, pull: PullId) -> str:
    return re.sub(r"[^\w.]", "-", f"{name}-{pull.number}")


def reusable_manifest(
    folder: PersonaFolder, stem: str, pull: Listed, reviewers: ReviewerFilter, job: PrepJob
) -> Manifest | None:
    """Return the manifest of a PR whose files can serve this job as they are, or else None."""
    if not folder.manifest(stem).exists():
        return _adopt_old_files(folder, stem, pull, reviewers, job)
    manifest = read_json(folder.manifest(stem), Manifest)
    is_same = (
        manifest.is_of(pull.id.repo, str(reviewers))
        and manifest.stamp == pull.stamp
        and manifest.purpose == job.purpose
        and (manifest.context == job.settings.context or not manifest.comments)
    )
    lacks_commits = job.settings.tree and manifest.has_files and manifest.commits is None
    # A skipped PR may be a quiet one. Its manifest cannot tell: `others` counts bots as well as people.
    lacks_quiet_diff = job.keep_quiet and not (manifest.has_files or manifest.without_context)
    lacks_files = not all(path.exists() for path in manifest.files(folder, stem))
    if not is_same or lacks_commits or lacks_quiet_diff or lacks_files:
        return None
    if manifest.scrubbing != SCRUBBING and manifest.has_files:
        blind = folder.blind(stem, job.settings.chosen_task)
        if changed_code(blind, manifest.names, with_trees=job.settings.tree):
            log.warning(
                f"{stem}: an earlier release replaced everyday words in its code, so it is prepared again. "
                "The reviewer is called again where the text changes."
            )
            return None
    return manifest


def _adopt_old_files(
    folder: PersonaFolder, stem: str, pull: Listed, reviewers: ReviewerFilter, job: PrepJob
) -> Manifest | None:
    """Return a manifest for the shell scripts' hunks and truth, which have none, if those are there."""
    context = job.settings.context
    hunks, truth = folder.hunks(stem), folder.truth(stem)
    truths = read_jsonl(truth, Truth) if truth.exists() else []
    if any(line.repo for line in truths) or not (hunks.exists() or truths):
        return None  # never prepared, or interrupted
    if not (hunks.exists() and truth.exists()):
        there, absent = (hunks, truth) if hunks.exists() else (truth, hunks)
        raise EvalkitError(f"{there} has no {absent} to go with it. Put that back, or pass --refresh.")
    if pull.stamp:
        raise EvalkitError(
            f"{truth} is not from this dataset, and evalkit did not write it. "
            "Give another --outdir, or pass --refresh to replace it."
        )
    if job.settings.chosen_task is not HUNKS:
        raise EvalkitError(
            f"{hunks} is from the old scripts, which kept no diff, and --task pr needs one. "
            "Give another --outdir, or pass --refresh to replace it."
        )
    owner, name = pull.id.repo.split("/")
    log.warning(
        f"{stem}: using the old scripts' files as they are. Whose comments they hold is unchecked, names are "
        "not scrubbed, and there is no context or decoy. --refresh replaces them."
    )
    return Manifest(
        repo=pull.id.repo,
        reviewer=str(reviewers),
        pr=pull.id.number,
        context=context,
        comments=len(truths),
        without_context=len(truths) if context == "pr" else 0,
        names=Names(owners=(owner,), repos=(name,), prs=(int(pull.id.number),), people=reviewers.logins),
    )
