"""The figures on a bench's page, whether they come from a run or from verdicts alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evalkit.bench.questions import definitions
from evalkit.bench.ratings.conclusion import Conclusion, conclude
from evalkit.bench.ratings.diagnostics import JudgeDiagnostics
from evalkit.bench.ratings.differences import PairDifferences, pair_differences, pairs_to_show
from evalkit.bench.ratings.elo import ANCHOR_ELO, Ratings
from evalkit.bench.ratings.indices import Rating
from evalkit.bench.ratings.style_results import StyleControl
from evalkit.bench.ratings.verdicts import VerdictTable
from evalkit.bench.run.results import BenchRun, PersonaShifts


@dataclass(frozen=True)
class PageData:
    """The models, traits and figures that the bench's templates show."""

    models: Sequence[str]
    traits: Mapping[str, str]  # with their definitions, where known
    all_ratings: Ratings
    style: StyleControl | None
    diagnostics: Mapping[str, JudgeDiagnostics]
    warnings: Sequence[str]
    conclusion: Conclusion | None
    differences: Sequence[PairDifferences]
    features: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    shifts: Mapping[str, PersonaShifts] = field(default_factory=dict)

    @cached_property
    def ratings(self) -> Ratings:
        """The ratings that the page ranks models by."""
        return self.all_ratings.drawn_out()

    @cached_property
    def apart(self) -> set[tuple[str, str]]:
        """Each trait and model whose interval leaves out the anchor. Other ratings are greyed out."""
        return {
            (trait, model)
            for trait, ranking in self.ratings.traits.items()
            for model, rating in ranking.items()
            if is_apart(rating)
        }

    # A name may hold any text, so ids, links and file names use these numbers in its place.
    @cached_property
    def model_numbers(self) -> dict[str, int]:
        return {model: number for number, model in enumerate(self.models)}

    @cached_property
    def trait_numbers(self) -> dict[str, int]:
        return {trait: number for number, trait in enumerate(self.traits)}

    def controlled(self, trait: str) -> Mapping[str, Rating]:
        """Return a trait's style-controlled ratings, which are empty if it has none."""
        return self.style.traits.get(trait, {}) if self.style and trait in self.ratings.traits else {}


def is_apart(rating: Rating) -> bool:
    """Return whether a rating's interval leaves out the anchor."""
    return rating.low is not None and rating.high is not None and not rating.low <= ANCHOR_ELO <= rating.high


def page_data_of_run(run: BenchRun) -> PageData:
    return PageData(
        list(run.models),
        run.traits,
        run.ratings,
        run.style,
        run.diagnostics,
        run.warnings,
        run.conclusion,
        run.differences,
        run.features,
        run.shifts,
    )


def page_data_of_ratings(
    ratings: Ratings,
    table: VerdictTable,
    judges: Mapping[str, JudgeDiagnostics],
    warnings: Sequence[str],
    style: StyleControl | None,
) -> PageData:
    traits = {trait: definitions().get(trait, "") for trait in ratings.traits}
    anchor = ratings.anchor
    pairs = pair_differences(
        table, anchor, pairs_to_show(table.models, anchor), ratings.resamples, ratings.seed
    )
    return PageData(
        table.models, traits, ratings, style, judges, warnings, conclude(table, anchor, pairs), pairs
    )
