"""A persona eval, as the command and the API both run it."""

from collections.abc import Sequence

from evalkit.errors import EvalkitError
from evalkit.notices import Notice
from evalkit.persona.pipeline.pipeline import Pipeline, open_pipeline
from evalkit.persona.pipeline.plan import RunPlan
from evalkit.persona.records.jobs import ReviewJob
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.results import Estimate, RunRecord
from evalkit.persona.settings import PersonaSettings
from evalkit.store.cache import fresh_mark
from evalkit.store.files import refuse_overwrite
from evalkit.store.locks import folder_lock


def run_persona_eval(settings: PersonaSettings, notices: Sequence[Notice] = ()) -> RunRecord:
    """Run a persona eval, and leave run.json and report.html in its folder."""
    plan = _plan(settings, notices)
    with plan.folder.running(fresh=settings.fresh) as fresh:
        with open_pipeline(plan.judge) as pipeline:
            _start_zones(pipeline, plan)
            pipeline.require_judge(plan.judge)
            run = plan.on(pipeline.prepare(plan.prep), fresh)
            pipeline.check_judge(run.judge)
            [(_, result)] = pipeline.evaluate([run], meanwhile=_load_page)
        if isinstance(result, EvalkitError):
            raise result
        write_page(plan.folder, result.record)
        if not result.record.summary.failed_calls:
            plan.folder.mark_complete()
    return result.record


def estimate_persona_eval(settings: PersonaSettings, notices: Sequence[Notice] = ()) -> Estimate:
    """Prepare the PRs, and estimate the calls that remain. An earlier result stays as it is."""
    plan = _plan(settings, notices)
    with folder_lock(plan.folder.root, whole_run=True), open_pipeline(plan.judge) as pipeline:
        _start_zones(pipeline, plan)
        fresh = fresh_mark() if settings.fresh else plan.folder.unfinished_fresh()
        return pipeline.estimate([plan.on(pipeline.prepare(plan.prep), fresh)]).adding(*plan.notices)


def write_page(folder: PersonaFolder, record: RunRecord) -> None:
    from evalkit.report.pages import write_report  # jinja2 is slow to import

    write_report(folder.root, record)


def finish_shared_run(folder: PersonaFolder, record: RunRecord) -> None:
    """Complete the folder of one run of a study or a search."""
    write_page(folder, record)
    folder.finish()


def _plan(settings: PersonaSettings, notices: Sequence[Notice]) -> RunPlan:
    plan = RunPlan.of(settings, notices)
    outputs = [path for path in (plan.folder.record, plan.folder.report) if path.is_file()]
    refuse_overwrite(outputs, settings.paths(without="outdir"))
    return plan


def _start_zones(pipeline: Pipeline, plan: RunPlan) -> None:
    """Start all the processes at once, so that they load side by side."""
    pipeline.zones.prep()
    pipeline.zones.judge()
    if isinstance(plan.review, ReviewJob):
        pipeline.zones.review(plan.review.model)


def _load_page() -> None:
    from evalkit.report.pages import load_persona_page

    load_persona_page()
