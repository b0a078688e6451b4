"""How often `bench compare` calls two equal models different, on schedules that a run would draw.

Each model's Elo varies from question to question, which every judge sees. It takes some minutes.

    python benchmarks/bench_gate.py
"""

import numpy as np

from evalkit.bench.ratings.differences import differences
from evalkit.bench.ratings.intervals import ELO_PER_LOG_ODDS
from evalkit.bench.ratings.verdicts import Verdict
from evalkit.bench.run.schedule import Contestants, schedule

TRIALS = 1000
DESIGNS = (  # models, judges, questions, comparisons, and the deviation between questions in Elo
    (2, 1, 30, 60, 0),
    (2, 2, 30, 60, 300),
    (3, 2, 30, 60, 0),
    (4, 2, 30, 60, 200),
    (4, 3, 30, 200, 300),
    (10, 2, 30, 60, 200),
    (4, 3, 8, 60, 300),
    (3, 3, 15, 60, 400),
    (2, 3, 6, 60, 400),
)


def false_alarms(models: int, judges: int, questions: int, comparisons: int, deviation: float) -> float:
    counts = {"m": models, "j": judges, "q": questions}
    names, panel, asked = ([f"{kind}{n}" for n in range(count)] for kind, count in counts.items())
    drawn = schedule(Contestants(names, names[0], panel, asked, 2), comparisons, "0")
    question, a, b = np.array([[int(name[1:]) for name in one[:3]] for one in drawn]).T
    random, rows = np.random.default_rng(1), []
    for trial in range(TRIALS):
        elos = random.normal(0, 100, models)
        elos[-1] = elos[-2]
        strengths = (elos + random.normal(0, deviation, (questions, models))) / ELO_PER_LOG_ODDS
        won = random.logistic(size=len(drawn)) < strengths[question, a] - strengths[question, b]
        rows += [Verdict(f"t{trial}", *one[:3], "A" if w else "B") for one, w in zip(drawn, won, strict=True)]
    found = differences(rows, names[-2], names[-1], 1000, 0)
    return sum(one.verdict != "cannot tell" for one in found.values()) / TRIALS


if __name__ == "__main__":
    for design in DESIGNS:
        print(design, f"{false_alarms(*design):.1%}", flush=True)
