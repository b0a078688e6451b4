"""Made-up verdicts with a known truth."""

import numpy as np

from evalkit.bench.ratings.verdicts import Verdict


def played(*games, trait="quality"):
    """Verdicts from `(model_a, model_b, winner, times)`, on ten questions in turn."""
    rows = [(a, b, winner) for a, b, winner, times in games for _ in range(times)]
    return [Verdict(trait, f"q{at % 10}", *row) for at, row in enumerate(rows)]


def simulated(elos, verdicts, *, trait="quality", seed=0, questions=30, question_sd=0):
    """Random pairs of the models in `elos`. Each model's Elo varies by `question_sd` between questions."""
    random, names = np.random.default_rng(seed), list(elos)
    strengths = (
        (list(elos.values()) + random.normal(0, question_sd, (questions, len(names)))) * np.log(10) / 400
    )
    first, asked = random.integers(len(names), size=verdicts), random.integers(questions, size=verdicts)
    second = (first + random.integers(1, len(names), size=verdicts)) % len(names)
    won = random.logistic(size=verdicts) < strengths[asked, first] - strengths[asked, second]
    return [
        Verdict(trait, f"q{question}", names[a], names[b], "A" if a_won else "B")
        for question, a, b, a_won in zip(asked, first, second, won, strict=True)
    ]
