"""Style-controlled resamples beside firthmodels: their time, and how far the fits agree.

    python benchmarks/style_control.py

Needs the `benchmarks` extra. Both sides run on one thread, and their CPU time counts. firthmodels is timed
on 40 resamples and scaled.
"""

import time
from collections.abc import Callable

import numpy as np
from firthmodels import NUMBA_AVAILABLE, FirthLogisticRegression
from threadpoolctl import threadpool_limits

from evalkit.bench.ratings.elo import ANCHOR_ELO
from evalkit.bench.ratings.intervals import ELO_PER_LOG_ODDS
from evalkit.bench.ratings.style import control_style
from evalkit.bench.ratings.style_covariates import COVARIATES
from evalkit.bench.ratings.verdicts import Verdict, verdict_table
from evalkit.stats import bootstrap, covariates

MODELS, VERDICTS, QUESTIONS = 40, 6_000, 30
RESAMPLES, PEER_RESAMPLES, ROUNDS = 1000, 40, 3
NAMES = [f"model-{model:02}" for model in range(MODELS)]
EFFECTS = [0.5, 0.1, 0.1, 0.1]  # log odds for one standard deviation


def answer(words: int, headings: int, lists: int, bold: int) -> str:
    blocks = ["# Title"] * headings + ["Steps:\n\n- one\n- two"] * lists + ["A **key** point."] * bold
    return "\n\n".join([*blocks, " ".join(["word"] * words)])


def simulate() -> tuple[dict[tuple[str, str], str], np.ndarray, np.ndarray, np.ndarray]:
    """The answers, and for each verdict its two models and question, its contrasts and its score."""
    random = np.random.default_rng(0)
    habits = [200, 1, 1, 2] * random.lognormal(0, 0.4, (MODELS, 1, 4))
    styles = random.poisson(habits * random.lognormal(0, 0.4, (MODELS, QUESTIONS, 1)))
    answers = {}
    for model, question in np.ndindex(MODELS, QUESTIONS):
        text = answers[NAMES[model], f"q{question}"] = answer(*styles[model, question])
        styles[model, question, 0] = len(text)
    first = random.integers(MODELS, size=VERDICTS)
    pairs = np.sort([first, (first + random.integers(1, MODELS, size=VERDICTS)) % MODELS], axis=0)
    first, second = pairs[:, np.lexsort(pairs[::-1])]
    question = random.integers(QUESTIONS, size=VERDICTS)
    a, b = styles[first, question], styles[second, question]
    contrasts = (a - b) / (a + b + 1)
    contrasts /= np.sqrt((contrasts**2).mean(axis=0))
    strengths = random.normal(0, 0.8, MODELS)
    won = random.logistic(size=VERDICTS) < strengths[first] - strengths[second] + contrasts @ EFFECTS
    scores = np.where(random.random(VERDICTS) < 0.1, 0.5, won)
    return answers, np.array([first, second, question]), contrasts, scores


def peer_fit(matrix: np.ndarray, scores: np.ndarray, counts: np.ndarray, **options: float) -> np.ndarray:
    """The peer gets only the rows that were drawn, with weights. A tie is two rows of half the weight."""
    wins, losses = counts * scores, counts * (1 - scores)
    won, lost = wins > 0, losses > 0
    model = FirthLogisticRegression(fit_intercept=False, **options).fit(
        np.concatenate([matrix[won], matrix[lost]]),
        np.repeat([1, 0], [won.sum(), lost.sum()]),
        sample_weight=np.concatenate([wins[won], losses[lost]]),
    )
    return model.coef_


def cpu_time(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    answers, (first, second, question), contrasts, scores = simulate()
    table = verdict_table(
        Verdict("quality", f"q{asked}", NAMES[a], NAMES[b], {1: "A", 0.5: "tie", 0: "B"}[score])
        for a, b, asked, score in zip(first, second, question, scores, strict=True)
    )
    matrix = np.hstack([(np.eye(MODELS)[first] - np.eye(MODELS)[second])[:, 1:], contrasts])
    ones = np.ones(VERDICTS)
    drawn = bootstrap.rows_by_verdict(ones.astype(np.intp))(np.random.default_rng(1), PEER_RESAMPLES)

    loose = {"xtol": covariates.REFIT_TOLERANCE, "gtol": np.inf}
    ours = theirs = float("inf")
    for _ in range(ROUNDS):
        ours = min(ours, cpu_time(lambda: control_style(table, answers, NAMES[0], RESAMPLES, 0, "verdicts")))
        theirs = min(theirs, cpu_time(lambda: [peer_fit(matrix, scores, row, **loose) for row in drawn]))
    theirs *= RESAMPLES / PEER_RESAMPLES
    print(f"{RESAMPLES:,} resamples, {MODELS} models, {VERDICTS:,} verdicts (CPU time, best of {ROUNDS})")
    print(f"  evalkit     {ours:6.2f} s, with the counting of {len(answers):,} answers")
    print(
        f"  firthmodels {theirs:6.2f} s, with {'Numba' if NUMBA_AVAILABLE else 'NumPy'} and evalkit's "
        f"tolerance; {PEER_RESAMPLES} resamples timed, then scaled"
    )
    print(f"  evalkit is {theirs / ours:.1f}x faster (target 10x)")

    tight = {"xtol": 1e-7, "gtol": 1e-6}
    found = control_style(table, answers, NAMES[0], 0, 0, "verdicts")
    elos = [found.traits["quality"][name].elo - ANCHOR_ELO for name in NAMES[1:]]
    elos += [found.effects["quality"][name] for name in COVARIATES]
    gap = np.abs(elos - ELO_PER_LOG_ODDS * peer_fit(matrix, scores, ones, **tight)).max()
    design = covariates.Design(MODELS, first, second, contrasts.T, scores)
    refitted, _ = covariates.refit(design, drawn, covariates.fit(design, ones))
    refitted[:, :MODELS] -= refitted[:, :1]
    gaps = refitted[:, 1:] - [peer_fit(matrix, scores, row, **tight) for row in drawn]
    print("Largest difference from firthmodels in a rating or an effect (target 0.1 Elo)")
    print(f"  the fit      {gap:.4f} Elo")
    print(f"  {PEER_RESAMPLES} resamples {ELO_PER_LOG_ODDS * np.abs(gaps).max():.4f} Elo")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
