"""From what the zones hand back to a run's record, in its folder and in the history."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from evalkit import __version__
from evalkit.call_settings import CallSettings
from evalkit.errors import EvalkitError
from evalkit.models.usage import CallCounts, Spending
from evalkit.notices import Notice, Stage
from evalkit.persona.compare.history import enter
from evalkit.persona.pipeline.plan import Run
from evalkit.persona.records.jobs import JudgeJob, Reviewed
from evalkit.persona.records.layout import MANIFEST_SUFFIX, PersonaFolder, findings_of, review_outputs
from evalkit.persona.records.restoring import real_names_for
from evalkit.persona.records.results import EXAMPLE_REVIEWER, Judged, PersonaVersion, RunRecord, Score
from evalkit.persona.settings import REVIEWERS
from evalkit.persona.stored_settings import judge_settings, prep_settings, review_settings
from evalkit.store.receipt import receipt_of
from evalkit.store.records import read_jsonl, write_json
from evalkit.store.stored_settings import identified


def drop_results(folder: PersonaFolder, stems: set[str]) -> None:
    """Delete the results of the reviews that were just replaced, and of PRs that this run leaves out.

    Their calls stay cached.
    """
    for path in (
        folder.record,
        folder.report,
        folder.unlabelled_record,
        *(path for scores in map(folder.scores, stems) for path in (scores, findings_of(scores))),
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


def record_of(run: Run, reviewed: Reviewed, judged: Judged) -> RunRecord:
    """Make the record of a run that was just reviewed and judged, and store it."""
    settings, prepared, persona, summary = run.plan.settings, run.prepared, run.persona, judged.summary
    stored = (
        prep_settings(run.plan.prep, prepared)
        | judge_settings(run.judge, judged)
        | review_settings(run.review, reviewed)
        | {"persona": persona and identified(persona.name, persona.sha256)}
    )
    spent = Spending.total([reviewed.spent, Spending(calls=summary.calls or CallCounts(), cost=summary.cost)])
    is_example = not (settings.is_posted or settings.chosen(*REVIEWERS))
    summary = summary.replace(
        notices=(*([EXAMPLE_REVIEWER] if is_example else []), *summary.notices),
        settings=stored,
        replies_left_out=sum(pull.replies for pull in prepared.pulls),
        **dict(spent),
    ).adding(*reviewed.notices, *prepared.notices, *run.plan.notices)
    return _stored(
        run.folder, prepared.repo, prepared.reviewer, persona, run.judge, judged.replace(summary=summary)
    )


def rescored_record(
    folder: PersonaFolder, before: RunRecord, job: JudgeJob, judged: Judged, notices: Sequence[Notice]
) -> RunRecord:
    """Make the record of an earlier run's reviews under another judge, and store it.

    The settings and notices of prep and of the reviews stay as they were.
    """
    earlier, of_calls = before.summary, CallSettings.declarations()
    of_judge = {name: value for name, value in judge_settings(job, judged).items() if name not in of_calls}
    kept = {name: value for name, value in (earlier.settings or {}).items() if name != "labels"}
    dropped = Stage.RESULT.note(
        "labels_dropped", "The run's labels are no longer applied. Pass --labels again."
    )
    summary = judged.summary.replace(
        settings=kept | of_judge, replies_left_out=earlier.replies_left_out
    ).adding(
        *(notice for notice in earlier.notices if notice.stage in (Stage.PREP, Stage.REVIEW)),
        *notices,
        *([dropped] if earlier.labels else []),
        Stage.RESULT.note(
            "rescored", f"The reviews are those of run {before.id}. Calls and cost are the judge's."
        ),
    )
    return _stored(folder, before.repo, before.reviewer, before.persona, job, judged.replace(summary=summary))


def _stored(
    folder: PersonaFolder,
    repo: str,
    reviewer: str,
    persona: PersonaVersion | None,
    job: JudgeJob,
    judged: Judged,
) -> RunRecord:
    """Write a record to the history and to the run's folder."""
    # The shell scripts' truth does not name the repository.
    tallies = tuple(tally.replace(repo=tally.repo or repo) for tally in judged.summary.per_pr)
    record = RunRecord(
        id="",
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        evalkit=__version__,
        repo=repo,
        reviewer=reviewer,
        persona=persona,
        summary=judged.summary.replace(per_pr=tallies),
        receipts=judged.receipts,
        decoys=judged.decoys,
        exchanges=judged.exchanges,
        revisions=job.read_revisions(judged.summary.task),
        scores=tuple(score if score.repo else score.replace(repo=repo) for score in job.read_scores()),
    )
    manifests = (files.truth.with_suffix(MANIFEST_SUFFIX) for files in job.pulls)
    record = enter(record.replace(real_names=real_names_for(record, manifests)))
    write_json(folder.record, record)
    return record
