"""A study from its file to its record: an ordinary run for each repeat of each cell."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime

from evalkit import __version__
from evalkit.models.roles import idle_model_flags, open_judge, open_subject, require_prices
from evalkit.models.spec import same_model
from evalkit.models.usage import Spending
from evalkit.persona.pipeline import flag_warnings, job_builder
from evalkit.persona.pipeline.batch import Batch, Member, open_batch
from evalkit.persona.pipeline.plan import Evaluation
from evalkit.persona.records.jobs import JudgeJob, PrepJob, ReviewJob
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.results import SELF_JUDGED, RunRecord
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.study import result_warnings, votes
from evalkit.persona.study.cells import likenesses, ranked_cells
from evalkit.persona.study.config import Study, naming
from evalkit.persona.study.folder import StudyFolder
from evalkit.persona.study.results import StudyRecord
from evalkit.persona.study.samples import CellKey, Samples
from evalkit.persona.study.settings import StudySettings
from evalkit.settings import RunSettings

Cells = list[tuple[CellKey, Member]]


@dataclass(frozen=True)
class StudyPlan:
    study: Study
    folder: StudyFolder
    prep: PrepJob
    judge: JudgeJob
    reviewers: dict[str, tuple[PersonaSettings, ReviewJob]]
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, study: Study, spec: StudySettings, warnings: Sequence[str] = ()) -> "StudyPlan":
        """Wrong usage shows here, before anything is written."""
        folder = StudyFolder(spec.outdir.absolute())
        given = {
            name: getattr(spec, name)
            for name in (*(one.name for one in fields(RunSettings)), "refresh", "check_judge")
        }
        given["mount"] = mounts = tuple(path.absolute() for path in spec.mount)
        shared = PersonaSettings(**given, **study.flags, outdir=folder.root)
        panel = {
            name: job_builder.judge_choice(replace(shared, **one.flags)) for name, one in study.judges.items()
        }
        shared = replace(shared, **next(iter(study.judges.values())).flags)
        judge = job_builder.judge_job(shared).replace(panel=panel if len(panel) > 1 else {})
        specs = {
            name: replace(replace(shared, **one.flags), mount=(*mounts, *one.flags.get("mount", ())))
            for name, one in study.models.items()
        }
        reviewers = {name: (own, job_builder.review_job(own)) for name, own in specs.items()}
        subjects, judges = [job.model for _, job in reviewers.values()], [one.model for one in panel.values()]
        called = [*((one, open_subject) for one in subjects), *((one, open_judge) for one in judges)]
        require_prices(called, judge.judge.settings)
        found = (
            *warnings,
            *idle_model_flags(spec, subjects, judges),
            *result_warnings.of_the_file(study),
            *(text for own, job in reviewers.values() for text in flag_warnings.risks(own, job.model)),
        )
        prep = job_builder.prep_job(replace(shared, tree=any(job.tree for _, job in reviewers.values())))
        return cls(study, folder, prep, judge, reviewers, tuple(dict.fromkeys(found)))

    @contextmanager
    def prepared(self, fresh: str | None) -> Iterator[tuple[Batch, Cells]]:
        """Every persona and system prompt has passed its leak checks. The caller holds the folder."""
        study = self.study
        with open_batch(self.folder, self.prep, self.judge, fresh, study.path.absolute().parent) as batch:
            for name, (path, _) in study.personas.items():
                with naming(f"{study.path}, personas.{name}"):
                    batch.hand_over(path, self.folder.scrubbed(name))
            for name, one in study.models.items():
                if system := one.model.options.system:
                    with naming(f"{study.path}, models.{name}"):
                        batch.hand_over(None, None, system.text)
            batch.prep.stop()
            pairings = [
                CellKey(persona, model) for model in study.models for persona in (None, *study.personas)
            ]
            yield (
                batch,
                [(one, self._member(batch, one, n + 1)) for one in pairings for n in range(study.repeats)],
            )

    def _member(self, batch: Batch, pairing: CellKey, repeat: int) -> Member:
        (spec, review), persona = self.reviewers[pairing.model], pairing.persona
        path, outdir = self.study.personas[persona][0] if persona else None, self.folder.cell(pairing, repeat)
        settings = review.settings.replace(repeat=repeat if repeat > 1 else None)
        is_own_judge = not self.judge.panel and same_model(review.model, self.judge.judge.model)
        evaluation = Evaluation(
            replace(spec, persona=path, outdir=outdir),
            self.prep.replace(outdir=outdir),
            review.replace(settings=settings),
            self.judge,
            (SELF_JUDGED,) if is_own_judge else (),
        )
        return batch.member(outdir.name, evaluation, self.folder.scrubbed(persona) if persona else None)


def run_study(
    plan: StudyPlan, fresh: str | None, finish: Callable[[PersonaFolder, RunRecord], None]
) -> StudyRecord:
    """`finish` completes a run's folder."""
    with plan.prepared(fresh) as (batch, cells):
        batch.check_judge()
        plan.folder.drop_results()
        samples, pairings = (
            Samples({one: [] for one, _ in cells}),
            {member.name: one for one, member in cells},
        )
        for member, result in batch.evaluate([member for _, member in cells]):
            pairing, folder = pairings[member.name], member.evaluation.folder
            if isinstance(result, str):
                samples.stopped[pairing] = result
            else:
                finish(folder, result.record)
                samples.add(pairing, str(folder.root.relative_to(plan.folder.root)), result)
    return _record(plan, batch, samples)


def _record(plan: StudyPlan, batch: Batch, samples: Samples) -> StudyRecord:
    study, cells, ballots = plan.study, ranked_cells(samples), votes.ballots_of(samples)
    judges, rivals = votes.voters(study, ballots), [cell for cell in cells[1:] if cell.tied_with_best]
    agreement, kappa = votes.agreement(judges)
    record = StudyRecord(
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        evalkit=__version__,
        dataset=study.flags["dataset"].name,
        repo=batch.prepared.repo,
        task=plan.prep.purpose.task,
        repeats=study.repeats,
        prs=len(set(samples.pulls)),
        substantive=len(samples.comments),
        verdict="none"
        if not (cells[0].tied_with_best and cells[0].recall)
        else "tied"
        if rivals
        else "winner",
        more_prs=max(
            filter(None, (cell.more_prs for cell in [one for one in rivals if one.credible] or rivals)),
            default=None,
        ),
        cells=tuple(cells),
        reviewers=dict(
            Counter(filter(None, (one.reviewer for one in samples.comments.values()))).most_common()
        ),
        likeness=tuple(likenesses(samples, {name: persona for name, (_, persona) in study.personas.items()})),
        judges=tuple(judges),
        votes=len(ballots),
        agreement=agreement,
        kappa=kappa,
        **dict(Spending.total(batch.spent)),
        warnings=(),
        notes=(),
    )
    warnings = (*result_warnings.warnings(record), *batch.prepared.warnings, *plan.warnings)
    notes = (*result_warnings.notes(record, study, plan.judge), *batch.prepared.notes)
    return record.replace(warnings=warnings, notes=notes)
