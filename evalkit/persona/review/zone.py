"""Have the model review the blind files, then freeze the reviews."""

from pathlib import Path

from evalkit.models.roles import open_subject
from evalkit.models.runner import Runner
from evalkit.persona.formats.freezing import freeze
from evalkit.persona.formats.jobs import Reviewed, ReviewJob
from evalkit.persona.formats.layout import (
    blind_files,
    review_cache_of,
    review_outputs,
    tree_store_of,
    trees_of,
)
from evalkit.persona.formats.persona_file import read_persona
from evalkit.persona.review.framing import Framing
from evalkit.persona.review.hunks.task import HunkTask
from evalkit.persona.review.whole.task import WholeTask
from evalkit.runs.usage import Spent
from evalkit.store.cache import open_cache
from evalkit.store.digests import text_digest
from evalkit.store.paths import refuse_overwrite


def open_task(job: ReviewJob) -> HunkTask | WholeTask:
    return WholeTask(job, job.budget) if job.budget else HunkTask(job)


def run(job: ReviewJob) -> Reviewed:
    inputs = [path for files in job.pulls for path in blind_files(files.hunks).values()]
    inputs += [at(files.hunks) for files in job.pulls for at in (trees_of, tree_store_of)]
    written = [path for files in job.pulls for path in review_outputs(files.reviews)]
    nearby = _truth_nearby(job)
    truths = [path for folder in nearby if folder.name == "truth" for path in folder.glob("*.jsonl")]
    cache_path = review_cache_of(job.pulls[0].reviews)
    refuse_overwrite(written, [*inputs, *truths, cache_path, job.persona, job.prompt])
    task = open_task(job)
    persona = read_persona(job.persona) if job.persona else None
    # A run protects whole folders, which saves naming thousands of files in them.
    folders = set(job.settings.sandbox.protected)
    settings = job.settings.guarding(
        path for path in (*inputs, *written, cache_path, *nearby) if path.parent not in folders
    ).model_copy(update={"trees": tree_store_of(job.pulls[0].hunks) if job.tree else None})

    with (
        open_cache(cache_path) as cache,
        open_subject(job.model, settings) as model,
    ):
        runner = Runner.of(model, cache, settings)
        pulls = task.reviewed(Framing(job, persona.text if persona else None, model.context_tokens), runner)
        identity = model.identity

    prompt_sha256 = text_digest(task.template.template)
    for pull in pulls:
        freeze(pull, identity, persona, prompt_sha256, job.budget)
    errors = [error for pull in pulls for error in pull.errors]
    spent = Spent.of(identity, runner.meter)
    return Reviewed(
        hunks=sum(len(pull.reviews["reviews"]) for pull in pulls),
        calls=sum(len(reviews) for pull in pulls for reviews in pull.reviews.values()),
        failed=len(errors),
        first_error=errors[0] if errors else None,
        isolation=identity.isolation,
        sandbox=identity.sandbox,
        model=identity,
        prompt_sha256=prompt_sha256,
        persona_sha256=text_digest(persona.text) if persona else None,
        calls_made=spent.calls.made,
        calls_reused=spent.calls.reused,
        cost=spent.cost,
        paid=runner.purse.paid,
    )


def _truth_nearby(job: ReviewJob) -> set[Path]:
    """This zone is not told where the truth is, so it guards the places where the layout puts it."""
    roots = {path.absolute().parent.parent for files in job.pulls for path in (files.hunks, files.reviews)}
    return {root / name for root in roots for name in ("truth", "scores")}
