"""One persona eval before it runs: its spec, and the job of each zone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evalkit.logs import warn
from evalkit.models.model import ModelSettings
from evalkit.models.roles import open_judge, open_subject, require_prices
from evalkit.models.spec import same_model
from evalkit.persona.pipeline import flag_warnings, job_builder
from evalkit.persona.records.jobs import (
    JudgeFiles,
    JudgeJob,
    PostingJob,
    Prepared,
    PrepJob,
    ReviewFiles,
    ReviewJob,
)
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.results import SELF_JUDGED
from evalkit.persona.settings import PersonaSettings


@dataclass(frozen=True)
class Evaluation:
    """The review's and the judge's jobs name no PRs until prep has found them."""

    spec: PersonaSettings
    prep: PrepJob
    review: ReviewJob | PostingJob
    judge: JudgeJob
    warnings: tuple[str, ...]  # known before the start

    @classmethod
    def of(cls, spec: PersonaSettings, warnings: Sequence[str] = ()) -> "Evaluation":
        """Wrong usage shows here, before anything is written."""
        prep, review, judge = (
            job_builder.prep_job(spec),
            job_builder.posting_job(spec) if spec.is_posted else job_builder.review_job(spec),
            job_builder.judge_job(spec),
        )
        model = review.model if isinstance(review, ReviewJob) else None
        require_prices(
            [(judge.judge.model, open_judge), *([(model, open_subject)] if model else [])],
            judge.judge.settings,
        )
        found = (
            *warnings,
            *flag_warnings.idle_source_flags(spec),
            *flag_warnings.idle_call_flags(spec, model, judge.judge.model),
            *flag_warnings.risks(spec, model),
            *([SELF_JUDGED] if model and same_model(model, judge.judge.model) else []),
        )
        warn(found)
        return cls(spec, prep, review, judge, found)

    @property
    def folder(self) -> PersonaFolder:
        return PersonaFolder(self.prep.outdir)

    def on(self, prepared: Prepared, fresh: str | None, around: Sequence[Path] = ()) -> "Evaluation":
        """`around` is what no sandbox may see of the batch that it is in."""
        folder, stems = self.folder, [pull.stem for pull in prepared.pulls]
        private = (*(around or folder.private), *prepared.histories, *filter(None, [self.spec.dataset]))

        def held(settings: ModelSettings) -> ModelSettings:
            return settings.guarding(private).replace(fresh=fresh)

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
        judge = {"pulls": tuple(JudgeFiles.of(folder, stem) for stem in stems)}
        return replace(
            self,
            review=self.review.replace(**review),
            judge=self.judge.with_settings(held).replace(**judge),
        )
