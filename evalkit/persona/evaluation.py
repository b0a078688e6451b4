"""The persona eval from end to end: prep, review and judge, each in a process of its own."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from evalkit import __version__
from evalkit.errors import EvalkitError
from evalkit.logs import warn
from evalkit.models.model import ModelSettings
from evalkit.models.roles import open_judge, open_subject, require_prices
from evalkit.models.spec import same_model
from evalkit.persona import assignments, cautions, environment, example
from evalkit.persona.analysis.history import enter
from evalkit.persona.formats.jobs import (
    Checked,
    JudgeFiles,
    JudgeJob,
    PostingJob,
    Prepared,
    PrepJob,
    Ready,
    Reviewed,
    ReviewFiles,
    ReviewJob,
)
from evalkit.persona.formats.layout import PersonaFolder, findings_of, review_outputs
from evalkit.persona.formats.persona_file import read_persona
from evalkit.persona.formats.results import SELF_JUDGED, Judged, PersonaVersion, RunRecord, Score
from evalkit.persona.spec import PersonaSpec
from evalkit.persona.stored_settings import judge_settings, review_settings, source_settings
from evalkit.runs.process import Process, started
from evalkit.runs.receipt import receipt_of
from evalkit.runs.settings import identified
from evalkit.runs.usage import Calls, Spent
from evalkit.store.digests import text_digest
from evalkit.store.records import read_jsonl, write_json

_FIRST_FORMAT = (
    "PRs whose files are of an earlier format: {}. They point only at a comment's last line, "
    "and their decoys are easier to tell. --refresh prepares them again."
)


@dataclass(frozen=True)
class Evaluation:
    """The review's and the judge's jobs name no PRs until prep has found them."""

    spec: PersonaSpec
    prep: PrepJob
    review: ReviewJob | PostingJob
    judge: JudgeJob
    warnings: tuple[str, ...]  # known before the start

    @classmethod
    def of(cls, spec: PersonaSpec, warnings: Sequence[str] = ()) -> "Evaluation":
        """Wrong usage shows here, before anything is written."""
        prep, review, judge = (
            assignments.prep_job(spec),
            assignments.posting_job(spec) if spec.is_posted else assignments.review_job(spec),
            assignments.judge_job(spec),
        )
        model = review.model if isinstance(review, ReviewJob) else None
        require_prices(
            [(judge.judge.model, open_judge), *([(model, open_subject)] if model else [])],
            judge.judge.settings,
        )
        found = (
            *warnings,
            *cautions.idle_source_flags(spec),
            *cautions.idle_call_flags(spec, model, judge.judge.model),
            *cautions.risks(spec, model),
            *([SELF_JUDGED] if model and same_model(model, judge.judge.model) else []),
        )
        warn(found)
        return cls(spec, prep, review, judge, found)

    @property
    def folder(self) -> PersonaFolder:
        return PersonaFolder(self.prep.outdir)

    def on(self, prepared: Prepared, fresh: str | None) -> "Evaluation":
        folder, stems = self.folder, [pull.stem for pull in prepared.pulls]
        private = (*folder.private, *prepared.histories, *filter(None, [self.spec.dataset]))

        def held(settings: ModelSettings) -> ModelSettings:
            return settings.guarding(private).model_copy(update={"fresh": fresh})

        task = self.prep.purpose.task
        review: dict[str, object] = {"stems": tuple(stems)}
        if isinstance(self.review, ReviewJob):
            review = {
                "pulls": tuple(
                    ReviewFiles(hunks=folder.blind(s, task), reviews=folder.reviews(s)) for s in stems
                ),
                "persona": prepared.persona,
                "settings": held(self.review.settings),
            }
        judge = {
            "pulls": tuple(JudgeFiles.of(folder, stem) for stem in stems),
            "judge": self.judge.judge.model_copy(update={"settings": held(self.judge.judge.settings)}),
        }
        return replace(
            self, review=self.review.model_copy(update=review), judge=self.judge.model_copy(update=judge)
        )


def _zone(name: str, env: dict[str, str]) -> AbstractContextManager[Process]:
    return started(name, f"evalkit.persona.{name}.zone", env)


def prepare(evaluation: Evaluation) -> Prepared:
    """Prep alone. The caller holds the folder."""
    with _zone("prep", environment.for_prep()) as prep:
        return prep.ask("run", evaluation.prep, Prepared)


def evaluate(evaluation: Evaluation, fresh: str | None, meanwhile: Callable[[], object]) -> RunRecord:
    """The caller holds the folder. `meanwhile` is work of its own, done while the model reviews."""
    reviewing, judging = evaluation.review, evaluation.judge.judge.model
    with (
        _zone("prep", environment.for_prep()) as prep,
        _zone("judge", environment.for_judge(judging)) as judge,
        # Findings that exist already need the names to scrub, and no model. So prep freezes them.
        _zone("review", environment.for_review(reviewing.model, judging))
        if isinstance(reviewing, ReviewJob)
        else nullcontext(prep) as review,
    ):
        judge.ask("ready", evaluation.judge, Ready)
        prepared = prep.ask("run", evaluation.prep, Prepared)
        if review is not prep:
            prep.stop()
        evaluation = evaluation.on(prepared, fresh)
        persona = _persona_version(evaluation.prep.persona, prepared.persona)
        judge_job = evaluation.judge
        if judge_job.checks_judge or judge_job.calibration:
            judge_job = judge_job.model_copy(update={"checked": judge.ask("check", judge_job, Checked)})
        review_job, paid = evaluation.review, judge_job.checked.paid if judge_job.checked else 0
        if isinstance(review_job, ReviewJob):
            review.send("run", review_job.model_copy(update={"settings": review_job.settings.after(paid)}))
        else:
            review.send("post", review_job)
        meanwhile()
        reviewed = review.receive(Reviewed)
        review.stop()
        _drop_results(evaluation.folder, {pull.stem for pull in prepared.pulls})
        choice = judge_job.judge.model_copy(
            update={"settings": judge_job.judge.settings.after(paid + reviewed.paid)}
        )
        judged = judge.ask("run", judge_job.model_copy(update={"judge": choice}), Judged)
    return _record(evaluation, prepared, persona, reviewed, judged)


def _drop_results(folder: PersonaFolder, stems: set[str]) -> None:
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


def _record(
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
        *([example.BASELINE_NOTE] if not (spec.is_posted or spec.chosen(*assignments.REVIEWERS)) else []),
        *reviewed.notes,
        *summary.notes,
        *prepared.notes,
        *(f"{reason} It is left out." for reason in prepared.skipped.values()),
        *([_FIRST_FORMAT.format(prepared.first_format)] if prepared.first_format else []),
    ]
    added = {
        **dict(Spent.total([reviewed.spent, Spent(calls=summary.calls or Calls(), cost=summary.cost)])),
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
        summary=summary.model_copy(update=added),
        receipts=judged.receipts,
        decoys=judged.decoys,
        exchanges=judged.exchanges,
        revisions=evaluation.judge.read_revisions(summary.task),
        scores=evaluation.judge.read_scores(),
    )
    record = enter(record.with_repos())
    write_json(evaluation.folder.record, record)
    return record


def _persona_version(original: Path | None, scrubbed: Path | None) -> PersonaVersion | None:
    if not (original and scrubbed):
        return None
    text = read_persona(scrubbed).text
    sha256 = text_digest(read_persona(original).text)
    return PersonaVersion(name=original.name, sha256=sha256, text=text)
