"""From what the zones hand back to a run's record, in its folder and in the history."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from evalkit import __version__
from evalkit.errors import EvalkitError
from evalkit.models.usage import CallCounts, Spending
from evalkit.persona import example
from evalkit.persona.compare.history import enter
from evalkit.persona.pipeline.plan import Evaluation
from evalkit.persona.records.jobs import Prepared, Reviewed
from evalkit.persona.records.layout import PersonaFolder, findings_of, review_outputs
from evalkit.persona.records.persona_file import read_persona
from evalkit.persona.records.results import Judged, PersonaVersion, RunRecord, Score
from evalkit.persona.settings import REVIEWERS
from evalkit.persona.stored_settings import judge_settings, review_settings, source_settings
from evalkit.store.digests import text_digest
from evalkit.store.receipt import receipt_of
from evalkit.store.records import read_jsonl, write_json
from evalkit.store.stored_settings import identified

_FIRST_FORMAT = (
    "PRs whose files are of an earlier format: {}. They point only at a comment's last line, "
    "and their decoys are easier to tell. --refresh prepares them again."
)


def drop_results(folder: PersonaFolder, stems: set[str]) -> None:
    """These speak of the reviews just replaced, or of PRs that this run leaves out. Calls stay cached."""
    for path in (
        folder.record,
        folder.report,
        *(one for s in map(folder.scores, stems) for one in (s, findings_of(s))),
    ):
        path.unlink(missing_ok=True)
    for scores in list(folder.scores("").parent.glob("*.jsonl")):
        stem = scores.name.removesuffix(".jsonl")
        with suppress(EvalkitError):  # a file of the user's
            if folder.truth(stem).exists() and read_jsonl(scores, Score, own=True):
                frozen = receipt_of(folder.reviews(stem)).exists()
                for path in (
                    *(review_outputs(folder.reviews(stem)) if frozen else ()),
                    findings_of(scores),
                    scores,
                ):
                    path.unlink(missing_ok=True)


def record_of(
    evaluation: Evaluation,
    prepared: Prepared,
    persona: PersonaVersion | None,
    reviewed: Reviewed,
    judged: Judged,
) -> RunRecord:
    spec, summary = evaluation.spec, judged.summary
    settings = (
        source_settings(spec, prepared)
        | judge_settings(spec, evaluation.judge, judged)
        | review_settings(spec, evaluation.review, reviewed)
        | {"persona": persona and identified(persona.name, persona.sha256)}
    )
    notes = [
        *([example.BASELINE_NOTE] if not (spec.is_posted or spec.chosen(*REVIEWERS)) else []),
        *reviewed.notes,
        *summary.notes,
        *prepared.notes,
        *(f"{reason} It is left out." for reason in prepared.skipped.values()),
        *([_FIRST_FORMAT.format(prepared.first_format)] if prepared.first_format else []),
    ]
    added = {
        **dict(
            Spending.total([reviewed.spent, Spending(calls=summary.calls or CallCounts(), cost=summary.cost)])
        ),
        "settings": settings,
        "replies_left_out": sum(pull.replies for pull in prepared.pulls),
        "notes": tuple(notes),
        "warnings": tuple(
            dict.fromkeys((*summary.warnings, *reviewed.warnings, *prepared.warnings, *evaluation.warnings))
        ),
    }
    record = RunRecord(
        id="",
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        evalkit=__version__,
        repo=prepared.repo,
        reviewer=prepared.reviewer,
        persona=persona,
        summary=summary.replace(**added),
        receipts=judged.receipts,
        decoys=judged.decoys,
        exchanges=judged.exchanges,
        revisions=evaluation.judge.read_revisions(summary.task),
        scores=evaluation.judge.read_scores(),
    )
    record = enter(record.with_repos())
    write_json(evaluation.folder.record, record)
    return record


def persona_version(original: Path | None, scrubbed: Path | None) -> PersonaVersion | None:
    if not (original and scrubbed):
        return None
    text = read_persona(scrubbed).text
    sha256 = text_digest(read_persona(original).text)
    return PersonaVersion(name=original.name, sha256=sha256, text=text)
