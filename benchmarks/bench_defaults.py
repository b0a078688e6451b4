"""How often the bench's defaults find a gap between equal models, and whether --dry-run's figure holds.

Each answer has its own amount of the trait, which every judge of it sees. A judge adds noise of its own, and
calls a close pair a tie. The schedules are those that a run would draw. It takes some minutes.

    python benchmarks/bench_defaults.py [intervals] [headlines] [power]

The headlines use 100 resamples and not 1,000, since a claim rests on a test that takes none.
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from evalkit.bench.ratings.conclusion import conclude
from evalkit.bench.ratings.differences import differences, pair_differences
from evalkit.bench.ratings.elo import ANCHOR_ELO, rate
from evalkit.bench.ratings.power import detectable_difference
from evalkit.bench.ratings.verdicts import Verdict, verdict_table
from evalkit.bench.run.schedule import Contestants, ScheduledPair, schedule
from evalkit.bench.settings import Resample

ANCHOR, TRAITS = "m0", 30
INTERVALS, RUNS, TRIALS = 900, 200, 150


class Design(NamedTuple):
    models: int
    judges: int
    questions: int
    judge_noise: float = 0  # these two in standard deviations of an answer
    tie_within: float = 0

    def pairs(self) -> list[ScheduledPair]:
        counts = {"m": self.models, "j": self.judges, "q": self.questions}
        names, panel, asked = ([f"{kind}{n}" for n in range(count)] for kind, count in counts.items())
        return schedule(Contestants(names, ANCHOR, panel, asked, 2), max(60, self.questions), "0")

    def verdicts(self, traits: int, seed: int, lead: float = 0) -> list[Verdict]:
        """Return verdicts on that many traits. The model m1 has this `lead` over the others."""
        pairs, random, rows = self.pairs(), np.random.default_rng(seed), []
        question, a, b = np.array([[int(name[1:]) for name in pair[:3]] for pair in pairs]).T
        for trait in range(traits):
            answers = random.normal(size=(self.questions, self.models)) + lead * (np.arange(self.models) == 1)
            seen = (
                answers[question, a] - answers[question, b] + random.normal(0, self.judge_noise, len(pairs))
            )
            winners = np.where(abs(seen) <= self.tie_within, "tie", np.where(seen > 0, "A", "B")).tolist()
            rows += [Verdict(f"t{trait}", *pair[:3], won) for pair, won in zip(pairs, winners, strict=True)]
        return rows


INTERVAL_DESIGNS = (
    Design(10, 2, 30),
    Design(10, 1, 30, judge_noise=1, tie_within=0.5),
    Design(10, 2, 8),
    Design(4, 3, 12, judge_noise=0.5),
    Design(3, 1, 30, judge_noise=0.5, tie_within=2),
    Design(2, 1, 30),
)


def excluding_anchor(design: Design, resample: Resample | None, intervals: int = INTERVALS) -> float:
    table = verdict_table(design.verdicts(intervals // (design.models - 1), 1))
    ratings = rate(table, ANCHOR, resample=resample).traits.values()
    others = [rating for ranking in ratings for model, rating in ranking.items() if model != ANCHOR]
    return sum((each.low or 0) > ANCHOR_ELO or (each.high or np.inf) < ANCHOR_ELO for each in others) / len(
        others
    )


def claiming_a_gap(design: Design, runs: int = RUNS) -> float:
    rows, pairs, claims = (
        design.verdicts(TRAITS * runs, 2),
        [(ANCHOR, f"m{n}") for n in range(1, design.models)],
        0,
    )
    for start in range(0, len(rows), size := len(rows) // runs):
        table = verdict_table(rows[start : start + size])
        claims += bool(conclude(table, ANCHOR, pair_differences(table, ANCHOR, pairs, 100, 0)).gaps)
    return claims / runs


def power(design: Design, trials: int = TRIALS) -> tuple[int | None, float]:
    """Return the difference that --dry-run promises to detect, and how often `bench compare` finds it."""
    elo = detectable_difference([pair[:3] for pair in design.pairs()], ANCHOR)
    lead = ndtri(1 / (1 + 10 ** (-(elo or 0) / 400))) * np.sqrt(2 + design.judge_noise**2)
    found = differences(design.verdicts(trials, 3, lead), ANCHOR, "m1", 1000, 0)
    return elo, sum(each.verdict == "more" for each in found.values()) / trials


def main(parts: list[str]) -> None:
    if "intervals" in parts:
        print("Intervals that exclude the anchor")
        first = INTERVAL_DESIGNS[0]
        print(f"  {first}, resampling verdicts: {excluding_anchor(first, 'verdicts'):.1%}")
        for design in INTERVAL_DESIGNS:
            print(f"  {design}: {excluding_anchor(design, None):.1%}", flush=True)
    if "headlines" in parts:
        print(f"Runs of {TRAITS} traits whose headline claims a gap")
        for design in (Design(10, 2, 30, 0.5, 0.3), Design(2, 1, 30)):
            print(f"  {design}: {claiming_a_gap(design):.1%}", flush=True)
    if "power" in parts:
        print("The detectable difference, and how often it is found")
        for design in (Design(2, 1, 15), Design(2, 1, 30), Design(2, 1, 120), Design(4, 2, 30)):
            print("  {}: {} Elo, {:.0%}".format(design, *power(design)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["intervals", "headlines", "power"])
