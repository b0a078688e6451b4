"""Text features by model, for the terminal and as CSV."""

from collections.abc import Mapping
from pathlib import Path

from evalkit.bench.features.counts import FEATURES
from evalkit.report.render.figures import feature_mean
from evalkit.report.render.terminal import print_columns
from evalkit.store.spreadsheet import write_csv
from evalkit.terminal import console

_TITLE = "Text features: mean for one answer"
_MODELS_ACROSS = 4  # more than these get a row each


def print_features(means: Mapping[str, Mapping[str, float]]) -> None:
    """Print each model's mean features. A feature that some model lacks is left out."""
    counted = [feature for feature in FEATURES if all(feature in found for found in means.values())]
    if len(means) <= _MODELS_ACROSS:
        columns = {
            model: [feature_mean(feature, found[feature]) for feature in counted]
            for model, found in means.items()
        }
        print_columns(console(), _TITLE, "feature", counted, columns)
    else:
        columns = {
            feature: [feature_mean(feature, found[feature]) for found in means.values()]
            for feature in counted
        }
        print_columns(console(), _TITLE, "model", list(means), columns)


def write_features_csv(path: Path, means: Mapping[str, Mapping[str, float]]) -> None:
    write_csv(path, ["model", *FEATURES], ([model, *map(means[model].get, FEATURES)] for model in means))
