"""A study from its plan to its record: an ordinary run for each repeat of each cell."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime

from evalkit import __version__
from evalkit.errors import EvalkitError
from evalkit.models.usage import Spending
from evalkit.persona.pipeline import job_builder
from evalkit.persona.pipeline.pipeline import Pipeline, open_pipeline
from evalkit.persona.pipeline.plan import Run
from evalkit.persona.records.jobs import InstructionsJob, JudgeJob, Prepared, ReviewJob
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.pool import Pool
from evalkit.persona.records.results import Estimate, RunRecord
from evalkit.persona.study import ranking, result_warnings, votes
from evalkit.persona.study.bugs import BugTable
from evalkit.persona.study.cells import cells_of
from evalkit.persona.study.config import naming
from evalkit.persona.study.likeness import likenesses
from evalkit.persona.study.plan import StudyPlan
from evalkit.persona.study.results import StudyRecord
from evalkit.persona.study.samples import CellKey, Samples


def run_study(
    plan: StudyPlan, fresh: str | None, finish: Callable[[PersonaFolder, RunRecord], None]
) -> StudyRecord:
    """Make every run of a study, and rank them. The caller holds the folder; `finish` completes a run's."""
    samples = Samples({cell: [] for cell in plan.cells})
    with open_pipeline(plan.judge, plan.study.path.absolute().parent) as pipeline:
        prepared, runs = _prepare(pipeline, plan, fresh)
        pipeline.require_judge(judging := next(iter(runs)).judge)
        pipeline.check_judge(judging)
        plan.folder.drop_results()
        graded: list[JudgeJob] = []
        for run, result in pipeline.evaluate(list(runs)):
            if isinstance(result, EvalkitError):
                samples.stopped[runs[run]] = str(result)
            else:
                finish(run.folder, result.record)
                samples.add(runs[run], str(run.folder.root.relative_to(plan.folder.root)), result)
                graded += [run.judge] if result.record.summary.is_graded else []
        # The runs share one judge and its check, so either all of them are graded or none is.
        pool = pipeline.pool(graded) if graded else None
        samples.pool_failures = pool.failures if pool else {}
    return _record(plan, prepared, samples, pool, pipeline.spent)


def estimate_study(plan: StudyPlan, fresh: str | None) -> Estimate:
    """Prepare the PRs, and estimate the calls that remain. The caller holds the folder."""
    with open_pipeline(plan.judge, plan.study.path.absolute().parent) as pipeline:
        return pipeline.estimate(list(_prepare(pipeline, plan, fresh)[1]), pooled=True).adding(*plan.notices)


def _prepare(pipeline: Pipeline, plan: StudyPlan, fresh: str | None) -> tuple[Prepared, dict[Run, CellKey]]:
    """Prepare the PRs, and check every persona and prompt for leaks. Also return each run with its cell."""
    study, folder = plan.study, plan.folder
    pipeline.zones.judge()  # it loads meanwhile
    prepared = pipeline.prepare(plan.prep)
    plan = plan.able_to_rank(prepared)
    job = InstructionsJob(outdir=folder.root, pulls=prepared.pulls)
    for name, (path, _) in study.personas.items():
        with naming(f"{study.path}, personas.{name}"):
            pipeline.prepare_instructions(job.replace(persona=path, copy_to=folder.scrubbed(name)))
    for name, (_, review) in plan.reviewers.items():
        with naming(f"{study.path}, models.{name}"):
            if isinstance(review, ReviewJob) and (instructions := job_builder.instructions_of(review)):
                pipeline.prepare_instructions(job.replace(instructions=instructions))
    runs: dict[Run, CellKey] = {}
    # Findings that exist already go first, so that a mistake in them shows before a review is paid for.
    for cell in sorted(plan.cells, key=lambda cell: study.models[cell.model].model is not None):
        own = prepared.replace(persona=folder.scrubbed(cell.persona) if cell.persona else None)
        runs |= {
            plan.run_plan(cell, repeat + 1).on(own, fresh, folder): cell
            for repeat in range(plan.repeats_of(cell))
        }
    return prepared, runs


def _record(
    plan: StudyPlan, prepared: Prepared, samples: Samples, pool: Pool | None, spent: Spending
) -> StudyRecord:
    study, ballots = plan.study, votes.ballots_of(samples)
    mined, graded = BugTable.mined(samples), BugTable.graded(samples, pool) if pool else None
    unranked, counted = cells_of(samples, mined, graded), mined or graded
    if study.rank_by == "bugs":
        cells = ranking.by_bugs(unranked, counted, None if mined else len(prepared.pulls))
    else:
        cells = ranking.by_recall(unranked, samples)
    has_leader = cells[0].tied_with_best and (study.rank_by == "bugs" or cells[0].recall)
    judges, rivals = votes.voters(study, ballots), [cell for cell in cells[1:] if cell.tied_with_best]
    credible_rivals = [rival for rival in rivals if rival.is_credible(study.rank_by)]
    agreement, kappa = votes.agreement(judges)
    record = StudyRecord(
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        evalkit=__version__,
        dataset=prepared.dataset.name if prepared.dataset else prepared.repo,
        repo=prepared.repo,
        task=plan.prep.purpose.task,
        origins=prepared.origins,
        repeats=study.repeats,
        rank_by=study.rank_by,
        prs=len(set(samples.pulls)),
        reviewed_prs=len(prepared.pulls),
        substantive=len(samples.comments),
        mined_bugs=len(mined.bugs) if mined else 0,
        graded_bugs=len(graded.bugs) if graded else None,
        verdict="none" if not has_leader else "tied" if rivals else "winner",
        more_prs=max(filter(None, (cell.more_prs for cell in credible_rivals or rivals)), default=None),
        cells=tuple(cells),
        bugs=tuple(row for table in (mined, graded) if table for row in table.rows(cells)),
        best_pair=counted.best_pair(cells) if counted else None,
        reviewers=dict(
            Counter(filter(None, (comment.reviewer for comment in samples.comments.values()))).most_common()
        ),
        likeness=tuple(likenesses(samples, {name: persona for name, (_, persona) in study.personas.items()})),
        judges=tuple(judges),
        votes=len(ballots),
        agreement=agreement,
        kappa=kappa,
        **dict(spent),
    )
    return record.adding(
        *result_warnings.warnings(record, samples),
        *result_warnings.notes(record, study, plan.judge),
        *(notice for notice in prepared.notices if notice.code != "skipped"),
        *plan.notices,
    )
