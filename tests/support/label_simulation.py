"""Simulated runs with a judge that errs, and labels on a random sample of their comments or findings.

PRs are uneven in size (log-normal, 1 to 60, median 4) and in difficulty (a beta distribution with the stated
correlation within a PR). The true figure is that of all such PRs, not of those that were drawn.
"""

from functools import cache
from math import log
from statistics import NormalDist
from typing import NamedTuple

from evalkit.stats.prediction_powered import Unit, corrected_count, corrected_rate

_SIZE = NormalDist(log(4), 0.9)


class Judge(NamedTuple):
    misses: float  # the share of true "yes" that it calls "no"
    invents: float  # and the other way round
    drops: float = 0  # the share that its triage wrongly leaves out
    by_pull: bool = False  # it errs on whole PRs at once
    unseen: bool = False  # by luck, no error is among the labelled


JUDGES = {
    "wrong 15% of the time": Judge(0.15, 0.15),
    "lenient: 30% of misses match": Judge(0, 0.3),
    "strict: half of matches miss": Judge(0.5, 0),
    "wrong on 15% of PRs, wholly": Judge(0.15, 0.15, by_pull=True),
    "wrong 15%, and drops 20%": Judge(0.15, 0.15, drops=0.2),
    "always says no": Judge(1, 0),
    "all labels agree, 3% wrong": Judge(0, 0.03, unseen=True),
}


class Trial(NamedTuple):
    covers: bool
    width: float
    judge_covers: bool  # whether the uncorrected interval would have


@cache
def _mean_size():
    return 1 + sum(1 - _SIZE.cdf(log(size - 0.5)) for size in range(2, 61))


def units_of(random, judge, pulls, rate, correlation, labels):
    weight, truths = 1 / correlation - 1, []
    for pull in range(pulls):
        chance, luck = random.betavariate(rate * weight, (1 - rate) * weight), random.random()
        size = min(60, max(1, round(random.lognormvariate(_SIZE.mean, _SIZE.stdev))))
        truths += [(pull, random.random() < chance, luck) for _ in range(size)]
    random.shuffle(truths)
    units = []
    for turn, (pull, truth, luck) in enumerate(truths):
        errs = (luck if judge.by_pull else random.random()) < (judge.misses if truth else judge.invents)
        said = truth != (errs and not (judge.unseen and turn < labels))
        predicted = "left out" if random.random() < judge.drops else "yes" if said else "no"
        units.append(Unit(pull, predicted, ("yes" if truth else "no") if turn < labels else None))
    return units


def rate_trial(random, judge, pulls, rate, correlation, labels):
    units = units_of(random, judge, pulls, rate, correlation, labels)
    _, (low, high) = corrected_rate(units)
    _, trusted = corrected_rate([unit._replace(actual=unit.predicted) for unit in units])
    return Trial(low <= rate <= high, high - low, bool(trusted and trusted[0] <= rate <= trusted[1]))


def count_covers(random, judge, pulls, rate, correlation, labels):
    units = units_of(random, judge, pulls, rate, correlation, labels)
    _, (low, high) = corrected_count(units, dict.fromkeys(range(pulls), 0))
    return low <= rate * _mean_size() <= high
