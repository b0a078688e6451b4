"""A study before it runs: the plan of an ordinary run for each of its models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evalkit.models.kinds import refuse_withheld_keys
from evalkit.models.roles import open_judge, open_subject, require_callable
from evalkit.notices import Notice, Stage
from evalkit.persona.pipeline import job_builder
from evalkit.persona.pipeline.flag_warnings import risks
from evalkit.persona.pipeline.plan import RunPlan, self_judged
from evalkit.persona.records.jobs import JudgeJob, PrepJob, ReviewJob
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.study.config import Study, StudyModel, Values
from evalkit.persona.study.folder import StudyFolder
from evalkit.persona.study.samples import CellKey
from evalkit.persona.study.settings import StudySettings
from evalkit.persona.tasks import WHOLE_PULLS


@dataclass(frozen=True)
class StudyPlan:
    """All the runs of a study share one prep and one judge."""

    study: Study
    folder: StudyFolder
    prep: PrepJob
    judge: JudgeJob
    reviewers: dict[str, tuple[PersonaSettings, ReviewJob]]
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
        if not shared.task and any("tool" in model.values for model in study.models.values()):
            shared = shared.replace(task=WHOLE_PULLS.name)  # all the cells must have one task
        judge = job_builder.judge_job(shared, study.judges)
        own = {name: _settings_of(model, shared) for name, model in study.models.items()}
        reviewers = {name: (settings, job_builder.review_job(settings)) for name, settings in own.items()}
        entries = {f"models.{name}": job.model for name, (_, job) in reviewers.items()}
        entries |= {f"judges.{name}": model for name, model in study.judges.items()}
        refuse_withheld_keys(study.path, entries, judge.model_settings)
        subjects, judges = [job.model for _, job in reviewers.values()], list(study.judges.values())
        called = [*((model, open_subject) for model in subjects), *((model, open_judge) for model in judges)]
        require_callable(called, judge.model_settings)
        found = (
            *notices,
            *shared.no_effect_warnings(subjects, judges, among=typed),
            *shared.no_effect_warnings(subjects, judges, among=study.values.keys() - typed.keys(), spell=str),
            *_entry_warnings(study, reviewers),
            *(notice for settings in own.values() for notice in risks(settings)),
        )
        prep = job_builder.prep_job(
            shared.replace(tree=any(job.settings.tree for _, job in reviewers.values()))
        )
        prep = prep.replace(keep_quiet=judge.grades(judge.task))
        return cls(study, folder, prep, judge, reviewers, tuple(dict.fromkeys(found)))

    @property
    def cells(self) -> list[CellKey]:
        """Every persona on every model, and every model alone."""
        return [
            CellKey(persona, model) for model in self.study.models for persona in (None, *self.study.personas)
        ]

    def run_plan(self, cell: CellKey, repeat: int) -> RunPlan:
        """Return the plan of one repeat of a cell. Repeats count from 1."""
        settings, review = self.reviewers[cell.model]
        review = review.replace(
            model_settings=review.model_settings.replace(repeat=repeat if repeat > 1 else None)
        )
        plan = RunPlan(settings, self.prep, review, self.judge, self_judged(review, self.judge))
        persona = self.study.personas[cell.persona][0] if cell.persona else None
        return plan.with_persona(persona, self.folder.cell(cell, repeat))


def _joined(settings: PersonaSettings, values: Values) -> PersonaSettings:
    """Return the settings with these values. A list is added to, and any other value is replaced."""
    lists = {
        name: (*getattr(settings, name), *value) for name, value in values.items() if type(value) is tuple
    }
    return settings.replace(**values | lists)


def _settings_of(entry: StudyModel, shared: PersonaSettings) -> PersonaSettings:
    """Return one model's settings. Its own option, such as a temperature, beats that for all the models."""
    beaten = [name for name in ("temperature", "max_tokens") if name in entry.model.options.chosen]
    return _joined(shared, entry.values | dict.fromkeys(beaten))


def _entry_warnings(
    study: Study, reviewers: dict[str, tuple[PersonaSettings, ReviewJob]]
) -> Iterator[Notice]:
    for name, (settings, job) in reviewers.items():
        place, entry = f"models.{name}", study.models[name]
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
