"""The figures on a bench's page, whether they come from a run or from verdicts alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evalkit.bench.questions import definitions
from evalkit.bench.ratings.diagnostics import JudgeDiagnostics
from evalkit.bench.ratings.elo import Ratings
from evalkit.bench.ratings.indices import Rating
from evalkit.bench.ratings.style_results import StyleControl
from evalkit.bench.run.results import BenchRun, PersonaShifts


@dataclass(frozen=True)
class PageData:
    """The models, traits and figures that the bench's templates show."""

    models: Sequence[str]
    traits: Mapping[str, str]  # with their definitions, where known
    ratings: Ratings
    style: StyleControl | None
    diagnostics: Mapping[str, JudgeDiagnostics]
    warnings: Sequence[str]
    features: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    shifts: Mapping[str, PersonaShifts] = field(default_factory=dict)

    # A name may hold any text, so ids, links and file names use these numbers in its place.
    @cached_property
    def model_numbers(self) -> dict[str, int]:
        return {model: number for number, model in enumerate(self.models)}

    @cached_property
    def trait_numbers(self) -> dict[str, int]:
        return {trait: number for number, trait in enumerate(self.traits)}

    def controlled(self, trait: str) -> Mapping[str, Rating]:
        """Return a trait's style-controlled ratings, which are empty if it has none."""
        return self.style.traits.get(trait, {}) if self.style else {}


def page_data_of_run(run: BenchRun) -> PageData:
    return PageData(
        list(run.models),
        run.traits,
        run.ratings,
        run.style,
        run.diagnostics,
        run.warnings,
        run.features,
        run.shifts,
    )


def page_data_of_ratings(
    ratings: Ratings,
    models: Sequence[str],
    judges: Mapping[str, JudgeDiagnostics],
    warnings: Sequence[str],
    style: StyleControl | None,
) -> PageData:
    traits = {trait: definitions().get(trait, "") for trait in ratings.traits}
    return PageData(models, traits, ratings, style, judges, warnings)
