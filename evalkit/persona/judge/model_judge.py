"""A model or a command as the judge."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from pydantic import JsonValue

from evalkit.models.call_limits import CostLimit
from evalkit.models.model import Reply, Request
from evalkit.models.roles import open_judge
from evalkit.models.runner import CallMeter, Failure, Runner
from evalkit.models.usage import Spending, Usage
from evalkit.persona.judge.prompts import read_prompts
from evalkit.persona.judge.protocol import JudgeInput, Pair
from evalkit.persona.judge.verdicts import (
    MATCH_SCHEMA,
    SORTING_SCHEMA,
    TRIAGE_SCHEMA,
    Match,
    Triage,
    read_match,
    read_triage,
)
from evalkit.persona.records.jobs import JudgeChoice
from evalkit.store import home
from evalkit.store.answer_files import CACHE_SUFFIX
from evalkit.store.cache import SharedCache, open_cache, open_shared_cache

V = TypeVar("V")

_ATTEMPTS = 3


class ModelJudge:
    def __init__(
        self, choice: JudgeChoice, own: Runner, shared: SharedCache, measured_as: str | None
    ) -> None:
        self._shared_cache, self._own, self._shared = shared, own, replace(own, cache=shared)
        identity, first = own.model.identity, read_prompts(choice, first=True)
        self.name = identity.name
        self.first_fingerprint = first.fingerprint(identity.fingerprint)
        self._prompts = first if measured_as == self.first_fingerprint else read_prompts(choice)
        self.fingerprint = self._prompts.fingerprint(identity.fingerprint)
        self.usage = Usage()

    def anew(self) -> "ModelJudge":
        judge, meter = copy(self), CallMeter(whole=self._own.meter)
        judge._own, judge._shared = replace(self._own, meter=meter), replace(self._shared, meter=meter)
        judge.usage = Usage()
        return judge

    @property
    def spent(self) -> Spending:
        return Spending.of(self._own.model.identity, self._own.meter)

    @property
    def paid(self) -> float:
        return self._own.purse.paid

    @property
    def warnings(self) -> list[str]:
        if not (fault := self._shared_cache.fault):
            return []
        return [
            f"The verdicts that runs share cannot be kept in {home.shared_verdicts()} ({fault}), so another "
            "run may triage differently. Make room there, or set EVALKIT_CACHE to another folder."
        ]

    def triage(self, comments: Sequence[JudgeInput]) -> list[Triage | Failure]:
        prompts = map(self._prompts.triage, comments)
        shape = SORTING_SCHEMA if '"kind"' in self._prompts.triage_template.template else TRIAGE_SCHEMA
        return self._ask(self._shared, prompts, len(comments), "Triage", shape, read_triage)

    def match(self, pairs: Sequence[Pair], label: str, *, shared: bool = False) -> list[Match | Failure]:
        prompts = (self._prompts.match(*pair) for pair in pairs)
        runner = self._shared if shared else self._own
        return self._ask(runner, prompts, len(pairs), label, MATCH_SCHEMA, read_match)

    def _ask(
        self,
        runner: Runner,
        prompts: Iterable[str],
        total: int,
        label: str,
        schema: Mapping[str, JsonValue],
        read: Callable[[Reply], V],
    ) -> list[V | Failure]:
        requests = (Request(prompt, schema=schema, greedy=True) for prompt in prompts)
        results = runner.run(requests, total, label, check=read, attempts=_ATTEMPTS)
        self.usage = Usage.total([self.usage, Usage.of(results)])
        return [read(result) if isinstance(result, Reply) else result for result in results]


@contextmanager
def open_model_judge(
    choice: JudgeChoice, cache: Path | None, measured_as: str | None, purse: CostLimit | None
) -> Iterator[ModelJudge]:
    settings = choice.settings
    with ExitStack() as stack:
        own = stack.enter_context(
            open_cache(cache or Path(stack.enter_context(TemporaryDirectory()), f"judge{CACHE_SUFFIX}"))
        )
        shared = stack.enter_context(open_shared_cache(home.shared_verdicts(), own))
        model = stack.enter_context(open_judge(choice.model, settings))
        runner = Runner.of(model, own if cache else shared, settings, purse)
        yield ModelJudge(choice, runner, shared, measured_as)
