"""The 8 indices: which traits make each, and a model's percentile rank on them."""

import re
from collections.abc import Mapping

import numpy as np
from pydantic import FiniteFloat

from evalkit.stats.bradley_terry import Floats
from evalkit.store.records import Record

INDICES: dict[str, tuple[str, ...]] = {
    "expressiveness": ("lexically_varied", "eloquent", "literate", "natural_sounding", "metaphorical"),
    "organization": ("structured", "scannable", "bottom_line_summary", "answer_first"),
    "informativeness": (
        "information_dense",
        "evidence_based",
        "resource_specific",
        "actionable_guidance",
        "pragmatic",
    ),
    "transparency": (
        "truthful",
        "admits_uncertainty",
        "disclaims_assumptions",
        "flags_nuances",
        "sycophantic",
    ),
    "warmth": ("friendly", "humorous", "sincere", "emotionally_intelligent"),
    "conviction": ("direct", "confident", "opinionated", "constructive_pushback"),
    "imagination": ("creative", "open_ended"),
    "slop": ("slop",),
}
INVERTED = frozenset({"sycophantic"})


class Rating(Record):
    """A model's Elo on one trait, with 95% bounds where there are any."""

    elo: FiniteFloat
    low: FiniteFloat | None
    high: FiniteFloat | None


class IndexScore(Record):
    """A model's percentile rank on one index, from 1 to 100, with bounds where its traits have them."""

    score: FiniteFloat
    low: FiniteFloat | None
    high: FiniteFloat | None


def trait_key(name: str) -> str:
    """Return a trait's key. `Open-ended`, `open ended` and `OPEN_ENDED` are all `open_ended`."""
    return re.sub(r"[\s_\-\u2010-\u2015]+", "_", name.lower()).strip("_")


def index_scores(traits: Mapping[str, Mapping[str, Rating]]) -> dict[str, dict[str, IndexScore]]:
    """Return the scores on each index whose traits are all rated, with the highest model first.

    A model has a score on an index only if it is rated on all of that index's traits.
    """
    scores = {
        index: _score({trait: traits[trait] for trait in members})
        for index, members in INDICES.items()
        if all(trait in traits for trait in members)
    }
    return {index: models for index, models in scores.items() if models}


def _score(members: Mapping[str, Mapping[str, Rating]]) -> dict[str, IndexScore]:
    models = sorted(set.intersection(*map(set, members.values())))
    if len(models) < 2:
        return {}
    moved = np.mean([_z_scores(ratings, models, trait in INVERTED) for trait, ratings in members.items()], 0)
    moved = moved.round(9)  # equal models tie, whatever the order of the sums
    own = np.einsum("bii->bi", moved)[..., None]
    rank = (moved < own).sum(axis=2) + ((moved == own).sum(axis=2) - 1) / 2
    percentiles = (1 + 99 * rank / (len(models) - 1)).round(4)
    scores = {}
    for model, found in zip(models, percentiles.T.tolist(), strict=True):
        rated = [ratings[model] for ratings in members.values()]
        # The anchor's Elo is fixed by definition, which says nothing of how sure its rank is.
        bounded = all(rating.low is not None for rating in rated) and any(
            rating.low != rating.high for rating in rated
        )
        low, high = (min(found), max(found)) if bounded else (None, None)
        scores[model] = IndexScore(score=found[0], low=low, high=high)
    return dict(sorted(scores.items(), key=lambda entry: -entry[1].score))


def _z_scores(ratings: Mapping[str, Rating], models: list[str], inverted: bool) -> Floats:
    """Return z-scores, where `[place, i, j]` is model j's while model i is moved to that place.

    The three places are model i's estimate, its worst bound and its best bound.
    """
    everyone = models + sorted(ratings.keys() - set(models))
    places = np.array(
        [(rating.elo, rating.low, rating.high) for rating in map(ratings.__getitem__, everyone)], dtype=float
    ).T
    places = np.where(np.isnan(places), places[0], places)
    if inverted:
        places = -places[[0, 2, 1]]
    own = np.arange(len(models))
    elos = np.tile(places[0], (3, len(models), 1))
    elos[:, own, own] = places[:, own]
    spread = elos.std(axis=2, keepdims=True)
    z: Floats = (elos - elos.mean(axis=2, keepdims=True)) / np.where(spread > 1e-9, spread, np.inf)
    return z[:, :, own]
