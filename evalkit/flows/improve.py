"""`persona improve`, from its settings to the new persona and the two runs that test it."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from evalkit.errors import EvalkitError, UsageError
from evalkit.flows.persona import finish_shared_run
from evalkit.models.model import ModelSettings
from evalkit.models.roles import open_judge, require_callable
from evalkit.models.spec import ModelSpec
from evalkit.notices import Notice
from evalkit.persona.improve.results import Improved
from evalkit.persona.pipeline.plan import RunPlan
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.sources.table import source_secrets
from evalkit.store.files import refuse_overwrite


def run(
    settings: PersonaSettings,
    writer: ModelSpec,
    out: Path,
    *,
    outdir: Path | None,
    budget: int,
    max_chars: int | None,
    force: bool,
    notices: Sequence[Notice] = (),
) -> Improved:
    if not find_spec("gepa"):
        raise EvalkitError(
            "the search needs gepa, which runs on Python 3.11 to 3.14. Install evalkit on one of those."
        )
    from evalkit.persona.improve.improving import ImproveJob, improve

    if not settings.named_sources:
        raise UsageError(
            "the splits must stay as they are, so pass --dataset FILE. See: evalkit dataset build"
        )
    if not settings.persona:
        raise UsageError(
            "there is no persona to start from. Pass --persona; evalkit persona extract writes one."
        )
    refuse_overwrite([out], [settings.persona, settings.dataset, settings.review_prompt])
    require_callable([(writer, open_judge)], ModelSettings.of(settings, source_secrets()))
    grade = False if settings.chosen_task.has_findings else None  # a search goes by matches alone
    plan = RunPlan.of(
        replace(settings, outdir=outdir or out.with_name(f"{out.stem}-search"), grade=grade), notices
    )
    job = ImproveJob(plan, settings.persona, out, writer, budget, max_chars, force)
    job.require_replaceable()
    with job.folder.running(fresh=settings.fresh) as fresh:
        improved = improve(job, fresh, finish_shared_run)
        if not improved.failed_calls:
            job.folder.mark_complete()
    return improved
