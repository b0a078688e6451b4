"""The leaderboard's columns, and the rows of a model's profile."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor

from evalkit.bench.features.counts import FEATURES
from evalkit.bench.ratings.elo import ANCHOR_ELO
from evalkit.bench.ratings.indices import INDICES, IndexScore, Rating
from evalkit.report.bench import view
from evalkit.report.bench.page_data import PageData
from evalkit.report.render import charts, figures


@dataclass(frozen=True)
class Figure:
    value: float
    text: str
    span: str = ""
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True)
class LeaderboardColumn:
    """An index, a trait or a feature: a column of the leaderboard, or a row of a profile."""

    name: str
    unit: str
    axis: charts.Axis
    figures: Mapping[str, Figure]  # by model
    trait: str | None = None
    controlled: bool = False


def columns(board: PageData) -> list[LeaderboardColumn]:
    """The indices, and then each trait that none of them covers."""
    covered = {trait for index in board.ratings.indices for trait in INDICES.get(index, ())}
    return [*_indices(board), *(one for one in _traits(board) if one.trait not in covered)]


def ranked(board: PageData, by: LeaderboardColumn) -> list[str]:
    rated = sorted(by.figures, key=lambda model: -by.figures[model].value)
    return [*rated, *(model for model in board.models if model not in by.figures)]


def profile(board: PageData) -> dict[str, list[LeaderboardColumn]]:
    """The measures of a group share the axis that heads it."""
    groups = {"Indices": _indices(board), "Traits": _traits(board), "Text features": list(_features(board))}
    return {name: measures for name, measures in groups.items() if measures}


def marks(measure: LeaderboardColumn, models: Sequence[str]) -> str:
    """For bench.js, by model: the figure, its interval, and the places of the dot and the interval's ends."""

    def mark(found: Figure) -> list[str]:
        places = (found.value, *(found.bounds or (found.value, found.value)))
        return [found.text, found.span, *map(measure.axis.across, places)]

    cells = [mark(measure.figures[model]) if model in measure.figures else None for model in models]
    return json.dumps(cells, separators=(",", ":"))


def _indices(board: PageData) -> list[LeaderboardColumn]:
    def figure(found: IndexScore) -> Figure:
        return Figure(found.score, view.whole(found.score), view.span(found), view.bounds(found))

    return [
        LeaderboardColumn(
            view.label(index),
            "percentile",
            view.RANKS,
            {model: figure(score) for model, score in scores.items()},
        )
        for index, scores in board.ratings.indices.items()
    ]


def _traits(board: PageData) -> list[LeaderboardColumn]:
    def figure(model: str, rating: Rating) -> Figure:
        span = "anchor" if model == board.ratings.anchor else view.span(rating)
        return Figure(rating.elo, view.whole(rating.elo), span, view.bounds(rating))

    rankings = [
        (trait, controlled, ranking)
        for trait, plain in board.ratings.traits.items()
        for controlled, ranking in ((False, plain), (True, board.controlled(trait)))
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
    """Every trait shares it, and evenly spaced ticks could leave half of it empty."""
    ends = [end for rating in ratings for end in (rating.elo, *(view.bounds(rating) or ()))]
    low, high = min([ANCHOR_ELO - 100, *ends]), max([ANCHOR_ELO + 100, *ends])
    return charts.Axis((100 * floor(low / 100), ANCHOR_ELO, 100 * ceil(high / 100)), view.whole, ANCHOR_ELO)


def _features(board: PageData) -> Iterator[LeaderboardColumn]:
    for feature in FEATURES:
        if means := {model: found[feature] for model, found in board.features.items() if feature in found}:
            axis = charts.Axis((0, max(means.values()) or 1), lambda tick: "highest" if tick else "0")
            written = {
                model: Figure(mean, figures.feature_mean(feature, mean)) for model, mean in means.items()
            }
            yield LeaderboardColumn(view.label(feature), "mean", axis, written)
