"""`persona improve`, from its spec to the new persona and the two runs that test it."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from evalkit.errors import EvalkitError, UsageError
from evalkit.flows.persona import finish_member
from evalkit.models.model import ModelSettings
from evalkit.models.roles import open_judge, require_prices
from evalkit.models.spec import ModelSpec
from evalkit.persona.improve.results import Improved
from evalkit.persona.pipeline.plan import Evaluation
from evalkit.persona.settings import PersonaSettings
from evalkit.store.files import refuse_overwrite


def run(
    spec: PersonaSettings,
    writer: ModelSpec,
    out: Path,
    *,
    outdir: Path | None,
    budget: int,
    max_chars: int | None,
    force: bool,
    warnings: Sequence[str] = (),
) -> Improved:
    if not find_spec("gepa"):
        raise EvalkitError(
            "the search needs gepa, which runs on Python 3.11 to 3.14. Install evalkit on one of those."
        )
    from evalkit.persona.improve.improving import ImproveJob, improve

    if not spec.dataset:
        raise UsageError(
            "the splits must stay as they are, so pass --dataset FILE. See: evalkit dataset build"
        )
    if not spec.persona:
        raise UsageError(
            "there is no persona to start from. Pass --persona; evalkit persona extract writes one."
        )
    refuse_overwrite([out], [spec.persona, spec.dataset, spec.review_prompt])
    require_prices([(writer, open_judge)], ModelSettings.of(spec))
    evaluation = Evaluation.of(replace(spec, outdir=outdir or out.with_name(f"{out.stem}-search")), warnings)
    job = ImproveJob(evaluation, spec.dataset, spec.persona, out, writer, budget, max_chars, force)
    job.require_replaceable()
    with job.folder.running(fresh=spec.fresh) as fresh:
        improved = improve(job, fresh, finish_member)
        if not improved.failed_calls:
            job.folder.mark_complete()
    return improved
