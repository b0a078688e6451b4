"""The leaderboard's columns, and the rows of a model's profile."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor

from evalkit.bench.features.counts import FEATURES
from evalkit.bench.ratings.elo import ANCHOR_ELO
from evalkit.bench.ratings.indices import INDICES, IndexScore, Rating
from evalkit.report.bench import view
from evalkit.report.bench.page_data import PageData, is_apart
from evalkit.report.render import charts, figures


@dataclass(frozen=True)
class Figure:
    """One model's value in one column, with its interval, as numbers and as text."""

    value: float
    text: str
    span: str = ""
    bounds: tuple[float, float] | None = None
    is_unclear: bool = False  # it cannot be told from the anchor's, and is greyed out


@dataclass(frozen=True)
class LeaderboardColumn:
    """An index, a trait or a feature: a column of the leaderboard, or a row of a profile."""

    name: str
    unit: str
    axis: charts.Axis
    figures: Mapping[str, Figure]  # by model
    trait: str | None = None
    controlled: bool = False


def columns(page_data: PageData) -> list[LeaderboardColumn]:
    """Return the leaderboard's columns: the indices, and then each trait that none of them covers."""
    covered = {trait for index in page_data.ratings.indices for trait in INDICES.get(index, ())}
    return [*_indices(page_data), *(column for column in _traits(page_data) if column.trait not in covered)]


def ranked(page_data: PageData, by: LeaderboardColumn) -> list[str]:
    """Return the models from highest to lowest in one column. Those that it does not rate come last."""
    rated = sorted(by.figures, key=lambda model: -by.figures[model].value)
    return [*rated, *(model for model in page_data.models if model not in by.figures)]


def profile(page_data: PageData) -> dict[str, list[LeaderboardColumn]]:
    """Return the rows of a model's profile, in groups. A group's rows are drawn under one axis."""
    groups = {
        "Indices": _indices(page_data),
        "Traits": _traits(page_data),
        "Text features": list(_features(page_data)),
    }
    return {name: measures for name, measures in groups.items() if measures}


def marks(measure: LeaderboardColumn, models: Sequence[str]) -> str:
    """Return a profile row's data as JSON, for bench.js.

    Each model has its figure, its interval, and the positions of the dot and of the interval's two ends.
    """

    def mark(found: Figure) -> list[str]:
        places = (found.value, *(found.bounds or (found.value, found.value)))
        return [found.text, found.span, *map(measure.axis.across, places)]

    cells = [mark(measure.figures[model]) if model in measure.figures else None for model in models]
    return json.dumps(cells, separators=(",", ":"))


def _indices(page_data: PageData) -> list[LeaderboardColumn]:
    def figure(index: str, model: str, found: IndexScore) -> Figure:
        has_gap = any((trait, model) in page_data.apart for trait in INDICES.get(index, ()))
        is_unclear = not has_gap or view.bounds(found) == (1, 100)
        return Figure(found.score, view.whole(found.score), view.span(found), view.bounds(found), is_unclear)

    return [
        LeaderboardColumn(
            view.label(index),
            "percentile",
            view.RANKS,
            {model: figure(index, model, score) for model, score in scores.items()},
        )
        for index, scores in page_data.ratings.indices.items()
    ]


def _traits(page_data: PageData) -> list[LeaderboardColumn]:
    def figure(model: str, rating: Rating) -> Figure:
        span = "anchor" if model == page_data.ratings.anchor else view.span(rating)
        return Figure(rating.elo, view.whole(rating.elo), span, view.bounds(rating), not is_apart(rating))

    rankings = [
        (trait, controlled, ranking)
        for trait, plain in page_data.ratings.traits.items()
        for controlled, ranking in ((False, plain), (True, page_data.controlled(trait)))
        if ranking
    ]
    axis = _tight_axis([rating for *_, ranking in rankings for rating in ranking.values()])
    return [
        LeaderboardColumn(
            view.label(trait),
            "Elo, style-controlled" if controlled else "Elo",
            axis,
            {model: figure(model, rating) for model, rating in ranking.items()},
            trait,
            controlled,
        )
        for trait, controlled, ranking in rankings
    ]


def _tight_axis(ratings: Sequence[Rating]) -> charts.Axis:
    """Return one axis for all traits, ending just past the ratings.

    Evenly spaced ticks could leave half of it empty.
    """
    ends = [end for rating in ratings for end in (rating.elo, *(view.bounds(rating) or ()))]
    low, high = min([ANCHOR_ELO - 100, *ends]), max([ANCHOR_ELO + 100, *ends])
    return charts.Axis((100 * floor(low / 100), ANCHOR_ELO, 100 * ceil(high / 100)), view.whole, ANCHOR_ELO)


def _features(page_data: PageData) -> Iterator[LeaderboardColumn]:
    for feature in FEATURES:
        if means := {
            model: found[feature] for model, found in page_data.features.items() if feature in found
        }:
            axis = charts.Axis((0, max(means.values()) or 1), lambda tick: "highest" if tick else "0")
            written = {
                model: Figure(mean, figures.feature_mean(feature, mean)) for model, mean in means.items()
            }
            yield LeaderboardColumn(view.label(feature), "mean", axis, written)
