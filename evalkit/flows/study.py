"""A study, as the command and the API both run it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from evalkit.errors import EvalkitError, IncompleteError, UsageError, retry
from evalkit.flows.persona import finish_member
from evalkit.logs import warn
from evalkit.persona import example
from evalkit.persona.pipeline.estimate import Estimate, Rehearsal
from evalkit.persona.study.config import read_study
from evalkit.persona.study.evaluation import StudyPlan, run_study
from evalkit.persona.study.folder import StudyFolder, unpack_example
from evalkit.persona.study.results import StudyRecord
from evalkit.persona.study.settings import StudySettings
from evalkit.processes.parent import started
from evalkit.report.pages import write_report
from evalkit.report.study.tables import study_csv, study_markdown
from evalkit.store import home
from evalkit.store.cache import fresh_mark
from evalkit.store.files import refuse_overwrite, write_text
from evalkit.store.locks import folder_lock
from evalkit.store.records import write_json


def run(spec: StudySettings, warnings: Sequence[str] = ()) -> StudyRecord:
    """It leaves run.json, report.html and the two tables in the spec's folder."""
    try:
        plan = _plan(spec, warnings)
    except EvalkitError as cause:
        if not isinstance(cause, UsageError) and StudyFolder(spec.outdir).record.exists():
            with suppress(EvalkitError), StudyFolder(spec.outdir).running(fresh=False):
                raise  # this was a rerun, and it has failed
        raise
    folder = plan.folder
    with folder.running(fresh=spec.fresh) as fresh:
        record = run_study(plan, fresh, finish_member)
        write_json(folder.record, record)
        for path, view in zip(folder.tables, (study_csv, study_markdown), strict=True):
            write_text(path, view(record))
        write_report(folder.root, record)
        if not shortfall(record, spec):
            folder.mark_complete()
    return record


def dry_run(spec: StudySettings, warnings: Sequence[str] = ()) -> Estimate:
    """It prepares the PRs, and leaves an earlier result as it is."""
    plan = _plan(spec, warnings)
    with (
        folder_lock(plan.folder.root, whole_run=True),
        plan.prepared(fresh_mark() if spec.fresh else plan.folder.unfinished_fresh()) as (batch, cells),
        started(
            "estimate", "evalkit.persona.pipeline.estimate", home.with_cache(os.environ), batch.cwd
        ) as process,
    ):
        runs = tuple((one.review, one.evaluation.judge) for _, one in cells)
        job = Rehearsal(prepared=batch.prepared, outdir=plan.folder.root, runs=runs)
        found = process.ask("estimate", job, Estimate)
    return found.replace(warnings=plan.warnings)


def shortfall(record: StudyRecord, spec: StudySettings) -> EvalkitError | None:
    if not (failed := [cell for cell in record.cells if cell.error]):
        return None
    return IncompleteError(
        f"calls failed in {len(failed)} of {len(record.cells)} cells. {retry(spec.fresh)}\n"
        f"The first, of {failed[0].model}: {failed[0].error}"
    )


def _plan(spec: StudySettings, warnings: Sequence[str]) -> StudyPlan:
    if spec.example == (spec.file is not None):
        raise UsageError("give either a STUDY.toml or --example. To start: evalkit study --example")
    folder = StudyFolder(spec.outdir)
    folder.require_ours()
    if spec.example and not spec.chosen("jobs", "ray"):
        spec = replace(spec, jobs=example.JOBS)
    study = read_study(spec.file or unpack_example(spec.outdir / "example"))
    inputs = study.path, study.flags["dataset"], *(path for path, _ in study.personas.values())
    refuse_overwrite(
        [path for path in (folder.record, folder.report, *folder.tables) if path.is_file()], inputs
    )
    plan = StudyPlan.of(study, spec, warnings)
    warn(plan.warnings)
    return plan
