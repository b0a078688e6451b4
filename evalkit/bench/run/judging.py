"""The panel judges the scheduled comparisons. One that fails has no verdict: it is no tie and no loss."""

from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import NamedTuple

from evalkit.bench.questions import DATA, Question, definitions
from evalkit.bench.ratings.verdicts import Verdict
from evalkit.bench.run.answers import Answers
from evalkit.bench.run.config import Bench
from evalkit.bench.run.entries import opened
from evalkit.bench.run.plan import Plan
from evalkit.bench.run.results import JudgeRun
from evalkit.bench.run.schedule import Pairing
from evalkit.bench.run.winner import WINNER_SCHEMA, Winner, fence, read_winner
from evalkit.models.brakes import Purse
from evalkit.models.model import ModelSettings, Reply, Request
from evalkit.models.roles import open_judge
from evalkit.models.runner import Runner
from evalkit.models.template import read_template
from evalkit.runs.usage import Attempts, Spent
from evalkit.store.cache import open_cache

PROMPT = DATA / "compare.md"
_ATTEMPTS = 3


class Judged(NamedTuple):
    question: Question
    comparison: Pairing
    said: Winner

    @property
    def verdict(self) -> Verdict:
        question, model_a, model_b, judge = self.comparison
        return Verdict(self.question.trait, question, model_a, model_b, self.said.winner, judge)


def read_prompt(path: Path | None) -> Template:
    needs = ("definition", "answer_a", "answer_b")
    return read_template(path or PROMPT, needs=needs, may_use=("trait", "question"), task="compare")


def compare_prompt(template: Template, question: Question, answer_a: str, answer_b: str) -> str:
    return template.safe_substitute(
        trait=question.trait,
        definition=definitions()[question.trait],
        question=fence("question", question.question),
        answer_a=fence("answer A", answer_a),
        answer_b=fence("answer B", answer_b),
    )


def compare_request(template: Template, question: Question, answer_a: str, answer_b: str) -> Request:
    return Request(compare_prompt(template, question, answer_a, answer_b), schema=WINNER_SCHEMA, greedy=True)


def judge(
    bench: Bench,
    plan: Plan,
    answers: Mapping[str, Answers],
    template: Template,
    cache_file: Path,
    settings: ModelSettings,
    purse: Purse,
) -> tuple[list[Judged], dict[str, JudgeRun], Spent]:
    questions = {question.id: question for question in bench.asked}
    # In this order, neighbours share the longest start of a prompt.
    ready = [
        comparison
        for comparisons in plan.comparisons.values()
        for comparison in sorted(comparisons)
        if all(
            comparison.question in answers[name].texts for name in (comparison.model_a, comparison.model_b)
        )
    ]

    def request(comparison: Pairing) -> Request:
        question, model_a, model_b, _ = comparison
        shown = answers[model_a].texts[question], answers[model_b].texts[question]
        return compare_request(template, questions[question], *shown)

    said: dict[Pairing, Winner] = {}
    runs, spent = {}, []
    with open_cache(cache_file) as cache:
        for name, spec in bench.judges.items():
            share = [comparison for comparison in ready if comparison.judge == name]
            with opened(bench, f"judges.{name}", spec, open_judge, settings) as model:
                runner = Runner.of(model, cache, settings, purse)
                results = runner.run(
                    map(request, share),
                    len(share),
                    f"Verdicts of {name}",
                    check=read_winner,
                    attempts=_ATTEMPTS,
                )
                runs[name] = JudgeRun(identity=model.identity, calls=Attempts.of(results))
                spent.append(Spent.of(model.identity, runner.meter))
            said |= {c: read_winner(r) for c, r in zip(share, results, strict=True) if isinstance(r, Reply)}
    return [Judged(questions[c.question], c, said[c]) for c in ready if c in said], runs, Spent.total(spent)
