"""The one place where a kind of judge is chosen: the built-in one, a model or a command, or a panel."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from evalkit.models.cost_limit import CostLimit
from evalkit.models.dry_run import CountingModel, ExpectedCalls, counting_model, open_read_only_cache
from evalkit.models.failed_output import failed_outputs_of
from evalkit.models.model import Request
from evalkit.models.roles import open_judge, preflight
from evalkit.models.runner import Runner
from evalkit.models.spec import ModelSpec
from evalkit.persona.judge.model_judge import ModelJudge, read_prompts
from evalkit.persona.judge.overlap import Overlap
from evalkit.persona.judge.panel import Panel
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.questions import QUESTIONS
from evalkit.persona.records.jobs import JudgeJob
from evalkit.store import home
from evalkit.store.answer_files import CACHE_SUFFIX
from evalkit.store.cache import SharedCache, open_cache, open_shared_cache

_VERDICT_CHARS = 150  # a guess, for a dry run


def _judge_of(job: JudgeJob, model_judge: Callable[[ModelSpec], Judge]) -> Judge:
    judges = {
        name: Overlap(job.settings.review_chars) if spec.is_built_in else model_judge(spec)
        for name, spec in job.judges.items()
    }
    return Panel(judges) if len(judges) > 1 else next(iter(judges.values()))


@contextmanager
def open_judges(job: JudgeJob, cache: Path | None = None) -> Iterator[Judge]:
    """Open the job's judge or panel. Without a `cache` of the run's own, every verdict is shared."""
    settings, cost_limit = job.model_settings, CostLimit(job.model_settings)
    with ExitStack() as stack:

        def model_judge(spec: ModelSpec) -> Judge:
            path = cache or Path(stack.enter_context(TemporaryDirectory()), f"judge{CACHE_SUFFIX}")
            own = stack.enter_context(open_cache(path))
            shared = stack.enter_context(open_shared_cache(home.shared_verdicts(), own))
            model = stack.enter_context(open_judge(spec, settings))
            failed = failed_outputs_of(cache) if cache else None
            runner = Runner.of(model, own if cache else shared, settings, cost_limit, failed)
            return ModelJudge(job.settings, runner, shared)

        yield _judge_of(job, model_judge)


@contextmanager
def open_counting_judges(job: JudgeJob, cache: Path) -> Iterator[tuple[Judge, Callable[[], ExpectedCalls]]]:
    """Open a stand-in for the job's judge that makes no call. The function says what it was asked so far."""
    counters: list[tuple[CountingModel, Runner]] = []
    with open_read_only_cache(cache) as own, open_read_only_cache(home.shared_verdicts()) as shared:

        def model_judge(spec: ModelSpec) -> Judge:
            model = counting_model(spec, open_judge, job.model_settings, has_history=cache.exists())
            model.answer = _costliest_answer
            counters.append((model, runner := Runner(model, own, fresh=job.model_settings.fresh)))
            return ModelJudge(job.settings, runner, SharedCache(shared, own, None))

        def expected() -> ExpectedCalls:
            return ExpectedCalls.total(
                [
                    ExpectedCalls.of(model, _VERDICT_CHARS, runner.meter.answer_tokens)
                    for model, runner in counters
                ]
            )

        yield _judge_of(job, model_judge), expected


def _costliest_answer(request: Request) -> str:
    """Return a dry run's answer to a request. Every prompt opens with its question's task."""
    asked = (question for question in QUESTIONS if request.prompt.startswith(f"TASK: {question.task}\n"))
    return next(asked).costliest_answer


def members_of(judge: Judge) -> list[Judge]:
    """Return a panel's judges, or else the one judge, in the order of the job's."""
    return [*judge.members.values()] if isinstance(judge, Panel) else [judge]


def preflight_judges(job: JudgeJob) -> None:
    """Raise now for a misspelt path or a missing key, without making a call."""
    for spec in job.judges.values():
        if not spec.is_built_in:
            read_prompts(job.settings)
            preflight(spec, open_judge, job.model_settings)
