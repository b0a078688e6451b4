"""Prepared files that are already there: ours, the old scripts', and the bundled example's."""

from typing import Literal

from evalkit import bundled
from evalkit.errors import EvalkitError, UsageError
from evalkit.logs import log
from evalkit.persona.jobs import PrepJob
from evalkit.persona.layout import RunFolder
from evalkit.persona.prep.manifest import Manifest, forget
from evalkit.persona.prep.names import Names
from evalkit.persona.records import Truth
from evalkit.persona.targets import Repository
from evalkit.store.files import read_text, write_text
from evalkit.store.records import read_json, read_jsonl, write_json


def stems(folder: RunFolder, repository: Repository, prs: tuple[int, ...]) -> dict[int, str]:
    """A repository's name ignores case, so a file's own spelling of it is kept."""
    files = sorted(folder.truth("").parent.glob("*.json*"))
    found = (file.name.removesuffix(".jsonl").removesuffix(".prep.json") for file in files)
    known = {stem.lower(): stem for stem in found}
    return {pr: known.get(f"{repository.name}-{pr}".lower(), f"{repository.name}-{pr}") for pr in prs}


def reusable(
    folder: RunFolder,
    stem: str,
    repository: Repository,
    reviewer: str,
    pr: int,
    context: Literal["pr", "hunk"],
) -> Manifest | None:
    """None where the PR has to be fetched."""
    if folder.manifest(stem).exists():
        manifest = read_json(folder.manifest(stem), Manifest)
        same = manifest.is_of(str(repository), reviewer) and (
            manifest.context == context or not manifest.comments
        )
        return manifest if same and all(path.exists() for path in manifest.files(folder, stem)) else None

    hunks, truth = folder.hunks(stem), folder.truth(stem)
    truths = read_jsonl(truth, Truth) if truth.exists() else []
    if any(line.repo for line in truths) or not (hunks.exists() or truth.exists()):
        return None  # never prepared, or interrupted
    if not (hunks.exists() and truth.exists()):
        there, absent = (hunks, truth) if hunks.exists() else (truth, hunks)
        raise EvalkitError(f"{there} has no {absent} to go with it. Put that back, or pass --refresh.")
    log.warning(
        f"{stem}: using the old scripts' files as they are. Whose comments they hold is unchecked, names are "
        "not scrubbed, and there is no context or decoy. --refresh replaces them."
    )
    return Manifest(
        repo=str(repository),
        reviewer=reviewer,
        pr=pr,
        context=context,
        comments=len(truths),
        without_context=len(truths) if context == "pr" else 0,
        names=Names(owners=(repository.owner,), repos=(repository.name,), prs=(pr,), people=(reviewer,)),
    )


def copy_example(job: PrepJob, folder: RunFolder) -> dict[str, Manifest]:
    """The manifests, by stem."""
    paths = (bundled.ROOT / "truth" / "example").glob("*.prep.json")
    found = {path.name.removesuffix(".prep.json"): read_json(path, Manifest) for path in paths}
    by_pr = {found[stem].pr: stem for stem in sorted(found, key=lambda stem: found[stem].pr)}
    if not by_pr:
        raise EvalkitError(f"the example is missing from {bundled.ROOT}. Install evalkit again.")
    if unknown := [pr for pr in job.prs if pr not in by_pr]:
        raise UsageError(f"the example has no PR {unknown[0]}. Choose from {', '.join(map(str, by_pr))}.")
    manifests = {}
    for pr in job.prs or list(by_pr)[-(job.last or len(by_pr)) :]:
        stem = by_pr[pr]
        manifest = found[stem]
        if job.context == "hunk":
            manifest = manifest.model_copy(update={"context": "hunk", "without_context": 0})
        forget(folder, stem)
        for path in manifest.files(folder, stem):
            write_text(path, read_text(bundled.ROOT / path.parent.name / "example" / path.name))
        write_json(folder.manifest(stem), manifest)
        manifests[stem] = manifest
    return manifests
