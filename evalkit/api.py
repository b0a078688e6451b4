"""evalkit's public Python API: ratings from pairwise verdicts, and the text features of answers.

    from evalkit import api

    ratings = api.rate("verdicts.csv", anchor="small")
    ratings.traits["humorous"]["large"].elo

Input that cannot be used raises `EvalkitError`, whose message names the cause and the remedy.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isnan
from numbers import Real
from pathlib import Path
from typing import Literal

from evalkit.bench import features as _features
from evalkit.bench import ratings as _ratings
from evalkit.bench import verdicts as _verdicts
from evalkit.bench.indices import IndexScore, Rating
from evalkit.bench.ratings import Ratings
from evalkit.errors import EvalkitError

__all__ = ["EvalkitError", "IndexScore", "Rating", "Ratings", "mean_features", "rate", "text_features"]


def rate(
    verdicts: str | os.PathLike[str] | Iterable[Mapping[str, object]],
    *,
    anchor: str,
    resamples: int = 1000,
    seed: int = 0,
    resample: Literal["verdicts", "questions"] = "verdicts",
) -> Ratings:
    """Elo ratings and indices with 95% intervals, as `evalkit bench rate` gives them.

    `verdicts` is a CSV or JSONL file, or dicts with trait, question, model_a, model_b and winner
    ("A", "B" or "tie"). Read the result's `warnings`: they are not printed.
    """
    if isinstance(verdicts, str | os.PathLike):
        table = _verdicts.read_verdicts(Path(verdicts))
    else:
        rows = _cells(verdicts, _verdicts.Verdict._fields[:5])
        table = _verdicts.verdict_table(_verdicts.Verdict(*row) for row in rows)
    return _ratings.rate(table, str(anchor), resamples, seed, resample)


def text_features(text: str) -> dict[str, float]:
    """The 21 features of one Markdown answer."""
    if not isinstance(text, str):
        raise EvalkitError(f"the answer is a {type(text).__name__}. Give a string.")
    return _features.text_features(text)


def mean_features(
    responses: str | os.PathLike[str] | Iterable[Mapping[str, object]],
) -> dict[str, dict[str, float]]:
    """`{model: {feature: mean}}`, from a JSONL file or from dicts with model and response."""
    if isinstance(responses, str | os.PathLike):
        return _features.mean_features(_features.read_responses([Path(responses)]))
    return _features.mean_features((model, text) for model, text in _cells(responses, ("model", "response")))


def _cells(rows: Iterable[Mapping[str, object]], keys: Sequence[str]) -> Iterator[list[str]]:
    remedy = f"Give a path, or dicts with {', '.join(keys)}."
    if not isinstance(rows, Iterable):
        raise EvalkitError(f"a {type(rows).__name__} holds no rows. {remedy}")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise EvalkitError(f"row {number} is a {type(row).__name__}. {remedy}")
        values = [row.get(key) for key in keys]
        for key, value in zip(keys, values, strict=True):
            # A data frame marks a gap with NaN, which must not become a model named "nan".
            if not isinstance(value, str) and (not isinstance(value, Real) or isnan(value)):
                raise EvalkitError(f"row {number} has no text for {key}. {remedy}")
        yield [str(value) for value in values]
