import re

import pytest
from rich.cells import cell_len
from rich.console import Console

from evalkit.bench.features.counts import FEATURES, mean_features
from evalkit.bench.ratings.elo import rate
from evalkit.bench.ratings.indices import INDICES
from evalkit.bench.ratings.verdicts import verdict_table
from evalkit.report.bench import features, ratings
from tests.support.verdicts import played, simulated

TRAITS = [trait for members in INDICES.values() for trait in members]


@pytest.fixture(params=[80, 120])
def printed(request, monkeypatch, capsys):
    for module in (ratings, features):
        monkeypatch.setattr(module, "console", lambda: Console(width=request.param, markup=False))

    def printed():
        text = capsys.readouterr().out
        assert max(map(cell_len, text.splitlines())) <= request.param
        return text

    return printed


def names(models):
    return ["base", *(f"an-instruct-model-70b-2024-v{at:02}" for at in range(1, models))]


@pytest.mark.parametrize(("models", "traits"), [(2, 1), (50, 1), (2, 30), (50, 30)])
def test_every_rating_and_index_fits_the_terminal_on_its_models_line(printed, models, traits):
    elos = {name: 1000 + 5 * at for at, name in enumerate(names(models))}
    rows = [row for trait in TRAITS[:traits] for row in simulated(elos, 12 * models, trait=trait)]
    found = rate(verdict_table(rows), "base", resamples=3)
    ratings.print_ratings(found)
    ratings.print_indices(found)
    text, last = printed(), names(models)[-1]
    own = " ".join(line for line in text.splitlines() if line.startswith(last))
    figures = [
        tuple(by_model[last].model_dump().values()) for by_model in (found.traits | found.indices).values()
    ]
    assert len(found.indices) == (8 if traits == 30 else 0)
    assert all(re.search(r"{} +\(?{} to {}".format(*map(round, figure)), own) for figure in figures)
    assert all(name in text for name in [*found.traits, *found.indices])


@pytest.mark.parametrize("models", [2, 4, 50])
def test_every_feature_and_model_fits_the_terminal(printed, models):
    features.print_features(mean_features((name, "word " * 1234) for name in names(models)))
    text = printed()
    assert all(name in text for name in [*FEATURES, *names(models)])
    assert text.count("6,169") == models


def test_a_long_name_folds_and_a_missing_interval_is_said(printed):
    ratings.print_ratings(rate(verdict_table(played(("base", "模" * 150, "A", 1))), "base", resamples=0))
    text = printed()
    assert text.count("模") == 150
    assert re.search("809 +none", text)
