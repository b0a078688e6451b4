"""The prep zone: read or reuse each PR, check it for leaks, then scrub the persona."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.logs import log, warn
from evalkit.persona.prep import persona_copy, reuse
from evalkit.persona.prep.reuse import FORMAT, Latest, Manifest, other_reviewers
from evalkit.persona.prep.scrub.names import Names
from evalkit.persona.records.blind import read_blind, read_diffs
from evalkit.persona.records.jobs import (
    HandOverJob,
    PostingJob,
    Prepared,
    PreparedPull,
    PrepJob,
    Ready,
    Reviewed,
)
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.leaks import check_blind, check_diffs, check_instructions, check_persona
from evalkit.persona.records.lines import Truth
from evalkit.persona.records.persona_file import Persona, read_persona
from evalkit.persona.records.targets import PullId, repos_named
from evalkit.persona.sources.dataset import Dataset
from evalkit.persona.sources.github.source import GitHubSource
from evalkit.persona.sources.placing import in_brief
from evalkit.persona.sources.pulls import Listed, Source
from evalkit.persona.sources.reviewer_filter import ReviewerFilter
from evalkit.progress import progress
from evalkit.store.digests import digest
from evalkit.store.files import read_text, refuse_overwrite
from evalkit.store.records import read_json, read_jsonl, write_json

if TYPE_CHECKING:
    from evalkit.persona.prep.trees.build import TreeBuilder


def run(job: PrepJob) -> Prepared:
    """The caller holds the lock on `job.outdir`."""
    folder = PersonaFolder(job.outdir)
    persona = read_persona(job.persona) if job.persona else None
    if job.persona:
        persona_copy.require_replaceable(folder.persona, job.persona)
    prompt = read_text(job.review_prompt, limit=limits.SMALL_FILE_BYTES) if job.review_prompt else None

    pulls: list[PreparedPull] = []
    manifests: list[Manifest] = []
    with ExitStack() as stack:
        planter = stack.enter_context(_open_planter(job, folder)) if job.tree else None
        dataset = stack.enter_context(closing(Dataset(job.dataset, job))) if job.dataset else None
        for stem, manifest, reused in stack.enter_context(closing(_gathered(job, folder, dataset))):
            manifests.append(manifest)
            if manifest.comments:
                truths = read_jsonl(folder.truth(stem), Truth)
                truths = planter.plant(stem, manifest, truths) if planter else truths
                if job.purpose.task == "pr":
                    check_diffs(stem, read_diffs(folder.diffs(stem)), truths)
                else:
                    check_blind(stem, read_blind(folder.hunks(stem)), truths)
                check_instructions(stem, "system prompt", job.system, truths)
                check_instructions(stem, "review prompt", prompt, truths)
                if persona:
                    check_persona(stem, manifest.pr, persona, truths)
                bare = sum(not truth.tree for truth in truths) if planter else None
                pulls.append(manifest.summary(stem, bare, reused=reused))

    used, skipped = [one for one in manifests if one.comments], [one for one in manifests if not one.comments]
    warnings = in_brief([fault for manifest in manifests for fault in manifest.faults])
    warnings += dataset.warnings() if dataset else ()
    if job.purpose.task == "pr" and (lost := sum(manifest.without_context for manifest in manifests)):
        warnings.append(
            f"Comments left out, as there is no diff of their file at their commit to review: {lost:,}."
        )
    if not pulls:
        raise _no_comments(job, skipped, warnings)
    warn((*warnings, *(f"{manifest.why_skipped()} It is skipped." for manifest in skipped)))
    if persona:
        _hand_over(persona, Names.union([one.names for one in used]), folder, pulls, folder.persona)
        if persona.source_prs is None:
            log.warning(
                "overlap unchecked: the persona has no source_prs, so it may be built from these PRs."
            )
    several = len({manifest.repo.lower() for manifest in manifests}) > 1
    return Prepared(
        repo=repos_named(pull.repo for pull in pulls),
        reviewer=used[-1].reviewer,
        pulls=tuple(pulls),
        skipped={f"{one.repo}#{one.pr}" if several else one.pr: one.why_skipped() for one in skipped},
        persona=folder.persona if persona else None,
        dataset_sha256=dataset.sha256 if dataset else None,
        histories=tuple(clone.history for clone in planter.origins.clones) if planter else (),
        warnings=tuple(warnings),
        notes=tuple(planter.notes()) if planter else (),
        first_format=sum(manifest.version < FORMAT for manifest in used),
    )


def _open_planter(job: PrepJob, folder: PersonaFolder) -> "AbstractContextManager[TreeBuilder]":
    from evalkit.persona.prep.trees.build import open_tree_builder  # most runs can do without its imports

    return open_tree_builder(job, folder)


def hand_over(job: HandOverJob) -> Ready:
    folder, persona = PersonaFolder(job.outdir), read_persona(job.persona) if job.persona else None
    for pull in job.pulls:
        truths = read_jsonl(folder.truth(pull.stem), Truth)
        check_instructions(pull.stem, "system prompt", job.system, truths)
        if persona:
            check_persona(pull.stem, pull.pr, persona, truths)
    if persona and job.copy_to:
        names = Names.union([read_json(folder.manifest(pull.stem), Manifest).names for pull in job.pulls])
        _hand_over(persona, names, folder, job.pulls, job.copy_to)
    return Ready()


def post(job: PostingJob) -> Reviewed:
    """In place of the review zone, for findings that exist already."""
    from evalkit.persona.prep.posting import freeze_posted

    return freeze_posted(job)


def _gathered(
    job: PrepJob, folder: PersonaFolder, dataset: Dataset | None
) -> Generator[tuple[str, Manifest, bool]]:
    """Each PR's stem and manifest, and whether its files were there already."""
    if dataset:
        yield from _prepared(job, folder, dataset, dataset.listed(), dataset.whose)
    elif job.example:
        yield from ((stem, manifest, True) for stem, manifest in reuse.copy_example(job, folder).items())
    else:
        with closing(GitHubSource(job)) as github:
            yield from _prepared(job, folder, github, _remembered(job, folder, github), github.whose)


def _prepared(
    job: PrepJob, folder: PersonaFolder, source: Source, listed: Sequence[Listed], whose: ReviewerFilter
) -> Iterator[tuple[str, Manifest, bool]]:
    stems = reuse.stems(folder, [pull.id for pull in listed])
    written = (path for stem in stems.values() for path in (folder.truth(stem), folder.scores(stem)))
    refuse_overwrite(written if job.dataset else (), [job.dataset])
    with progress("Preparing", len(listed)) as advance:
        for pull in listed:
            stem = stems[pull.id]
            kept = None if job.refresh else reuse.reusable(folder, stem, pull, whose, job)
            yield stem, kept or _read(job, folder, stem, source, pull, whose), kept is not None
            advance()


def _read(
    job: PrepJob, folder: PersonaFolder, stem: str, source: Source, pull: Listed, whose: ReviewerFilter
) -> Manifest:
    from evalkit.persona.prep.blinding import blind_pull
    from evalkit.persona.prep.whole_pull import blind_whole_pull

    given, whole = source.read(pull.id), job.purpose.task == "pr"
    blinded = blind_whole_pull(given, whose, job.purpose) if whole else blind_pull(given, whose, job.context)
    kept = {"stamp": pull.stamp} | ({} if job.tree else {"commits": None})
    blinded = replace(blinded, manifest=blinded.manifest.replace(**kept))
    # A misspelt login must not cost the files that were prepared for another.
    path = folder.manifest(stem)
    if (
        blinded.truths
        or not folder.truth(stem).exists()
        or (path.exists() and read_json(path, Manifest).is_of(pull.id.repo, str(whose)))
    ):
        blinded.write(folder, stem)
    return blinded.manifest


def _remembered(job: PrepJob, folder: PersonaFolder, github: GitHubSource) -> Sequence[Listed]:
    """GitHub moves on, so `--last` stays with the PRs that it first chose."""
    if not job.last:
        return github.listed()
    repository, whose = github.repository, str(github.whose).lower()
    name = f"{repository.owner}+{repository.name}+{whose if len(whose) < 80 else digest(whose)[:16]}"
    path = folder.truth("").with_name(f"{name}.last-{job.last}.json".lower())
    if path.exists() and not job.refresh:
        log.info(f"Using the pull requests that --last {job.last} chose before. --refresh chooses again.")
        return [Listed(PullId(str(repository), number)) for number in read_json(path, Latest).prs]
    listed = github.listed()
    write_json(path, Latest(prs=tuple(pull.id.number for pull in listed)))
    return listed


def _hand_over(
    persona: Persona, names: Names, folder: PersonaFolder, pulls: Sequence[PreparedPull], target: Path
) -> None:
    copy = persona_copy.scrubbed(persona, names, [PullId(pull.repo, pull.pr) for pull in pulls])
    # The judge will check the scrubbed text, so it has to pass as well.
    for pull in pulls:
        check_persona(pull.stem, pull.pr, copy, read_jsonl(folder.truth(pull.stem), Truth))
    persona_copy.write_copy(target, copy)


def _no_comments(job: PrepJob, skipped: Sequence[Manifest], warnings: Sequence[str]) -> EvalkitError:
    who = other_reviewers(skipped)
    hint = f"Reviewers who did: {who}. " if who else ""
    reasons = "\n".join([*(manifest.why_skipped() for manifest in skipped[:20]), *warnings])
    listing = f"dataset show {job.dataset}" if job.dataset else f"persona reviewers --repo {skipped[0].repo}"
    return EvalkitError(f"{reasons}\n{hint}See: evalkit {listing}")
