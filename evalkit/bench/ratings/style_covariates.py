"""Length and Markdown as covariates of a verdict, and which of them a trait's verdicts can measure."""

from dataclasses import dataclass

import numpy as np

from evalkit.bench.features.counts import ANSWER_CHARS, text_features
from evalkit.models.output import without_thinking
from evalkit.stats.bootstrap import Codes
from evalkit.stats.bradley_terry import Floats

COVARIATES = ("length", "headings", "lists", "bold")

# These are shares of a covariate's sum of squares.
_NOTHING_LEFT = 0.001
_LITTLE_LEFT = 0.05


@dataclass(frozen=True)
class CovariateChoice:
    """The covariates that a trait's verdicts can and cannot measure, as positions in COVARIATES.

    A covariate that is in neither list does not vary, or only repeats the kept ones.
    """

    kept: list[int]
    confounded: list[int]  # as good as fixed for each model
    weak: bool  # the model explains nearly all of a kept one


def style_of(answer: str) -> list[float]:
    """Return an answer's counts, in the order of COVARIATES. Length includes code, which a judge sees too."""
    features = text_features(answer[:ANSWER_CHARS], partial=True)
    return [len(without_thinking(answer).strip()), *(features[name] for name in COVARIATES[1:])]


def contrasts(first: Floats, second: Floats) -> Floats:
    """Return the difference of two counts over their sum, as Arena-Hard does.

    Unlike there it is never centred, since equal style must give 0.
    """
    found: Floats = (first - second) / (first + second + 1)
    return found


def usual_contrasts(models: Codes, styles: Floats) -> Floats:
    """Return the contrasts as they would be if every answer had its model's mean style.

    `styles` is indexed by covariate, side and row.
    """
    answers = np.bincount(models.ravel())
    means = np.array([np.bincount(models.ravel(), style.ravel()) / answers for style in styles])
    return contrasts(means[:, models[0]], means[:, models[1]])


def choose(products: Floats, beyond_models: Floats, unusual: Floats) -> CovariateChoice:
    """Take the covariates in order, each if it adds to the models and to those already taken.

    `products` are the contrasts' sums of squares and products, and `beyond_models` what the models leave of
    them. `unusual` is each one's sum of squares about `usual_contrasts`. It is needed because a contrast is
    not linear: styles that are fixed for each model still leave a remainder beyond the models.
    """
    kept: list[int] = []
    confounded, weak = [], False
    for at, total in enumerate(products.diagonal()):
        if _unexplained(products, at, kept) <= _NOTHING_LEFT * total:
            continue
        own = min(_unexplained(beyond_models, at, kept), unusual[at]) / total
        if own <= _NOTHING_LEFT:
            confounded.append(at)
        else:
            kept.append(at)
            weak |= bool(own < _LITTLE_LEFT)
    return CovariateChoice(kept, confounded, weak)


def _unexplained(products: Floats, at: int, others: list[int]) -> float:
    """Return the part of one covariate's sum of squares that the others do not explain."""
    shared = products[others, at]
    return float(products[at, at] - shared @ np.linalg.solve(products[np.ix_(others, others)], shared))
