import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata, zscore

from evalkit.bench.ratings.indices import INDICES, INVERTED, Rating, index_scores, trait_key


def trait(margin=0, **elos):
    return {model: Rating(elo=elo, low=elo - margin, high=elo + margin) for model, elo in elos.items()}


def scores(index):
    return {model: found.score for model, found in index.items()}


def test_thirty_traits_make_eight_indices():
    members = [name for names in INDICES.values() for name in names]
    assert (len(INDICES), len(members), len(set(members))) == (8, 30, 30)


@pytest.mark.parametrize(
    "name", ["open_ended", "Open-Ended", " OPEN  ENDED ", "open\u00a0ended", "open‑ended"]
)
def test_a_trait_is_read_in_any_spelling(name):
    assert trait_key(name) == "open_ended"


def test_ranks_run_from_1_to_100_and_ties_are_averaged():
    found = index_scores({"slop": trait(a=900, b=1000, c=1000, d=1700)})
    assert scores(found["slop"]) == {"d": 100, "b": 50.5, "c": 50.5, "a": 1}


def test_sycophancy_counts_against_transparency():
    traits = {name: trait(a=1000, b=1000) for name in INDICES["transparency"]}
    assert scores(index_scores(traits)["transparency"]) == {"a": 50.5, "b": 50.5}
    traits["sycophantic"] = trait(a=1000, b=1200)
    assert scores(index_scores(traits)["transparency"]) == {"a": 100, "b": 1}


def test_an_index_needs_all_its_traits_and_a_model_needs_them_too():
    creative = trait(a=1000, b=1100, c=1200)
    assert index_scores({"creative": creative}) == {}
    found = index_scores({"creative": creative, "open_ended": trait(a=1000, b=1100)})
    assert scores(found["imagination"]) == {"b": 100, "a": 1}
    assert index_scores({"creative": creative, "open_ended": trait(a=1000, z=1100)}) == {}


def test_one_model_moves_at_a_time():
    found = index_scores({"slop": trait(a=1000, b=1100, c=1200, d=1300, margin=150)})["slop"]
    assert found["b"].model_dump() == {"score": 34, "low": 1, "high": 67}


def test_a_trait_without_bounds_leaves_its_index_without():
    unbounded = {"a": Rating(elo=1000, low=None, high=None), "b": Rating(elo=1100, low=None, high=None)}
    found = index_scores({"creative": trait(a=1000, b=1100), "open_ended": unbounded})
    assert found["imagination"]["b"].model_dump() == {"score": 100, "low": None, "high": None}


@settings(max_examples=25)
@given(st.integers(3, 8), st.integers(0, 1000))
def test_scores_and_bounds_follow_the_three_steps(models, seed):
    random, names = np.random.default_rng(seed), INDICES["transparency"]
    elos = random.normal(1000, 100, (len(names), models))
    lows, highs = elos - random.uniform(0, 90, elos.shape), elos + random.uniform(0, 90, elos.shape)
    signs = np.array([[-1 if name in INVERTED else 1] for name in names])
    traits = {
        name: {str(m): Rating(elo=elos[t, m], low=lows[t, m], high=highs[t, m]) for m in range(models)}
        for t, name in enumerate(names)
    }
    for model, found in index_scores(traits)["transparency"].items():
        ranks = []
        for place in (elos, np.where(signs > 0, lows, highs), np.where(signs > 0, highs, lows)):
            moved = np.where(np.arange(models) == int(model), place, elos)
            ranks.append(
                1
                + 99 * (rankdata((signs * zscore(moved, axis=1)).mean(axis=0))[int(model)] - 1) / (models - 1)
            )
        assert (found.score, found.low, found.high) == pytest.approx(
            (ranks[0], min(ranks), max(ranks)), abs=1e-4
        )
