"""The persona eval from end to end: prep, review and judge, each in a process of its own."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from evalkit.persona.pipeline import environment
from evalkit.persona.pipeline.plan import Evaluation
from evalkit.persona.pipeline.recording import drop_results, persona_version, record_of
from evalkit.persona.records.jobs import Checked, Prepared, Ready, Reviewed, ReviewJob
from evalkit.persona.records.results import Judged, RunRecord
from evalkit.processes.parent import ChildProcess, started
from evalkit.store import home


def open_zone(
    name: str, env: dict[str, str], cwd: Path | None = None
) -> AbstractContextManager[ChildProcess]:
    return started(name, f"evalkit.persona.{name}.zone", home.with_cache(env) if cwd else env, cwd)


def prepare(evaluation: Evaluation) -> Prepared:
    """Prep alone. The caller holds the folder."""
    with open_zone("prep", environment.for_prep()) as prep:
        return prep.ask("run", evaluation.prep, Prepared)


def evaluate(evaluation: Evaluation, fresh: str | None, meanwhile: Callable[[], object]) -> RunRecord:
    """The caller holds the folder. `meanwhile` is work of its own, done while the model reviews."""
    reviewing, judging = evaluation.review, evaluation.judge.judge.model
    with (
        open_zone("prep", environment.for_prep()) as prep,
        open_zone("judge", environment.for_judge(judging)) as judge,
        # Findings that exist already need the names to scrub, and no model. So prep freezes them.
        open_zone("review", environment.for_review(reviewing.model, judging))
        if isinstance(reviewing, ReviewJob)
        else nullcontext(prep) as review,
    ):
        judge.ask("ready", evaluation.judge, Ready)
        prepared = prep.ask("run", evaluation.prep, Prepared)
        if review is not prep:
            prep.stop()
        evaluation = evaluation.on(prepared, fresh)
        persona = persona_version(evaluation.prep.persona, prepared.persona)
        judge_job = evaluation.judge
        if judge_job.checks_judge or judge_job.calibration:
            judge_job = judge_job.replace(checked=judge.ask("check", judge_job, Checked))
        review_job, paid = evaluation.review, judge_job.checked.paid if judge_job.checked else 0
        if isinstance(review_job, ReviewJob):
            review.send("run", review_job.replace(settings=review_job.settings.after(paid)))
        else:
            review.send("post", review_job)
        meanwhile()
        reviewed = review.receive(Reviewed)
        review.stop()
        drop_results(evaluation.folder, {pull.stem for pull in prepared.pulls})
        judged = judge.ask(
            "run", judge_job.with_settings(lambda own: own.after(paid + reviewed.paid)), Judged
        )
    return record_of(evaluation, prepared, persona, reviewed, judged)
