"""One persona eval before it runs: its settings, and the job of each zone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os.path import relpath
from pathlib import Path

from pydantic import JsonValue, ValidationError

from evalkit.errors import EvalkitError
from evalkit.models.call_cache import Sampling
from evalkit.models.model import ModelSettings
from evalkit.models.roles import open_judge, open_subject, require_callable
from evalkit.models.spec import same_model
from evalkit.notices import Notice, announce
from evalkit.persona.gates import require_checkable
from evalkit.persona.pipeline import job_builder
from evalkit.persona.pipeline.flag_warnings import flag_warnings
from evalkit.persona.records.jobs import (
    JudgeFiles,
    JudgeJob,
    PostingJob,
    Prepared,
    PrepJob,
    ReviewFiles,
    ReviewJob,
)
from evalkit.persona.records.layout import BatchFolder, PersonaFolder
from evalkit.persona.records.origin import origin_of
from evalkit.persona.records.persona_file import read_persona
from evalkit.persona.records.results import SELF_JUDGED, PersonaVersion
from evalkit.persona.settings import PersonaSettings
from evalkit.store.digests import text_digest
from evalkit.store.records import Record, read_json


@dataclass(frozen=True)
class RunPlan:
    """A run whose PRs prep has yet to find, so that the review's and the judge's jobs name none."""

    settings: PersonaSettings
    prep: PrepJob
    review: ReviewJob | PostingJob
    judge: JudgeJob
    notices: tuple[Notice, ...]  # those that are known before the start

    @classmethod
    def of(cls, settings: PersonaSettings, notices: Sequence[Notice] = ()) -> "RunPlan":
        """Plan a single run, and log its warnings. Wrong usage shows here, before anything is written."""
        prep = job_builder.prep_job(settings)
        review = job_builder.posting_job(settings) if settings.is_posted else job_builder.review_job(settings)
        require_checkable(settings)
        judge = job_builder.judge_job(settings)
        prep = prep.replace(keep_quiet=judge.grades(judge.task))
        model, called = None, [(model, open_judge) for model in judge.judges.values()]
        if isinstance(review, ReviewJob):
            model, prep = review.model, prep.replace(instructions=job_builder.instructions_of(review))
            called.append((model, open_subject))
        require_callable(called, judge.model_settings)
        found = (*notices, *flag_warnings(settings, model, judge.sole_judge), *self_judged(review, judge))
        return cls(settings, prep, review, judge, announce(found))

    @property
    def folder(self) -> PersonaFolder:
        return PersonaFolder(self.settings.outdir)

    def with_persona(self, persona: Path | None, outdir: Path) -> "RunPlan":
        """Return the same plan for another persona, in another folder."""
        prep = self.prep.replace(settings=self.prep.settings.replace(persona=persona))
        return replace(self, settings=self.settings.replace(persona=persona, outdir=outdir), prep=prep)

    def on(self, prepared: Prepared, fresh: str | None, shared: BatchFolder | None = None) -> "Run":
        """Return the run of this plan on the prepared PRs, with the scrubbed persona that `prepared` names.

        `fresh` is the mark of --fresh calls. Runs that have a `shared` folder take their prepared files and
        their finished calls from it.
        """
        folder, home, task = self.folder, shared or self.folder, self.settings.chosen_task
        if shared:
            _link_prepared_files(folder, shared)
        stems = [pull.stem for pull in prepared.pulls]

        def held(settings: ModelSettings) -> ModelSettings:
            return settings.guarding((*home.private, *prepared.private)).replace(fresh=fresh)

        review = self.review.replace(
            pulls=tuple(
                ReviewFiles(blind=blind, reviews=folder.reviews(stem), origin=origin_of(blind))
                for stem in stems
                for blind in [folder.blind(stem, task)]
            )
        )
        if isinstance(review, ReviewJob):
            review = review.replace(
                settings=review.settings.replace(persona=prepared.persona),
                model_settings=held(review.model_settings).in_run(review.model, home.mark),
                earlier_sampling=_last_sampling(folder) if review.model.is_command else Sampling(),
                cache=home.review_cache,
            )
        judge = self.judge.replace(
            pulls=tuple(JudgeFiles.of(folder, stem) for stem in stems),
            model_settings=held(self.judge.model_settings),
            cache=home.judge_cache,
        )
        return Run(self, prepared, self._persona_version(prepared), review, judge, is_shared=bool(shared))

    def _persona_version(self, prepared: Prepared) -> PersonaVersion | None:
        if not ((original := self.prep.settings.persona) and prepared.persona):
            return None
        sha256 = text_digest(read_persona(original).text)
        return PersonaVersion(name=original.name, sha256=sha256, text=read_persona(prepared.persona).text)


@dataclass(frozen=True, eq=False)
class Run:
    """A run that is ready to be reviewed and judged."""

    plan: RunPlan
    prepared: Prepared
    persona: PersonaVersion | None
    review: ReviewJob | PostingJob
    judge: JudgeJob
    is_shared: bool  # it is one of several, in a study or a search

    @property
    def folder(self) -> PersonaFolder:
        return self.plan.folder


def self_judged(review: ReviewJob | PostingJob, judge: JudgeJob) -> tuple[Notice, ...]:
    """Return the warning that the reviewer is also the only judge, if it is."""
    is_same = (
        isinstance(review, ReviewJob) and judge.sole_judge and same_model(review.model, judge.sole_judge)
    )
    return (SELF_JUDGED,) if is_same else ()


class _StoredSampling(Record):
    """The part of a run.json that has its temperature and token limit."""

    settings: dict[str, JsonValue] | None = None


def _last_sampling(folder: PersonaFolder) -> Sampling:
    """Return the sampling of the folder's last run, under which a release may have cached its calls."""
    with suppress(EvalkitError, OSError, ValidationError):
        stored = read_json(folder.record, _StoredSampling, own=True).settings or {}
        return Sampling.model_validate({name: stored.get(name) for name in Sampling.model_fields})
    return Sampling()


def _link_prepared_files(run: PersonaFolder, shared: BatchFolder) -> None:
    """Link to the shared blind files and truth, so that the run's folder serves every command."""
    run.root.mkdir(parents=True, exist_ok=True)
    for name in ("blind", "truth"):
        if (link := run.root / name).is_symlink():
            continue
        if link.exists():
            raise EvalkitError(
                f"{link} should be a link to {shared.root / name}, and is a copy. Delete it, and run the "
                "same command again; finished calls are kept."
            )
        link.symlink_to(relpath((shared.root / name).resolve(), run.root.resolve()))
