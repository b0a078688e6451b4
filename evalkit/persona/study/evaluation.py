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
from evalkit.persona.records.jobs import InstructionsJob, Prepared
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.results import Estimate, RunRecord
from evalkit.persona.study import result_warnings, votes
from evalkit.persona.study.cells import likenesses, ranked_cells
from evalkit.persona.study.config import naming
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
        for run, result in pipeline.evaluate(list(runs)):
            if isinstance(result, EvalkitError):
                samples.stopped[runs[run]] = str(result)
            else:
                finish(run.folder, result.record)
                samples.add(runs[run], str(run.folder.root.relative_to(plan.folder.root)), result)
    return _record(plan, prepared, samples, pipeline.spent)


def estimate_study(plan: StudyPlan, fresh: str | None) -> Estimate:
    """Prepare the PRs, and estimate the calls that remain. The caller holds the folder."""
    with open_pipeline(plan.judge, plan.study.path.absolute().parent) as pipeline:
        return pipeline.estimate(list(_prepare(pipeline, plan, fresh)[1])).adding(*plan.notices)


def _prepare(pipeline: Pipeline, plan: StudyPlan, fresh: str | None) -> tuple[Prepared, dict[Run, CellKey]]:
    """Prepare the PRs, and check every persona and prompt for leaks. Also return each run with its cell."""
    study, folder = plan.study, plan.folder
    pipeline.zones.judge()  # it loads meanwhile
    prepared = pipeline.prepare(plan.prep)
    job = InstructionsJob(outdir=folder.root, pulls=prepared.pulls)
    for name, (path, _) in study.personas.items():
        with naming(f"{study.path}, personas.{name}"):
            pipeline.prepare_instructions(job.replace(persona=path, copy_to=folder.scrubbed(name)))
    for name, (_, review) in plan.reviewers.items():
        with naming(f"{study.path}, models.{name}"):
            if instructions := job_builder.instructions_of(review):
                pipeline.prepare_instructions(job.replace(instructions=instructions))
    runs: dict[Run, CellKey] = {}
    for cell in plan.cells:
        own = prepared.replace(persona=folder.scrubbed(cell.persona) if cell.persona else None)
        runs |= {
            plan.run_plan(cell, repeat + 1).on(own, fresh, folder): cell for repeat in range(study.repeats)
        }
    return prepared, runs


def _record(plan: StudyPlan, prepared: Prepared, samples: Samples, spent: Spending) -> StudyRecord:
    study, cells, ballots = plan.study, ranked_cells(samples), votes.ballots_of(samples)
    judges, rivals = votes.voters(study, ballots), [cell for cell in cells[1:] if cell.tied_with_best]
    agreement, kappa = votes.agreement(judges)
    record = StudyRecord(
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        evalkit=__version__,
        dataset=prepared.dataset.name if prepared.dataset else prepared.repo,
        repo=prepared.repo,
        task=plan.prep.purpose.task,
        origins=prepared.origins,
        repeats=study.repeats,
        prs=len(set(samples.pulls)),
        substantive=len(samples.comments),
        verdict="none"
        if not (cells[0].tied_with_best and cells[0].recall)
        else "tied"
        if rivals
        else "winner",
        more_prs=max(
            filter(None, (cell.more_prs for cell in [rival for rival in rivals if rival.credible] or rivals)),
            default=None,
        ),
        cells=tuple(cells),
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
