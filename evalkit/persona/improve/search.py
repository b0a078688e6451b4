"""gepa's search: rewrite a parent from a few PRs of train, and keep the child if it gains there.

Dev chooses the parents and the result. Calls are cached and draws seeded, so a search resumes by replay.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from evalkit.errors import IntegrityError
from evalkit.logs import log
from evalkit.persona.improve.objective import Objective, PullOutcome, noise, recall
from evalkit.persona.improve.splits import Splits
from evalkit.persona.improve.trials import BudgetSpent, Trials
from evalkit.persona.improve.writer import Writer, cases_of
from evalkit.persona.records.jobs import PreparedPull

BATCH = 3  # PRs of train for one rewrite
PATIENCE = 20  # rounds in a row that bring no new candidate to dev

_PERSONA = "persona"  # gepa's name for the one text that it changes
_HINTS = {
    "too long": "Your last try was too long.",
    "quotes a comment": "Your last try quoted a comment.",
    "tried before": "Your last try was nothing new.",
}


class _Stop(BaseException):
    """It carries an error past gepa, which takes a writer's Exception for a bad proposal and asks again."""


@contextmanager
def _past_gepa() -> Iterator[None]:
    try:
        yield
    except Exception as cause:
        raise _Stop from cause


class _Log:
    def log(self, message: str) -> None:
        log.debug(f"gepa: {message[:300]}")


@dataclass
class Search:
    """One search. It is also the adapter through which gepa evaluates and rewrites a persona."""

    trials: Trials
    writer: Writer
    splits: Splits
    first: str
    on_dev: dict[str, list[PullOutcome]] = field(default_factory=dict)  # by candidate, in the order found
    proposed: Counter[str] = field(default_factory=Counter)  # by what became of them
    ended_by: Literal["budget", "patience"] = "patience"
    _hint: str = ""
    _idle: int = 0

    @property
    def least_budget(self) -> int:
        """The calls that one candidate takes from its rewrite to dev, on the smallest PRs of train."""
        smallest = sorted(self.splits.train, key=lambda pull: self.trials.calls([pull]))[:BATCH]
        return 2 * self.trials.calls(self.splits.dev) + 2 * self.trials.calls(smallest) + 1

    @property
    def objective(self) -> Objective:
        return Objective(self.trials.task.has_findings, noise(self.on_dev[self.first]))

    def run(self) -> str:
        """Search, and return the persona that is best on dev.

        That is the first, unless another scores higher there with no lower recall.
        """
        if self.trials.budget.left < self.least_budget:
            self.ended_by = "budget"
            return self.first
        try:
            with suppress(BudgetSpent):
                self.on_dev[self.first] = self.trials.outcomes(self.first, self.splits.dev)
                self._optimise()
                return self._best()
        except _Stop as stop:
            if not isinstance(stop.__cause__, BudgetSpent):
                raise stop.__cause__ or stop from None
        self.ended_by = "budget"
        return self._best() if self.on_dev else self.first

    def _optimise(self) -> None:
        adapter: Any = self
        optimize(
            {_PERSONA: self.first},
            self.splits.train,
            self.splits.dev,
            adapter,
            reflection_minibatch_size=BATCH,
            skip_perfect_score=False,
            track_best_outputs=False,
            stop_callbacks=lambda gepa_state: self._idle >= PATIENCE,
            logger=_Log(),
        )

    def _best(self) -> str:
        least = recall(self.on_dev[self.first]) or 0
        allowed = [text for text, found in self.on_dev.items() if (recall(found) or 0) >= least]
        return max(allowed, key=lambda text: round(sum(self.objective.scores(self.on_dev[text])), 9))

    # The three methods that gepa calls.

    def evaluate(
        self, batch: list[PreparedPull], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[PreparedPull, None]:
        text, is_dev = candidate[_PERSONA], batch[0] in self.splits.dev
        with _past_gepa():
            outcomes = self.trials.outcomes(text, batch)
        if is_dev and text not in self.on_dev:
            self.on_dev[text], self._idle, budget = outcomes, 0, self.trials.budget
            before, now = (recall(self.on_dev[persona]) or 0 for persona in (self.first, text))
            log.info(
                f"Candidate {len(self.on_dev) - 1}: recall on dev {now:.0%}, against {before:.0%}. "
                f"{budget.used:,} of {budget.most:,} calls are used."
            )
        traces = batch if capture_traces else None
        return EvaluationBatch([None] * len(batch), self.objective.scores(outcomes), traces)

    def make_reflective_dataset(
        self,
        candidate: dict[str, str],
        eval_batch: EvaluationBatch[PreparedPull, None],
        components: list[str],
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        """Return the PRs that the writer may learn from. Whatever gepa hands in, only train is among them."""
        return {
            _PERSONA: [{"pull": pull} for pull in eval_batch.trajectories or () if pull in self.splits.train]
        }

    def propose_new_texts(
        self,
        candidate: dict[str, str],
        dataset: Mapping[str, Sequence[Mapping[str, Any]]],
        components: list[str],
    ) -> dict[str, str]:
        parent, pulls = candidate[_PERSONA], [case["pull"] for case in dataset[_PERSONA]]
        self._idle += 1
        with _past_gepa():
            if not (cases := cases_of(self.trials.outcomes(parent, pulls))):
                return {}
            self.trials.budget.require(1 + self.trials.calls(pulls) + self.trials.calls(self.splits.dev))
            self.trials.budget.used += 1
            text = self.writer.rewrite(parent, cases, self._hint)
            fault = self._fault(text)
        self.proposed[fault or "reviewed"] += 1
        self._hint = f"- {_HINTS[fault]}\n" if fault else ""
        return {} if fault or not text else {_PERSONA: text}

    def _fault(self, text: str | None) -> str | None:
        if text is None or len(text) > self.writer.most_chars:
            return "too long"
        if not text or text == self.first or text in self.on_dev:
            return "tried before"
        try:
            self.trials.admit(text)
        except IntegrityError:
            return "quotes a comment"
        return None
