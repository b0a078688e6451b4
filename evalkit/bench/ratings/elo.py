"""Elo ratings with intervals for each trait of a verdict table, and the indices that follow from them."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain
from threading import Event
from typing import TypeVar

import numpy as np
from pydantic import model_validator
from threadpoolctl import threadpool_limits

from evalkit.bench.ratings.indices import INDICES, IndexScore, Rating, index_scores
from evalkit.bench.ratings.result_warnings import TraitEvidence, rating_warnings
from evalkit.bench.ratings.verdicts import VerdictTable, rows_by_code
from evalkit.bench.records import RecordWithWarnings
from evalkit.bench.settings import MAX_RESAMPLES, BenchSettings, Resample
from evalkit.bench.upgrade import drop_anchor_bounds
from evalkit.errors import EvalkitError
from evalkit.names import listed
from evalkit.progress import progress
from evalkit.stats import bootstrap, bradley_terry
from evalkit.stats.bradley_terry import Floats

ANCHOR_ELO = 1000
MAX_MODELS = 1000
MAX_TRAITS = 1000
ELO_PER_LOG_ODDS = 400 / np.log(10)
_BENCH_ORDER = {trait: place for place, trait in enumerate(chain(*INDICES.values()))}

_Given = TypeVar("_Given")
_Found = TypeVar("_Found")


class Ratings(RecordWithWarnings):
    """Elo ratings as `traits[trait][model]`, and percentile ranks as `indices[index][model]`.

    In both, the highest model comes first.
    """

    traits: dict[str, dict[str, Rating]]
    indices: dict[str, dict[str, IndexScore]]
    verdicts: dict[str, dict[str, int]]  # by trait and model
    redraws: dict[str, int]  # by trait: resamples drawn again because they were disconnected
    anchor: str
    resample: Resample
    resamples: int
    seed: int

    _upgrade_indices = model_validator(mode="before")(drop_anchor_bounds)


@dataclass(frozen=True)
class _Trait:
    """One trait's verdicts, with its models and questions numbered from 0."""

    name: str
    models: list[str]
    outcomes: bootstrap.VerdictCells
    question: bootstrap.Codes


def rate(
    table: VerdictTable,
    anchor: str,
    resamples: int = BenchSettings.resamples,
    seed: int = BenchSettings.seed,
    resample: Resample = BenchSettings.resample,
) -> Ratings:
    """Rate every trait. The caller shows the result's `warnings`.

    A trait's result depends on its own verdicts and the seed: not on their order, other traits or the cores.
    """
    _check_arguments(table, anchor, resamples, seed, resample)
    traits = {
        name: _trait(table, name, rows, anchor)
        for name, rows in zip(table.traits, rows_by_code(table.trait), strict=True)
    }
    rated = for_each_trait(
        "Rating traits",
        traits,
        lambda trait, stop: _rate_trait(trait, anchor, resamples, seed, resample, stop),
    )
    ratings = {name: evidence.ratings for name, evidence in rated.items()}
    return Ratings(
        traits=ratings,
        indices=index_scores(ratings),
        verdicts={name: evidence.verdicts for name, evidence in rated.items()},
        redraws={name: evidence.redraws for name, evidence in rated.items()},
        notices=tuple(rating_warnings(rated, anchor, resamples)),
        anchor=anchor,
        resample=resample,
        resamples=resamples,
        seed=seed,
    )


def for_each_trait(
    label: str, traits: Mapping[str, _Given], work: Callable[[_Given, Event], _Found]
) -> dict[str, _Found]:
    """Call `work` for each trait on all cores, and return the results in the bench's order of traits.

    `work` also gets an event, which is set when it should give up.
    """
    names = sorted(traits, key=lambda name: _BENCH_ORDER.get(name, len(_BENCH_ORDER)))
    stop, found = Event(), {}
    # One BLAS thread: the matrices are small, and more threads would change the last digits.
    with (
        progress(label, len(names)) as advance,
        threadpool_limits(1, user_api="blas"),
        ThreadPoolExecutor(_cores()) as pool,
    ):
        try:
            for name, result in zip(names, pool.map(lambda key: work(traits[key], stop), names), strict=True):
                found[name] = result
                advance()
        finally:
            stop.set()
    return found


def trait_random(trait: str, seed: int) -> np.random.Generator:
    """Return a random generator that depends only on the trait's name and the seed."""
    return np.random.Generator(
        np.random.SFC64([seed, *hashlib.sha256(trait.encode(errors="replace")).digest()])
    )


def ranked(
    models: Sequence[str], anchor: str, strengths: Floats, resampled: Floats | None, questions: int | None
) -> dict[str, Rating]:
    """Turn strengths in log odds into Elo ratings with intervals, the highest first.

    `questions` is the number of questions if they were resampled, and None if verdicts were.
    """

    def on_elo_scale(strengths: Floats) -> Floats:
        elos: Floats = ELO_PER_LOG_ODDS * (strengths - strengths[..., [models.index(anchor)]])
        return elos + ANCHOR_ELO

    elos = on_elo_scale(strengths)
    lows: Sequence[float | None] = [None] * len(elos)
    highs = lows
    if resampled is not None:
        lows, highs = np.round(bootstrap.interval(on_elo_scale(resampled), elos, questions), 4).tolist()
    ratings = {
        model: Rating(elo=elo, low=low, high=high)
        for model, elo, low, high in zip(models, elos.round(4).tolist(), lows, highs, strict=True)
    }
    return dict(sorted(ratings.items(), key=lambda entry: -entry[1].elo))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _check_arguments(table: VerdictTable, anchor: str, resamples: int, seed: int, resample: str) -> None:
    if resample not in ("verdicts", "questions"):
        raise EvalkitError(f'cannot resample "{resample}". Choose verdicts or questions.')
    if not all(isinstance(number, int | np.integer) and number >= 0 for number in (resamples, seed)):
        raise EvalkitError(f"resamples is {resamples!r} and seed is {seed!r}. Give whole numbers, 0 or more.")
    if resamples > MAX_RESAMPLES:
        raise EvalkitError(f"{resamples:,} resamples are over the limit of {MAX_RESAMPLES:,}. Ask for fewer.")
    for kind, names, limit in (("models", table.models, MAX_MODELS), ("traits", table.traits, MAX_TRAITS)):
        if len(names) > limit:
            raise EvalkitError(
                f"the verdicts name {len(names):,} {kind}, over the limit of {limit:,}. "
                "Check that the columns are the right ones, or split the table."
            )
    if anchor not in table.models:
        by_lower = {model.lower()[:200]: model for model in table.models}
        near = get_close_matches(anchor.lower(), by_lower, n=1)
        hint = f'Did you mean "{by_lower[near[0]]}"? ' if near else ""
        raise EvalkitError(
            f'the anchor "{anchor}" is in no verdict. {hint}Choose from: {listed(table.models, 20)}.'
        )


def _trait(table: VerdictTable, name: str, rows: bootstrap.Codes, anchor: str) -> _Trait:
    codes, sides = np.unique(np.concatenate([table.model_a[rows], table.model_b[rows]]), return_inverse=True)
    models = [table.models[code] for code in codes]
    if anchor not in models:
        raise EvalkitError(
            f'the anchor "{anchor}" has no verdict on the trait {name}. '
            f"Add some, or choose a model that every trait has. This one has: {listed(models, 20)}."
        )
    outcomes = bootstrap.VerdictCells.of(
        len(models), sides[: len(rows)], sides[len(rows) :], table.points[rows]
    )
    groups = bradley_terry.groups(outcomes.wins())
    if len(groups) > 1:
        named = [f"[{listed([models[member] for member in group], 10)}]" for group in groups]
        raise EvalkitError(
            f"on the trait {name}, {len(groups)} groups of models never met: {listed(named, 10)}. "
            "They have no common scale. Add verdicts between the groups, or rate each on its own."
        )
    return _Trait(name, models, outcomes, np.unique(table.question[rows], return_inverse=True)[1])


def _rate_trait(
    trait: _Trait, anchor: str, resamples: int, seed: int, resample: Resample, stop: Event
) -> TraitEvidence:
    wins = trait.outcomes.wins()
    questions = int(trait.question.max()) + 1 if resample == "questions" else None
    draw = (
        bootstrap.by_cluster(trait.outcomes, trait.question)
        if questions
        else bootstrap.by_verdict(trait.outcomes)
    )
    random = trait_random(trait.name, seed)
    batches, redraws = [], 0
    try:
        full = bradley_terry.fit(wins)
        for strengths, dropped in bootstrap.refits(draw, full, 0 if questions == 1 else resamples, random):
            if stop.is_set():
                raise InterruptedError
            batches.append(strengths)
            redraws += dropped
    except (bradley_terry.NoConvergenceError, np.linalg.LinAlgError) as cause:
        raise EvalkitError(
            f"the fit of the trait {trait.name} did not converge. Add verdicts between close models."
        ) from cause

    resampled = np.concatenate(batches) if 0 < resamples == sum(map(len, batches)) else None
    won, lost = wins.sum(axis=1), wins.sum(axis=0)
    return TraitEvidence(
        ratings=ranked(trait.models, anchor, full.strengths, resampled, questions),
        verdicts=dict(zip(trait.models, (won + lost).astype(int).tolist(), strict=True)),
        one_sided=[trait.models[model] for model in np.flatnonzero(won * lost == 0)],
        questions=questions,
        redraws=redraws,
    )
