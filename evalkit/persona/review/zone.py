"""Have the model review the blind files, then freeze the reviews."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.models.call_limits import CostLimit
from evalkit.models.model import Model
from evalkit.models.roles import open_subject
from evalkit.models.runner import Runner
from evalkit.models.usage import Spending
from evalkit.persona.records.frozen_reviews import freeze
from evalkit.persona.records.jobs import Attempted, Reviewed, ReviewJob, ReviewJobs
from evalkit.persona.records.layout import (
    blind_files,
    review_cache_of,
    review_outputs,
    tree_store_of,
    trees_of,
)
from evalkit.persona.records.persona_file import read_persona
from evalkit.persona.review.framing import Framing
from evalkit.persona.review.hunks.task import HunkTask
from evalkit.persona.review.whole.task import WholeTask
from evalkit.store.cache import Cache, open_cache
from evalkit.store.digests import text_digest
from evalkit.store.files import refuse_overwrite


def open_task(job: ReviewJob) -> HunkTask | WholeTask:
    return WholeTask(job, job.budget) if job.budget else HunkTask(job)


def run(job: ReviewJob) -> Reviewed:
    private, task = _private(job), open_task(job)
    with _opened(job, private) as (model, cache):
        return _review(job, task, Runner.of(model, cache, job.settings))


def run_each(job: ReviewJobs) -> Iterator[Attempted]:
    """What stops the model ends its jobs, but is no error. A guarantee that fails is one."""
    first, purse = job.jobs[0], CostLimit(job.jobs[0].settings)
    try:
        with _opened(first, {path for one in job.jobs for path in _private(one)}) as (model, cache):
            for one in job.jobs:
                reviewed = _review(one, open_task(one), Runner.of(model, cache, one.settings, purse))
                yield Attempted(reviewed=reviewed, paid=purse.paid)
    except IntegrityError:
        raise
    except EvalkitError as cause:
        yield Attempted(stopped=str(cause), paid=purse.paid)


def _cache_of(job: ReviewJob) -> Path:
    return job.cache or review_cache_of(job.pulls[0].reviews)


def _private(job: ReviewJob) -> list[Path]:
    """What its sandbox must not see. No output may take an input's place."""
    inputs = [path for files in job.pulls for path in blind_files(files.hunks).values()]
    inputs += [at(files.hunks) for files in job.pulls for at in (trees_of, tree_store_of)]
    written = [path for files in job.pulls for path in review_outputs(files.reviews)]
    nearby = _truth_nearby(job)
    truths = [path for folder in nearby if folder.name == "truth" for path in folder.glob("*.jsonl")]
    refuse_overwrite(written, [*inputs, *truths, _cache_of(job), job.persona, job.prompt])
    # A run protects whole folders, which saves naming thousands of files in them.
    folders = set(job.settings.sandbox.protected)
    return [path for path in (*inputs, *written, _cache_of(job), *nearby) if folders.isdisjoint(path.parents)]


@contextmanager
def _opened(job: ReviewJob, private: Iterable[Path]) -> Iterator[tuple[Model, Cache]]:
    trees = tree_store_of(job.pulls[0].hunks) if job.tree else None
    settings = job.settings.guarding(private).replace(trees=trees)
    with open_cache(_cache_of(job)) as cache, open_subject(job.model, settings) as model:
        yield model, cache


def _review(job: ReviewJob, task: HunkTask | WholeTask, runner: Runner) -> Reviewed:
    persona = read_persona(job.persona) if job.persona else None
    pulls = task.reviewed(
        Framing(job, persona.text if persona else None, runner.model.context_tokens), runner
    )
    identity = runner.model.identity
    prompt = task.template.template
    prompt_sha256 = text_digest(prompt)
    for pull in pulls:
        freeze(pull, identity, persona, prompt_sha256, job.budget, prompt if job.prompt else None)
    errors = [error for pull in pulls for error in pull.errors]
    spent = Spending.of(identity, runner.meter)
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
        seconds=median(runner.meter.seconds) if runner.meter.seconds else None,
    )


def _truth_nearby(job: ReviewJob) -> set[Path]:
    """This zone is not told where the truth is, so it guards the places where the layout puts it."""
    roots = {path.absolute().parent.parent for files in job.pulls for path in (files.hunks, files.reviews)}
    return {root / name for root in roots for name in ("truth", "scores")}
