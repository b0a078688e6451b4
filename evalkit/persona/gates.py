"""The gates of a run: --min-recall, --min-precision, --max-false-alarms and --max-noise."""

from evalkit.errors import EvalkitError, GateError, IncompleteError, UsageError
from evalkit.notices import with_code
from evalkit.persona.records.nouns import capital, nouns_of
from evalkit.persona.records.results import NOT_CREDIBLE, USEFUL_NOT_CREDIBLE, Summary
from evalkit.persona.settings import GATES, PersonaSettings
from evalkit.settings import flag


def require_checkable(settings: PersonaSettings) -> None:
    """Refuse a gate on a figure that this run will not have."""
    task = settings.chosen_task
    if settings.max_false_alarms is not None and not task.has_decoys:
        raise UsageError(
            "--max-false-alarms needs decoys, and the whole-PR task has none. Use --min-precision."
        )
    if settings.min_precision is not None and not task.has_findings:
        raise UsageError("--min-precision needs --task pr. For hunks, use --max-false-alarms.")
    if settings.max_noise is not None and not task.has_findings:
        raise UsageError("--max-noise needs --task pr. For hunks, use --max-false-alarms.")
    if settings.max_false_alarms is not None and settings.controls == "none":
        raise UsageError("--max-false-alarms needs decoys, and --controls none has none reviewed. Keep one.")


def shortfall(summary: Summary, settings: PersonaSettings) -> EvalkitError | None:
    """Return the error with which a run that has a result ends, if any. Failed calls beat a gate."""
    if summary.failed_calls:
        return IncompleteError.of(summary.failed_calls, summary.first_error, fresh=settings.fresh)
    gates = " and ".join(flag(name) for name in settings.chosen(*GATES) if name != "max_noise")
    if gates and summary.credible is False:
        return GateError(
            f"{gates} cannot be met. {with_code(summary.notices, NOT_CREDIBLE) or 'Not credible.'}"
        )
    return (
        _low_recall(summary, settings.min_recall)
        or _low_precision(summary, settings.min_precision)
        or _many_alarms(summary, settings.max_false_alarms)
        or _much_noise(summary, settings.max_noise)
    )


def _low_recall(summary: Summary, least: float | None) -> GateError | None:
    """Return the error of --min-recall, if the run fails it. A missing figure fails a gate."""
    if least is None or (summary.recall is not None and summary.recall >= least):
        return None
    if summary.recall is None:
        nouns = nouns_of(summary)
        return GateError(
            f"there is no recall to hold to --min-recall: no {nouns.truth.one} is {nouns.confirmed}. "
            f"{capital(nouns.add_more)}."
        )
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


def _many_alarms(summary: Summary, most: float | None) -> GateError | None:
    controls, nouns = summary.controls, nouns_of(summary)
    rate = controls.false_alarm_rate
    if most is None or (rate is not None and rate <= most):
        return None
    if rate is None:
        return GateError(
            f"there is no rate to hold to --max-false-alarms: these {nouns.pull.many} have no decoy. "
            f"{capital(nouns.add_more)}."
        )
    return GateError(
        f"the reviewer commented on {rate:.3f} of {controls.decoys} decoys, above "
        f"--max-false-alarms {most:g}. "
        "The report shows what it said. If an answer means no comment, pass it as --clean."
    )


def _much_noise(summary: Summary, most: float | None) -> GateError | None:
    """Return the error of --max-noise, if the run fails it. A reviewer that says nothing does not pass."""
    if most is None:
        return None
    if not (summary.grades and summary.grades.total) or summary.noise_upper is None:
        return GateError("--max-noise cannot be met: the reviewer had no finding, so it was of no use.")
    if summary.useful_credible is False:
        why = with_code(summary.notices, USEFUL_NOT_CREDIBLE) or "The useful rate is not credible."
        return GateError(f"--max-noise cannot be met. {why}")
    if summary.noise_upper <= most:
        return None
    return GateError(
        f"the noise is up to {summary.noise_upper:.2f} findings for each {nouns_of(summary).pull.one}, "
        f"above --max-noise {most:g}. The report lists the findings by grade."
    )
