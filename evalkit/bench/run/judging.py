"""The judges decide the scheduled comparisons. One that fails has no verdict: it is no tie and no loss."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Literal, NamedTuple

from evalkit.bench.questions import DATA, BenchQuestion
from evalkit.bench.ratings.verdicts import Verdict
from evalkit.bench.run.answers import Answers
from evalkit.bench.run.config import Bench
from evalkit.bench.run.entries import opened
from evalkit.bench.run.plan import BenchPlan
from evalkit.bench.run.refusals import KeepingRefusals, is_refusal
from evalkit.bench.run.results import JudgeRun
from evalkit.bench.run.schedule import ScheduledPair
from evalkit.models.call_limits import CostLimit
from evalkit.models.model import ModelSettings, Reply, Request
from evalkit.models.prompts import Fence, read_template
from evalkit.models.roles import open_judge
from evalkit.models.runner import Runner
from evalkit.models.usage import CallOutcomes, Spending
from evalkit.models.verdict import ParsedVerdict, schema
from evalkit.store.cache import open_cache

WinningSide = Literal["A", "B", "tie"]

WINNER_SCHEMA = schema(winner={"enum": ["A", "B", "tie"]})
_SIDES: dict[str, WinningSide] = {"a": "A", "b": "B", "tie": "tie"}

fence = Fence("winner")


@dataclass(frozen=True)
class Winner:
    winner: WinningSide
    reason: str


def winner_or_refusal(reply: Reply) -> Winner | None:
    return None if reply.refused else read_winner(reply)


def read_winner(reply: Reply) -> Winner:
    said = ParsedVerdict.of(reply, "winner")
    return Winner(said.one("winner", _SIDES), said.reason)


PROMPT = DATA / "compare.md"
_ATTEMPTS = 3


class JudgedPair(NamedTuple):
    question: BenchQuestion
    comparison: ScheduledPair
    said: Winner

    @property
    def verdict(self) -> Verdict:
        question, model_a, model_b, judge = self.comparison
        return Verdict(self.question.trait, question, model_a, model_b, self.said.winner, judge)


def read_prompt(path: Path | None) -> Template:
    needs = ("definition", "answer_a", "answer_b")
    return read_template(path or PROMPT, needs=needs, may_use=("trait", "question"), task="compare")


def compare_prompt(
    template: Template, bench: Bench, question: BenchQuestion, answer_a: str, answer_b: str
) -> str:
    return template.safe_substitute(
        trait=question.trait,
        definition=bench.definitions[question.trait],
        question=fence("question", question.question),
        answer_a=fence("answer A", answer_a),
        answer_b=fence("answer B", answer_b),
    )


def compare_request(
    template: Template, bench: Bench, question: BenchQuestion, answer_a: str, answer_b: str
) -> Request:
    prompt = compare_prompt(template, bench, question, answer_a, answer_b)
    return Request(prompt, schema=WINNER_SCHEMA, greedy=True)


def scheduled(bench: Bench, plan: BenchPlan) -> Iterator[tuple[BenchQuestion, ScheduledPair]]:
    """In this order, neighbours share the longest start of a prompt."""
    for trait, comparisons in plan.comparisons.items():
        questions = {question.id: question for question in bench.questions[trait]}
        yield from ((questions[comparison.question], comparison) for comparison in sorted(comparisons))


def judge(
    bench: Bench,
    plan: BenchPlan,
    answers: Mapping[str, Answers],
    template: Template,
    cache_file: Path,
    settings: ModelSettings,
    purse: CostLimit,
) -> tuple[list[JudgedPair], dict[str, JudgeRun], Spending]:
    ready = [
        (question, pair)
        for question, pair in scheduled(bench, plan)
        if all(question.id in answers[name].texts for name in (pair.model_a, pair.model_b))
    ]

    def request(at: int) -> Request:
        question, pair = ready[at]
        shown = (answers[name].texts[question.id] for name in (pair.model_a, pair.model_b))
        return compare_request(template, bench, question, *shown)

    said: dict[int, Winner] = {}
    runs, spent = {}, []
    with open_cache(cache_file) as cache:
        for name, spec in bench.judges.items():
            share = [at for at, (_, pair) in enumerate(ready) if pair.judge == name]
            with opened(bench, f"judges.{name}", spec, open_judge, settings) as model:
                runner = Runner.of(KeepingRefusals(model), cache, settings, purse)
                results = runner.run(
                    map(request, share),
                    len(share),
                    f"Verdicts of {name}",
                    check=winner_or_refusal,
                    attempts=_ATTEMPTS,
                )
                kept = {at: one for at, one in zip(share, results, strict=True) if not is_refusal(one)}
                calls, refused = CallOutcomes.of(kept.values()), len(share) - len(kept)
                runs[name] = JudgeRun(identity=model.identity, calls=calls, refused=refused)
                spent.append(Spending.of(model.identity, runner.meter))
            said |= {at: read_winner(one) for at, one in kept.items() if isinstance(one, Reply)}
    return [JudgedPair(*ready[at], said[at]) for at in sorted(said)], runs, Spending.total(spent)
