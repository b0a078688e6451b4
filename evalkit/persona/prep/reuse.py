"""Prepared files that are already there: ours, the old scripts', and the bundled example's."""

import re
from collections import Counter
from collections.abc import Sequence

from evalkit import bundled
from evalkit.errors import EvalkitError, UsageError
from evalkit.logs import log
from evalkit.persona.formats.jobs import PrepJob
from evalkit.persona.formats.layout import PersonaFolder
from evalkit.persona.formats.lines import Truth
from evalkit.persona.formats.targets import PullId
from evalkit.persona.prep.manifest import Manifest, forget
from evalkit.persona.prep.scrub.names import Names
from evalkit.persona.sources.pulls import Listed
from evalkit.persona.sources.whose import Whose
from evalkit.store.digests import digest
from evalkit.store.files import read_text, write_text
from evalkit.store.records import read_json, read_jsonl, write_json


def stems(folder: PersonaFolder, pulls: Sequence[PullId]) -> dict[PullId, str]:
    """`name-12`, with the owner before it where two would clash, and a digest where they still would."""
    found = {pull: _stem(pull.repo.rpartition("/")[2], pull) for pull in pulls}
    for longer in (lambda pull: pull.repo, lambda pull: f"{pull.repo}-{digest(pull.key)[:8]}"):
        taken = Counter(stem.lower() for stem in found.values())
        found |= {pull: _stem(longer(pull), pull) for pull, stem in found.items() if taken[stem.lower()] > 1}
    # A repository's name ignores case, so a file's own spelling of it is kept.
    files = sorted(folder.truth("").parent.glob("*.json*"))
    there = (file.name.removesuffix(".jsonl").removesuffix(".prep.json") for file in files)
    known = {stem.lower(): stem for stem in there}
    return {pull: known.get(stem.lower(), stem) for pull, stem in found.items()}


def _stem(name: str, pull: PullId) -> str:
    return re.sub(r"[^\w.]", "-", f"{name}-{pull.number}")


def reusable(folder: PersonaFolder, stem: str, pull: Listed, whose: Whose, job: PrepJob) -> Manifest | None:
    """None where the PR has to be read from its source."""
    context = job.context
    if folder.manifest(stem).exists():
        manifest = read_json(folder.manifest(stem), Manifest)
        same = manifest.is_of(pull.id.repo, str(whose)) and manifest.stamp == pull.stamp
        same = (
            same
            and manifest.purpose == job.purpose
            and (manifest.context == context or not manifest.comments)
            and not (job.tree and manifest.comments and manifest.commits is None)
        )
        return manifest if same and all(path.exists() for path in manifest.files(folder, stem)) else None

    hunks, truth = folder.hunks(stem), folder.truth(stem)
    truths = read_jsonl(truth, Truth) if truth.exists() else []
    if any(line.repo for line in truths) or not (hunks.exists() or truth.exists()):
        return None  # never prepared, or interrupted
    if not (hunks.exists() and truth.exists()):
        there, absent = (hunks, truth) if hunks.exists() else (truth, hunks)
        raise EvalkitError(f"{there} has no {absent} to go with it. Put that back, or pass --refresh.")
    if pull.stamp:
        raise EvalkitError(
            f"{truth} is not from this dataset, and evalkit did not write it. "
            "Give another --outdir, or pass --refresh to replace it."
        )
    if job.purpose.task == "pr":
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
        reviewer=str(whose),
        pr=pull.id.number,
        context=context,
        comments=len(truths),
        without_context=len(truths) if context == "pr" else 0,
        names=Names(owners=(owner,), repos=(name,), prs=(pull.id.number,), people=whose.logins),
    )


def copy_example(job: PrepJob, folder: PersonaFolder) -> dict[str, Manifest]:
    """The manifests, by stem."""
    paths = (bundled.ROOT / "truth" / "example").glob("*.prep.json")
    found = {path.name.removesuffix(".prep.json"): read_json(path, Manifest) for path in paths}
    by_pr = {found[stem].pr: stem for stem in sorted(found, key=lambda stem: found[stem].pr)}
    if not by_pr:
        raise EvalkitError(f"the example is missing from {bundled.ROOT}. Install evalkit again.")
    numbers = [pull if isinstance(pull, int) else pull.number for pull in job.prs]
    if unknown := [pr for pr in numbers if pr not in by_pr]:
        raise UsageError(f"the example has no PR {unknown[0]}. Choose from {', '.join(map(str, by_pr))}.")
    manifests = {}
    for pr in numbers or list(by_pr)[-(job.last or len(by_pr)) :]:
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
