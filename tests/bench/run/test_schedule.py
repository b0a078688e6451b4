from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkit.bench.ratings.elo import rate
from evalkit.bench.ratings.result_warnings import thin_links
from evalkit.bench.ratings.verdicts import Verdict, verdict_table
from evalkit.bench.run.schedule import Contestants, ScheduledPair, schedule
from evalkit.stats.bradley_terry import groups


def field(models, judges=1, questions=30, anchor_factor=2):
    names = (
        [f"{kind}{n}" for n in range(count)]
        for kind, count in zip("mjq", (models, judges, questions), strict=True)
    )
    return Contestants(next(names), "m0", *names, anchor_factor)


def appearances(comparisons):
    return Counter(model for c in comparisons for model in (c.model_a, c.model_b))


shapes = given(
    models=st.integers(2, 9),
    judges=st.integers(1, 4),
    questions=st.integers(1, 8),
    wanted=st.integers(1, 30),
    seed=st.integers(0, 99).map(str),
)


@shapes
@settings(max_examples=150)
def test_every_model_reaches_its_target_in_one_group_with_no_repeat(models, judges, questions, wanted, seed):
    players = field(models, judges, questions)
    drawn = schedule(players, wanted, seed)
    assert all(appearances(drawn)[model] >= target for model, target in players.targets(wanted).items())
    assert len({(frozenset((c.model_a, c.model_b)), c.question, c.judge) for c in drawn}) == len(drawn)
    met = np.zeros((models, models))
    for c in drawn:
        met[int(c.model_a[1:]), int(c.model_b[1:])] = 1
    assert not met.trace()
    assert len(groups(met + met.T)) == 1


@shapes
@settings(max_examples=150)
def test_a_model_added_later_brings_only_its_own_comparisons(models, judges, questions, wanted, seed):
    before = schedule(field(models, judges, questions), wanted, seed)
    assert schedule(field(models, judges, questions), wanted, seed, before) == before
    after = schedule(field(models + 1, judges, questions), wanted, seed, before)
    assert after[: len(before)] == before
    assert all(f"m{models}" in (c.model_a, c.model_b) for c in after[len(before) :])


@pytest.mark.parametrize(("models", "judges"), [(3, 2), (4, 3), (10, 3), (25, 5)])
def test_judges_questions_and_sides_are_spread_evenly_and_the_anchor_gets_double(models, judges):
    players = field(models, judges)
    drawn = schedule(players, 60, "0")
    assert appearances(drawn) == dict.fromkeys(players.models, 60) | {"m0": 120}
    for model in players.models:
        own = [c for c in drawn if model in (c.model_a, c.model_b)]
        for judge in players.judges:
            judged = [c for c in own if c.judge == judge]
            assert abs(len(judged) - len(own) / judges) <= 1
            assert abs(sum(c.model_a == model for c in judged) - len(judged) / 2) <= 1.5
        asked = Counter(c.question for c in own)
        assert all(abs(asked[question] - len(own) / 30) <= 1 for question in players.questions)


def test_a_newcomer_meets_the_whole_field_and_every_judge():
    before = schedule(field(6, 3), 60, "0")
    added = schedule(field(7, 3), 60, "0", before)[len(before) :]
    assert appearances(added).keys() == set(field(7).models)
    assert Counter(c.judge for c in added) == {"j0": 20, "j1": 20, "j2": 20}


def test_a_model_that_leaves_takes_its_comparisons_and_the_rest_are_topped_up():
    before = schedule(field(5), 20, "0")
    after = schedule(field(4), 20, "0", before)
    assert {c for c in before if "m4" not in c} <= set(after)
    assert appearances(after).keys() == set(field(4).models)
    assert min(appearances(after).values()) >= 20


def test_the_target_is_lowered_to_what_fits():
    assert appearances(schedule(field(2), 60, "0")) == {"m0": 30, "m1": 30}


def test_the_anchor_factor_can_be_changed():
    assert appearances(schedule(field(5, anchor_factor=1), 12, "0"))["m0"] == 12
    assert appearances(schedule(field(5, anchor_factor=3), 12, "0"))["m0"] == 36


def test_the_seed_decides_the_schedule_and_the_order_of_names_does_not():
    players = field(5, 2)
    mirrored = Contestants(players.models[::-1], "m0", players.judges[::-1], players.questions[::-1], 2)
    assert schedule(players, 10, "0") == schedule(mirrored, 10, "0") != schedule(players, 10, "1")


def judged(drawn, elos, random, trait="t"):
    leads = [(elos[c.model_a] - elos[c.model_b]) * np.log(10) / 400 for c in drawn]
    winners = np.where(random.logistic(size=len(drawn)) < leads, "A", "B").tolist()
    return [Verdict(trait, *c[:3], winner) for c, winner in zip(drawn, winners, strict=True)]


@cache
def error_of_the_last_two(drawn, models):
    """Each of 200 trials is a trait of its own, so that one call rates them all."""
    random, truths, rows = np.random.default_rng(0), {}, []
    for trial in map(str, range(200)):
        truths[trial] = dict(zip(models, [1000, *random.normal(1000, 120, len(models) - 1)], strict=True))
        rows += judged(drawn, truths[trial], random, trial)
    found = rate(verdict_table(rows), "m0", 0).traits
    errors = [
        found[trial][model].elo - elos[model] for trial, elos in truths.items() for model in models[-2:]
    ]
    return np.sqrt(np.mean(np.square(errors)))


def as_released(players):
    """The first release paired the last two with each other until they reached their targets."""
    *_, one, other = players.models
    late = [ScheduledPair(q, one, other, judge) for q in players.questions for judge in players.judges]
    return [
        *schedule(field(len(players.models) - 2, 2), 60, "0"),
        *late,
        ScheduledPair("q0", one, "m0", "j0"),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("models", [5, 12])
@pytest.mark.parametrize("stored_by_release", [False, True])
def test_two_models_added_late_are_rated_as_well_as_in_a_fresh_run(models, stored_by_release):
    players = field(models, 2)
    before = as_released(players) if stored_by_release else schedule(field(models - 2, 2), 60, "0")
    after, fresh = schedule(players, 60, "0", before), schedule(players, 60, "0")
    assert after[: len(before)] == before
    assert schedule(players, 60, "0", after) == after
    assert len(after) - len(before) <= 2 * 60
    names = tuple(players.models)
    assert error_of_the_last_two(tuple(after), names) <= 1.2 * error_of_the_last_two(tuple(fresh), names)


def test_a_thin_link_is_flagged_until_the_schedule_is_mended():
    players, random = field(12, 2), np.random.default_rng(0)
    equal, thin = dict.fromkeys(players.models, 1000), as_released(players)
    (warning,) = thin_links(verdict_table(judged(thin, equal, random)))
    assert "t (m10, m11: 1 where even pairing gives 102)" in warning.text
    assert thin_links(verdict_table(judged(schedule(players, 60, "0", thin), equal, random))) == []


def test_two_fields_that_hardly_met_are_joined():
    halves = [
        Contestants(names, names[0], ["j0"], field(2).questions, 1)
        for names in np.split(np.array(field(40).models), 2)
    ]
    apart = [c for half in halves for c in schedule(half, 60, "0")]
    added = schedule(field(40, anchor_factor=1), 60, "0", apart)[len(apart) :]
    assert sum((int(c.model_a[1:]) < 20) != (int(c.model_b[1:]) < 20) for c in added) == len(added) > 500


def test_a_judge_that_replaces_another_takes_its_pairs():
    players = field(5, 2)
    before = schedule(players, 20, "0")
    after = schedule(Contestants(players.models, "m0", ["j0", "new"], players.questions, 2), 20, "0", before)
    assert after == [c._replace(judge=c.judge.replace("j1", "new")) for c in before]
