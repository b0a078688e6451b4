"""A persona eval, as the command and the API both run it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evalkit.errors import EvalkitError, GateError, IncompleteError
from evalkit.persona.pipeline.evaluation import evaluate, prepare
from evalkit.persona.pipeline.job_builder import GATES
from evalkit.persona.pipeline.plan import Evaluation
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.results import Controls, RunRecord, Summary
from evalkit.persona.settings import PersonaSettings
from evalkit.settings import flag
from evalkit.store.cache import fresh_mark
from evalkit.store.files import refuse_overwrite
from evalkit.store.locks import folder_lock

if TYPE_CHECKING:
    from evalkit.persona.pipeline.estimate import Estimate


def run_persona_eval(spec: PersonaSettings, warnings: Sequence[str] = ()) -> RunRecord:
    """It leaves run.json and report.html in the spec's folder."""
    evaluation = Evaluation.of(spec, warnings)
    folder = _checked_folder(evaluation)
    with folder.running(fresh=spec.fresh) as fresh:
        record = evaluate(evaluation, fresh, meanwhile=_load_page)
        write_page(folder, record)
        if not record.summary.failed_calls:
            folder.mark_complete()
    return record


def write_page(folder: PersonaFolder, record: RunRecord) -> None:
    from evalkit.report.pages import write_report

    write_report(folder.root, record)


def finish_member(folder: PersonaFolder, record: RunRecord) -> None:
    """Of a batch."""
    write_page(folder, record)
    folder.finish()


def _load_page() -> None:
    from evalkit.report.pages import load_persona_page

    load_persona_page()


def estimate_persona_eval(spec: PersonaSettings, warnings: Sequence[str] = ()) -> "Estimate":
    """It prepares the PRs, and leaves an earlier result as it is."""
    from evalkit.persona.pipeline.estimate import Rehearsal, estimate

    evaluation = Evaluation.of(spec, warnings)
    with folder_lock(_checked_folder(evaluation).root, whole_run=True):
        prepared = prepare(evaluation)
        ready = evaluation.on(prepared, fresh_mark() if spec.fresh else evaluation.folder.unfinished_fresh())
        job = Rehearsal(prepared=prepared, outdir=ready.folder.root, runs=((ready.review, ready.judge),))
        return estimate(job).replace(warnings=evaluation.warnings)


def _checked_folder(evaluation: Evaluation) -> PersonaFolder:
    folder, spec = evaluation.folder, evaluation.spec
    given = spec.dataset, spec.persona, spec.review_prompt, spec.calibration, spec.findings
    refuse_overwrite([path for path in (folder.record, folder.report) if path.is_file()], given)
    return folder


def shortfall(summary: Summary, spec: PersonaSettings) -> EvalkitError | None:
    """Why a run that has a result does not end with exit 0. Failed calls beat a gate."""
    if summary.failed_calls:
        return IncompleteError.of(summary.failed_calls, summary.first_error, fresh=spec.fresh)
    gates = " and ".join(map(flag, spec.chosen(*GATES)))
    if gates and summary.credible is False:
        return GateError(f"{gates} cannot be met. {summary.warnings[0]}")
    return (
        _low_recall(summary, spec.min_recall)
        or _low_precision(summary, spec.min_precision)
        or _many_alarms(summary.controls, spec.max_false_alarms)
    )


def _low_recall(summary: Summary, least: float | None) -> GateError | None:
    if least is None or (summary.recall is not None and summary.recall >= least):
        return None
    if summary.recall is None:
        return GateError("there is no recall to hold to --min-recall: no comment is substantive. Add PRs.")
    return GateError(
        f"recall is {summary.recall:.3f} ({summary.matched} of {summary.substantive}), "
        f"below --min-recall {least:g}. The report shows what was missed."
    )


def _low_precision(summary: Summary, least: float | None) -> GateError | None:
    if least is None or (summary.precision is not None and summary.precision >= least):
        return None
    if summary.precision is None:
        return GateError("there is no precision to hold to --min-precision: the reviewer had no finding.")
    return GateError(
        f"precision is {summary.precision:.3f} ({summary.findings_matched} of {summary.findings}), "
        f"below --min-precision {least:g}. The report shows the unmatched findings."
    )


def _many_alarms(controls: Controls, most: float | None) -> GateError | None:
    rate = controls.false_alarm_rate
    if most is None or (rate is not None and rate <= most):
        return None
    if rate is None:
        return GateError("there is no rate to hold to --max-false-alarms: these PRs have no decoy. Add PRs.")
    return GateError(
        f"the reviewer commented on {rate:.3f} of {controls.decoys} decoys, above "
        f"--max-false-alarms {most:g}. "
        "The report shows what it said. If an answer means no comment, pass it as --clean."
    )
