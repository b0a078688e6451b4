"""A model or a command as the judge."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import JsonValue

from evalkit.models.model import Reply, Request
from evalkit.models.opening import open_judge
from evalkit.models.runner import Failure, Runner
from evalkit.models.verdict import MATCH_SCHEMA, TRIAGE_SCHEMA, Match, Triage, read_match, read_triage
from evalkit.persona.jobs import JudgeChoice
from evalkit.persona.judge.judge import Comment, Pair
from evalkit.persona.judge.prompts import Prompts, read_prompts
from evalkit.persona.receipt import Usage
from evalkit.store import home
from evalkit.store.cache import open_cache
from evalkit.store.digests import digest

V = TypeVar("V")

_ATTEMPTS = 3


class ModelJudge:
    def __init__(self, prompts: Prompts, own: Runner, shared: Runner) -> None:
        self._prompts, self._own, self._shared = prompts, own, shared
        identity = own.model.identity
        self.name = identity.name
        self.fingerprint = digest(
            identity.fingerprint,
            prompts.triage_template.template,
            prompts.match_template.template,
            prompts.review_chars,
        )
        self.usage = Usage()

    def triage(self, comments: Sequence[Comment]) -> list[Triage | Failure]:
        prompts = map(self._prompts.triage, comments)
        return self._ask(self._shared, prompts, len(comments), "Triage", TRIAGE_SCHEMA, read_triage)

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
        self.usage = Usage.total([self.usage, Usage.of(one for one in results if isinstance(one, Reply))])
        return [read(result) if isinstance(result, Reply) else result for result in results]


@contextmanager
def open_model_judge(choice: JudgeChoice, cache: Path) -> Iterator[ModelJudge]:
    prompts = read_prompts(choice)
    with (
        open_cache(cache) as own,
        open_cache(home.shared_verdicts()) as shared,
        open_judge(choice.model, choice.settings) as model,
    ):
        jobs = choice.settings.jobs
        yield ModelJudge(prompts, Runner(model, own, jobs), Runner(model, shared, jobs))
