"""`review-diff`, as the command and the API both run it.

The clone's changes become a dataset of one pull request, which prep and the review zone take like any other.
There is no truth to keep from the reviewer, so both zones run in this process, as under `evalkit prep` and
`evalkit review`.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.models.command.public_name import public_name
from evalkit.models.roles import open_subject, require_callable
from evalkit.notices import Notice, Stage, announce
from evalkit.persona.branch.change import LocalChange, open_change
from evalkit.persona.branch.measurement import Measurement
from evalkit.persona.branch.placing import Placer
from evalkit.persona.branch.results import DiffReview
from evalkit.persona.branch.reviewer import Reviewer, rebuilt
from evalkit.persona.branch.settings import DiffSettings
from evalkit.persona.pipeline import environment, job_builder
from evalkit.persona.pipeline.flag_warnings import flag_warnings
from evalkit.persona.prep import zone as prep_zone
from evalkit.persona.prep.reuse import Manifest
from evalkit.persona.records.blind import read_diffs
from evalkit.persona.records.findings import RevisionReview
from evalkit.persona.records.jobs import Prepared, Reviewed, ReviewFiles, ReviewJob
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.origin import origin_of
from evalkit.persona.records.real_names import RealNames
from evalkit.persona.review import zone as review_zone
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.tasks import WHOLE_PULLS
from evalkit.store import home
from evalkit.store.answer_files import CACHE_SUFFIX
from evalkit.store.digests import digest
from evalkit.store.records import read_json, read_jsonl, write_jsonl


def run(job: DiffSettings) -> DiffReview:
    """Review a clone's changes. Meanwhile this process has the reviewer's working folder and variables."""
    like = Measurement.named(job.like) if job.like is not None else None
    with open_change(job.folder, job.base, staged=job.staged) as change:
        given = job.for_reviewer()
        reviewer = rebuilt(like, given, change.scratch) if like else Reviewer(given, Path.cwd())
        with _variables(home.with_cache(os.environ)), chdir(reviewer.folder):
            return _review(change, reviewer, like)


def _review(change: LocalChange, reviewer: Reviewer, like: Measurement | None) -> DiffReview:
    folder = PersonaFolder(change.scratch / "run")
    settings = PersonaSettings(**reviewer.values, task=WHOLE_PULLS.name, controls="none", outdir=folder.root)
    job = job_builder.review_job(settings)
    require_callable([(job.model, open_subject)], job.model_settings)
    result = DiffReview(
        base=change.base,
        files=change.paths,
        not_shown=change.not_shown,
        measured=like and like.figures,
        # What had no effect in the measured run was warned of then.
        notices=() if like else announce(flag_warnings(settings, job.model)),
    )
    if not change.paths:
        return result

    prepared = _prepare(change, settings)
    stem = prepared.pulls[0].stem
    blind = folder.diffs(stem)
    files = ReviewFiles(blind=blind, reviews=folder.reviews(stem), origin=origin_of(blind))
    [shown] = read_diffs(blind)
    if len(shown.files) < len(change.paths):
        raise EvalkitError("the change is too large to show whole. Name a nearer --base.")
    persona = reviewer.seen_persona or prepared.persona
    job = job.replace(pulls=(files,), settings=job.settings.replace(persona=persona))
    reviewed = _call(job, change, folder, like)

    [review] = read_jsonl(files.reviews, RevisionReview, own=True)
    manifest = read_json(folder.manifest(stem), Manifest, own=True)
    placer = Placer(change, shown.files, manifest, like.real_names if like else RealNames())
    return result.replace(
        findings=tuple(map(placer.placed, review.findings)),
        error=review.error and placer.names.restored(review.error),
        left_out=review.left_out,
        reviewer=public_name(reviewed.model.full_name),
        isolation=reviewed.isolation,
        **dict(reviewed.spent),
    ).adding(
        *prepared.notices,
        *reviewed.notices,
        *announce(_gaps(review)),
        *(like.differences(reviewed.model) if like else ()),
    )


def _prepare(change: LocalChange, settings: PersonaSettings) -> Prepared:
    """Have prep scrub the change, with the persona and, if the reviewer reads one, the tree."""
    dataset = change.scratch / "change.jsonl"
    write_jsonl(dataset, [change.pull])
    job = job_builder.prep_job(settings.replace(dataset=dataset, clone=(change.ours,)))
    return prep_zone.run(job.replace(keep_quiet=True))


def _call(job: ReviewJob, change: LocalChange, folder: PersonaFolder, like: Measurement | None) -> Reviewed:
    """Have the review zone call the reviewer. No sandbox may see the clone's history, or mount its root."""
    folder.mark.begin(job.model_settings.fresh)
    private = change.scratch, change.clone.history, change.clone.root / ".git"
    held = job.model_settings.guarding(private).in_run(job.model, folder.mark)
    job = job.replace(model_settings=held, cache=_cache_of(change), is_test=False)
    # With a hook's variables, a host command's own git would work on the user's index.
    own = {name: value for name, value in environment.for_review(job.model).items() if name[:4] != "GIT_"}
    with _variables(own):
        return review_zone.run(job, like.require_same) if like else review_zone.run(job)


def _cache_of(change: LocalChange) -> Path | None:
    """Return the cache of this clone's finished calls, or None if there is no place for one."""
    with suppress(OSError):
        home.diff_reviews().mkdir(parents=True, exist_ok=True)
    is_usable = os.access(home.diff_reviews(), os.W_OK)
    return home.diff_reviews() / f"{digest(str(change.clone.root))[:16]}{CACHE_SUFFIX}" if is_usable else None


def _gaps(review: RevisionReview) -> Iterator[Notice]:
    """Warn where the reviewer did not read or say everything."""
    if review.cut_off:
        yield Stage.REVIEW.warning(
            "cut_off", "The token limit cut the review off, so findings may be missing."
        )
    if review.lines_cut:
        text = f"Lines that were too long for the reviewer, and were cut: {review.lines_cut:,}."
        yield Stage.REVIEW.warning("lines_cut", text)


@contextmanager
def _variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Give this process these environment variables, and no others, within the block."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
