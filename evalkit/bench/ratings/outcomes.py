"""Wins, ties and losses, and whether a trait's verdicts hold enough of the first and last to rank on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalkit.bench.ratings.verdicts import A_WON, B_WON, TIE
from evalkit.bench.settings import FEWEST_QUESTIONS
from evalkit.stats.bootstrap import Codes, VerdictCells
from evalkit.store.records import Record


class Outcomes(Record):
    """How a model's verdicts went. A win means that it showed more of the trait."""

    wins: int
    ties: int
    losses: int


@dataclass(frozen=True)
class TraitVerdicts:
    """One trait's verdicts, with its models and questions numbered from 0."""

    name: str
    models: list[str]
    sides: Codes  # by side and verdict
    question: Codes
    points: NDArray[np.int8]

    @property
    def questions(self) -> int:
        return int(self.question.max()) + 1

    @property
    def mostly_ties(self) -> bool:
        return bool((self.points == TIE).mean() > 0.5)

    @property
    def is_drawn_out(self) -> bool:
        """Whether the questions made the models differ.

        They did not if most verdicts are ties, and no model won or lost on enough questions to stand out.
        """
        decided = self.points != TIE
        return not self.mostly_ties or bool(self.questions_of(decided).max() >= FEWEST_QUESTIONS)

    def cells(self) -> VerdictCells:
        return VerdictCells.of(len(self.models), self.sides[0], self.sides[1], self.points)

    def questions_of(self, rows: NDArray[np.bool_] | slice = slice(None)) -> Codes:
        """Return, for each model, the number of questions on which these verdicts judge it."""
        answers = np.unique(self.sides[:, rows] * self.questions + self.question[rows])
        return np.bincount(answers // self.questions, minlength=len(self.models))

    def outcomes(self, rows: NDArray[np.bool_] | slice = slice(None)) -> dict[str, Outcomes]:
        """Return each model's wins, ties and losses in these verdicts."""
        points = np.stack([self.points[rows], A_WON - self.points[rows]])
        cells = (self.sides[:, rows] * (A_WON + 1) + points).ravel()
        counts = np.bincount(cells, minlength=len(self.models) * (A_WON + 1)).reshape(len(self.models), -1)
        return {
            model: Outcomes(wins=row[A_WON], ties=row[TIE], losses=row[B_WON])
            for model, row in zip(self.models, counts.tolist(), strict=True)
        }
