"""A study before it runs: the plan of an ordinary run for each of its models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evalkit.errors import UsageError
from evalkit.models.kinds import refuse_withheld_keys
from evalkit.models.roles import open_judge, open_subject, require_callable
from evalkit.notices import Notice, Stage
from evalkit.persona.pipeline import job_builder
from evalkit.persona.pipeline.flag_warnings import risks
from evalkit.persona.pipeline.plan import RunPlan, self_judged
from evalkit.persona.records.jobs import JudgeJob, PostingJob, Prepared, PrepJob, ReviewJob
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.study.config import Study, StudyModel, Values, naming
from evalkit.persona.study.folder import StudyFolder
from evalkit.persona.study.samples import CellKey
from evalkit.persona.study.settings import StudySettings
from evalkit.persona.tasks import WHOLE_PULLS
from evalkit.settings import no_effect

Reviewers = dict[str, tuple[PersonaSettings, ReviewJob | PostingJob]]  # by their names in [models]


@dataclass(frozen=True)
class StudyPlan:
    """All the runs of a study share one prep and one judge."""

    study: Study
    folder: StudyFolder
    prep: PrepJob
    judge: JudgeJob
    reviewers: Reviewers
    notices: tuple[Notice, ...]

    @classmethod
    def of(cls, study: Study, flags: StudySettings, notices: Sequence[Notice] = ()) -> "StudyPlan":
        """Join the file's settings with the command line's. Wrong usage shows here."""
        folder = StudyFolder(flags.outdir.absolute())
        given = {
            name: getattr(flags, name)
            for name in flags.declarations()
            if name not in ("example", "outdir", "allow")
        }
        given["mount"] = tuple(path.absolute() for path in flags.mount)
        defaults = PersonaSettings(outdir=folder.root)
        typed = {name: value for name, value in given.items() if name in flags.named or flags.chosen(name)}
        shared = _joined(_joined(defaults, study.values), typed)
        if not shared.task and _needs_whole_pulls(study):
            shared = shared.replace(task=WHOLE_PULLS.name)  # all the cells must have one task
        judge = job_builder.judge_job(shared, study.judges)
        own = {name: _settings_of(model, shared) for name, model in study.models.items()}
        reviewers = {name: (settings, _review_job(study, name, settings)) for name, settings in own.items()}
        entries = {
            f"models.{name}": job.model for name, (_, job) in reviewers.items() if isinstance(job, ReviewJob)
        }
        subjects, judges = list(entries.values()), list(study.judges.values())
        entries |= {f"judges.{name}": model for name, model in study.judges.items()}
        refuse_withheld_keys(study.path, entries, judge.model_settings)
        called = [*((model, open_subject) for model in subjects), *((model, open_judge) for model in judges)]
        require_callable(called, judge.model_settings)
        found = (
            *notices,
            *shared.no_effect_warnings(subjects, judges, among=typed),
            *shared.no_effect_warnings(subjects, judges, among=study.values.keys() - typed.keys(), spell=str),
            *_entry_warnings(study, reviewers),
            *(notice for settings in own.values() for notice in risks(settings)),
        )
        prep = _prep_job(shared, [job for _, job in reviewers.values()])
        prep = prep.replace(keep_quiet=judge.grades(judge.task))
        return cls(study, folder, prep, judge, reviewers, tuple(dict.fromkeys(found)))

    @property
    def cells(self) -> list[CellKey]:
        """Every persona on every model, and every model alone. Findings that exist already take none."""
        return [
            CellKey(persona, name)
            for name, entry in self.study.models.items()
            for persona in (None, *(self.study.personas if entry.model else ()))
        ]

    def repeats_of(self, cell: CellKey) -> int:
        return self.study.repeats if self.study.models[cell.model].model else 1

    def able_to_rank(self, prepared: Prepared) -> "StudyPlan":
        """Return the plan for these PRs, or refuse it if it is to rank by bugs and can know of none."""
        if self.study.rank_by != "bugs" or any(pull.bugs for pull in prepared.pulls):
            return self
        if not self.judge.grades(self.judge.task):
            raise UsageError(
                f'{self.study.path}: rank_by = "bugs" needs mined bugs or graded findings. These PRs have no '
                f"mined bug, and {self._why_ungraded()}, or use a dataset from: evalkit dataset mine"
            )
        # The ranking rests on the grades, so a judge that fails the grader's check must stop the study.
        return replace(self, judge=self.judge.replace(settings=self.judge.settings.replace(grade=True)))

    def _why_ungraded(self) -> str:
        if not self.prep.settings.chosen_task.has_findings:
            return 'only findings on whole PRs are graded. Write task = "pr"'
        if any(judge.is_built_in for judge in self.judge.judges.values()):
            return "overlap cannot grade. Name a model under [judges]"
        if self.judge.settings.grade is False:
            return "grade = false turns grading off. Leave that out"
        return "a command grades only when it is asked to. Write grade = true"

    def run_plan(self, cell: CellKey, repeat: int) -> RunPlan:
        """Return the plan of one repeat of a cell. Repeats count from 1."""
        settings, review = self.reviewers[cell.model]
        if isinstance(review, ReviewJob):
            held = review.model_settings.guarding(self.study.findings_files)  # no reviewer may copy another
            review = review.replace(model_settings=held.replace(repeat=repeat if repeat > 1 else None))
        plan = RunPlan(settings, self.prep, review, self.judge, self_judged(review, self.judge))
        persona = self.study.personas[cell.persona][0] if cell.persona else None
        return plan.with_persona(persona, self.folder.cell(cell, repeat))


def _needs_whole_pulls(study: Study) -> bool:
    """Whether the study is about findings on whole diffs, though its file does not name the task."""
    return study.rank_by == "bugs" or any(entry.model is None for entry in study.models.values())


def _review_job(study: Study, name: str, settings: PersonaSettings) -> ReviewJob | PostingJob:
    if not settings.is_posted:
        return job_builder.review_job(settings)
    with naming(f"{study.path}, models.{name}"):
        if not settings.chosen_task.has_findings:
            raise UsageError(f'its findings are on whole pull requests. Leave out task = "{settings.task}".')
        return job_builder.posting_job(settings.replace(tree=False))


def _prep_job(shared: PersonaSettings, jobs: Sequence[ReviewJob | PostingJob]) -> PrepJob:
    """Return the one prep for all these reviewers, so that they are scored on the same comments and PRs.

    No bot's comments are truth for any of them. If any has to read the diff, a comment without one counts
    for none.
    """
    posted = [job for job in jobs if isinstance(job, PostingJob)]
    bots = sorted({job.posted_by for job in posted if job.posted_by})
    prep = job_builder.prep_job(shared.replace(tree=any(job.settings.tree for job in jobs)))
    return prep.replace(posted=len(posted) == len(jobs), posted_by=",".join(bots) or None)


def _joined(settings: PersonaSettings, values: Values) -> PersonaSettings:
    """Return the settings with these values. A list is added to, and any other value is replaced."""
    lists = {
        name: (*getattr(settings, name), *value) for name, value in values.items() if type(value) is tuple
    }
    return settings.replace(**values | lists)


def _settings_of(entry: StudyModel, shared: PersonaSettings) -> PersonaSettings:
    """Return one model's settings. Its own option, such as a temperature, beats that for all the models."""
    chosen = entry.model.options.chosen if entry.model else ()
    beaten = [name for name in ("temperature", "max_tokens") if name in chosen]
    return _joined(shared, entry.values | dict.fromkeys(beaten))


def _entry_warnings(study: Study, reviewers: Reviewers) -> Iterator[Notice]:
    if not any(entry.model for entry in study.models.values()):
        idle = [*["[personas]"] * bool(study.personas), *["repeats"] * (study.repeats > 1)]
        yield from [no_effect(idle, "no reviewer runs")] if idle else ()
    for name, (settings, job) in reviewers.items():
        place, entry = f"models.{name}", study.models[name]
        if not (entry.model and isinstance(job, ReviewJob)):
            continue
        yield from entry.model.idle_options(place)
        for notice in settings.no_effect_warnings([job.model], among=entry.values, spell=str):
            yield replace(notice, about=place)
        is_local = job.model.kind in ("llama", "ollama")
        if study.repeats > 1 and is_local and not (entry.model.options.temperature or settings.temperature):
            yield Stage.SETTINGS.warning(
                "greedy_repeats",
                f"{place} is greedy, so its repeats will hardly differ. Give it a temperature.",
            )
    for name, judge in study.judges.items():
        yield from judge.idle_options(f"judges.{name}")
