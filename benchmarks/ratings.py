"""Ratings beside choix and evalica, and their growth to a million verdicts.

    python benchmarks/ratings.py [peers] [growth]

Needs the `benchmarks` extra. Neither peer has Firth's penalty. All sides of a comparison run on one thread,
and their CPU time counts. evalica, and choix at 200 models, are timed on 200 resamples and scaled. Of
evalkit's time at 40 models, about 40% is drawing the resamples. Growth is `bench rate` on 50 models and
30 traits.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from evalkit.bench.ratings.elo import rate
from evalkit.bench.ratings.indices import INDICES
from evalkit.bench.ratings.verdicts import Verdict, verdict_table, write_verdicts
from evalkit.stats import bootstrap
from evalkit.stats.bradley_terry import REFIT_TOLERANCE

RESAMPLES = 1000
ROUNDS = 3


Side = tuple[Callable[[int], object], int]  # a function of the number of resamples, and how many to time


def simulate(models: int, verdicts: int, trait: str = "quality", seed: int = 0) -> Iterator[Verdict]:
    """Random pairs of models whose Elo has a standard deviation of 140. One verdict in ten is a tie."""
    random = np.random.default_rng(seed)
    strengths = random.normal(0, 0.8, models)
    first = random.integers(models, size=verdicts)
    second = (first + random.integers(1, models, size=verdicts)) % models
    winners = np.where(random.logistic(size=verdicts) < strengths[first] - strengths[second], "A", "B")
    winners = np.where(random.random(verdicts) < 0.1, "tie", winners)
    for row, (a, b, winner) in enumerate(zip(first.tolist(), second.tolist(), winners.tolist(), strict=True)):
        yield Verdict(trait, f"{trait}-{row % 30}", f"model-{a}", f"model-{b}", winner, f"judge-{row % 3}")


def sides(models: int, verdicts: int) -> dict[str, Side]:
    """Each peer gets evalkit's own quick resampling and its tolerance, which is looser than their own."""
    import choix
    import evalica
    import pandas

    table = verdict_table(simulate(models, verdicts))
    first, second = table.model_a.astype(np.intp), table.model_b.astype(np.intp)
    outcomes = bootstrap.VerdictCells.of(models, first, second, table.points)
    draw, random, index = bootstrap.by_verdict(outcomes), np.random.default_rng(0), pandas.RangeIndex(models)

    def tables(resamples: int) -> Iterator[np.ndarray]:
        for _ in range(resamples // 10):
            yield from draw(random, 10).astype(float)

    def with_choix(resamples: int) -> object:
        full = choix.ilsr_pairwise_dense(outcomes.wins().astype(float))
        return [
            choix.ilsr_pairwise_dense(wins, initial_params=full, tol=REFIT_TOLERANCE)
            for wins in tables(resamples)
        ]

    def evalica_fit(wins: np.ndarray) -> object:
        xs, ys = wins.nonzero()
        winners, weights = [evalica.Winner.X] * len(xs), wins[xs, ys].tolist()
        return evalica.bradley_terry(
            xs.tolist(), ys.tolist(), winners, index, weights, tolerance=REFIT_TOLERANCE
        )

    def evalica_bootstrap(resamples: int) -> object:
        winners = [
            (evalica.Winner.Y, evalica.Winner.Draw, evalica.Winner.X)[points] for points in table.points
        ]
        return evalica.bootstrap(
            evalica.bradley_terry,
            first.tolist(),
            second.tolist(),
            winners,
            index=index,
            n_resamples=resamples,
            bootstrap_method="percentile",
            tolerance=REFIT_TOLERANCE,
        )

    return {
        "evalkit": (lambda resamples: rate(table, "model-0", resamples, resample="verdicts"), RESAMPLES),
        "choix (dense I-LSR, warm start)": (with_choix, RESAMPLES if models < 100 else 200),
        "evalica (its own bootstrap)": (evalica_bootstrap, 200),
        "evalica (a loop over summed pairs)": (
            lambda resamples: list(map(evalica_fit, tables(resamples))),
            200,
        ),
    }


def compare(models: int, verdicts: int, targets: dict[str, int]) -> None:
    chosen = {
        name: side
        for name, side in sides(models, verdicts).items()
        if name.split()[0] in {"evalkit", *targets}
    }
    best = dict.fromkeys(chosen, float("inf"))
    for _ in range(ROUNDS):
        for name, (work, resamples) in chosen.items():
            start = time.process_time()
            with threadpool_limits(1):
                work(resamples)
            best[name] = min(best[name], (time.process_time() - start) * RESAMPLES / resamples)
    print(f"{RESAMPLES:,} resamples, {models} models, {verdicts:,} verdicts (CPU time, best of {ROUNDS})")
    for name, seconds in best.items():
        line = f"  {name:36}{seconds:7.3f} s"
        if name != "evalkit":
            line += (
                f"  evalkit is {seconds / best['evalkit']:.1f}x faster (target {targets[name.split()[0]]}x)"
            )
        if (timed := chosen[name][1]) < RESAMPLES:
            line += f"; {timed} resamples timed, then scaled"
        print(line, flush=True)


def peers() -> None:
    compare(40, 6_000, {"choix": 2, "evalica": 15})
    compare(200, 60_000, {"choix": 1})


def growth() -> None:
    traits = [trait for members in INDICES.values() for trait in members]
    print("evalkit bench rate on a CSV of 50 models and 30 traits (the whole command)")
    walls = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "verdicts.csv"
        command = [sys.executable, "-m", "evalkit", "bench", "rate", str(path), "--anchor", "model-0"]
        for verdicts in (100_000, 1_000_000):
            shares = [len(range(at, verdicts, len(traits))) for at in range(len(traits))]
            write_verdicts(
                path, (row for at, trait in enumerate(traits) for row in simulate(50, shares[at], trait, at))
            )
            start = time.perf_counter()
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("evalkit bench rate failed")
            walls.append(time.perf_counter() - start)
            megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
            cpu = usage.ru_utime + usage.ru_stime
            print(
                f"  {verdicts:9,} verdicts {walls[-1]:6.1f} s, {cpu:.1f} CPU-s, peak {megabytes:.0f} MB",
                flush=True,
            )
    print(f"  time grows {walls[1] / walls[0]:.1f}x (targets: at most 12x, under 1,000 MB)")


if __name__ == "__main__":
    # Growth goes first: a child's peak memory starts from its parent's, which the peers raise.
    for part in (growth, peers):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
