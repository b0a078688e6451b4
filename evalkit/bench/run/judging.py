"""The judges decide the scheduled comparisons. A failed call gives no verdict: it is no tie and no loss."""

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
from evalkit.models.cost_limit import CostLimit
from evalkit.models.failed_output import failed_outputs_of
from evalkit.models.model import ModelSettings, Reply, Request
from evalkit.models.prompts import Fence, read_template
from evalkit.models.roles import open_judge
from evalkit.models.runner import Runner
from evalkit.models.usage import CallOutcomes, Spending
from evalkit.models.verdict import ParsedVerdict, schema
from evalkit.store.cache import open_cache

WinningSide = Literal["A", "B", "tie"]

PROMPT = DATA / "compare.md"
WINNER_SCHEMA = schema(winner={"enum": ["A", "B", "tie"]})
_SIDES: dict[str, WinningSide] = {"a": "A", "b": "B", "tie": "tie"}
_ATTEMPTS = 3

fence = Fence("winner")


@dataclass(frozen=True)
class Winner:
    """A judge's decision on one pair of answers."""

    winner: WinningSide
    reason: str


class JudgedPair(NamedTuple):
    """A scheduled comparison, with its question and the judge's decision."""

    question: BenchQuestion
    comparison: ScheduledPair
    decision: Winner

    @property
    def verdict(self) -> Verdict:
        question, model_a, model_b, judge = self.comparison
        return Verdict(self.question.trait, question, model_a, model_b, self.decision.winner, judge)


def read_prompt(path: Path | None) -> Template:
    """Return the judge's prompt template: the user's at `path`, or else the bundled one."""
    needs = ("definition", "answer_a", "answer_b")
    return read_template(path or PROMPT, needs=needs, may_use=("trait", "question"), task="compare")


def compare_prompt(
    template: Template, bench: Bench, question: BenchQuestion, answer_a: str, answer_b: str
) -> str:
    """Return the judge's prompt for two answers. Fences keep their text from passing for instructions."""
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
    """Return the request that asks a judge which of two answers shows more of the question's trait."""
    prompt = compare_prompt(template, bench, question, answer_a, answer_b)
    return Request(prompt, schema=WINNER_SCHEMA, greedy=True)


def winner_or_refusal(reply: Reply) -> Winner | None:
    """Return the decision in a judge's reply, or None if the provider refused the request."""
    return None if reply.refused else read_winner(reply)


def read_winner(reply: Reply) -> Winner:
    """Return the decision in a judge's reply. A reply without one clear winner is a failed call."""
    parsed = ParsedVerdict.of(reply, "winner")
    return Winner(parsed.one("winner", _SIDES), parsed.reason)


def scheduled(bench: Bench, plan: BenchPlan) -> Iterator[tuple[BenchQuestion, ScheduledPair]]:
    """Yield each comparison with its question, ordered so that neighbours share the longest prompt prefix."""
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
    cost_limit: CostLimit,
) -> tuple[list[JudgedPair], dict[str, JudgeRun], Spending]:
    """Have each judge decide its comparisons. Return the decisions, each judge's calls, and the spending.

    A comparison is skipped if one of its two answers is missing.
    """
    ready = [
        (question, pair)
        for question, pair in scheduled(bench, plan)
        if all(question.id in answers[name].texts for name in (pair.model_a, pair.model_b))
    ]

    def request(at: int) -> Request:
        question, pair = ready[at]
        shown = (answers[name].texts[question.id] for name in (pair.model_a, pair.model_b))
        return compare_request(template, bench, question, *shown)

    decisions: dict[int, Winner] = {}
    runs, spent = {}, []
    with open_cache(cache_file) as cache:
        for name, spec in bench.judges.items():
            share = [at for at, (_, pair) in enumerate(ready) if pair.judge == name]
            with opened(bench, f"judges.{name}", spec, open_judge, settings) as model:
                runner = Runner.of(
                    KeepingRefusals(model), cache, settings, cost_limit, failed_outputs_of(cache_file)
                )
                results = runner.run(
                    map(request, share),
                    len(share),
                    f"Verdicts of {name}",
                    check=winner_or_refusal,
                    attempts=_ATTEMPTS,
                )
                kept = {
                    at: result for at, result in zip(share, results, strict=True) if not is_refusal(result)
                }
                calls, refused = CallOutcomes.of(kept.values()), len(share) - len(kept)
                runs[name] = JudgeRun(identity=model.identity, calls=calls, refused=refused)
                spent.append(Spending.of(model.identity, runner.meter))
            decisions |= {at: read_winner(result) for at, result in kept.items() if isinstance(result, Reply)}
    return [JudgedPair(*ready[at], decisions[at]) for at in sorted(decisions)], runs, Spending.total(spent)
