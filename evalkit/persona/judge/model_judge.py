"""The judge that asks a model or a command."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import Any

from evalkit.errors import EvalkitError
from evalkit.models.model import Reply, Request
from evalkit.models.prompts import read_template
from evalkit.models.runner import CallMeter, Failure, Runner
from evalkit.models.usage import Spending, Usage
from evalkit.notices import Notice, Stage
from evalkit.persona.judge.protocol import In, Out, Question
from evalkit.persona.judge.questions import QUESTIONS, RECALL_QUESTIONS
from evalkit.persona.settings import JudgeSettings
from evalkit.store import home
from evalkit.store.cache import SharedCache
from evalkit.store.digests import digest

_BUNDLED = Path(__file__).with_name("templates")
_ATTEMPTS = 3


def own_prompts(settings: JudgeSettings) -> dict[str, Path]:
    """Return the prompts in the folder of --judge-prompts, by their questions' names."""
    if not (folder := settings.judge_prompts):
        return {}
    paths = {question.name: folder / f"{question.name}.md" for question in QUESTIONS}
    if not (found := {name: path for name, path in paths.items() if path.exists()}):
        names = " nor ".join(path.name for path in paths.values())
        raise EvalkitError(f"{folder} holds neither {names}. Start from {_BUNDLED}.")
    return found


def read_prompts(settings: JudgeSettings) -> dict[str, Template]:
    """Return each question's prompt by its name: the user's own, or else the bundled one."""
    own = own_prompts(settings)
    return {
        question.name: read_template(
            own.get(question.name, _BUNDLED / f"{question.name}.md"),
            needs=question.needs,
            may_use=question.may_use,
            task=question.task,
        )
        for question in QUESTIONS
    }


class ModelJudge:
    """A `Judge` that sends each question's prompt to a model, and caches the answers."""

    is_built_in = False

    def __init__(self, settings: JudgeSettings, runner: Runner, shared: SharedCache) -> None:
        """Make a judge whose `runner` caches the run's own verdicts. `shared` caches those of all runs."""
        self._shared_cache, self._own, self._shared = shared, runner, replace(runner, cache=shared)
        self._prompts, self.review_chars = read_prompts(settings), settings.review_chars
        self._model = runner.model.identity
        self.name, self.usage = self._model.name, Usage()
        prompts = (self._prompts[question.name].template for question in RECALL_QUESTIONS)
        self.recall_fingerprint = digest(self._model.fingerprint, *prompts, self.review_chars)

    def fingerprint(self, question: Question[Any, Any]) -> str | None:
        if question.name not in self._prompts:
            return None
        prompts = [self._request(question, sample).prompt for sample in question.samples]
        schema = question.schema(self._prompts[question.name])
        return digest(self._model.fingerprint, prompts, schema, self.review_chars)

    def for_another_run(self) -> "ModelJudge":
        judge, meter = copy(self), CallMeter(whole=self._own.meter)
        judge._own, judge._shared = replace(self._own, meter=meter), replace(self._shared, meter=meter)
        judge.usage = Usage()
        return judge

    @property
    def spent(self) -> Spending:
        return Spending.of(self._model, self._own.meter)

    @property
    def paid(self) -> float:
        return self._own.cost_limit.paid

    @property
    def notices(self) -> list[Notice]:
        if not (fault := self._shared_cache.fault):
            return []
        text = (
            f"The verdicts that runs share cannot be kept in {home.shared_verdicts()} ({fault}), so another "
            "run may triage differently. Make room there, or set EVALKIT_CACHE to another folder."
        )
        return [Stage.JUDGE.warning("verdicts_not_shared", text)]

    def ask(
        self, question: Question[In, Out], items: Sequence[In], label: str, *, shared: bool = False
    ) -> list[Out | Failure]:
        runner, requests = (
            self._shared if shared else self._own,
            (self._request(question, item) for item in items),
        )
        results = runner.run(requests, len(items), label, check=question.read, attempts=_ATTEMPTS)
        self.usage = Usage.total([self.usage, Usage.of(results)])
        return [question.read(result) if isinstance(result, Reply) else result for result in results]

    def _request(self, question: Question[In, Out], item: In) -> Request:
        template = self._prompts[question.name]
        prompt = template.safe_substitute(question.fill(item))
        return Request(prompt, schema=question.schema(template), greedy=True)
