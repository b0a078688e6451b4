"""The calls and tokens that a run would take, without opening a model."""

from collections import Counter

from evalkit.bench.answers import prompt_for
from evalkit.bench.config import Bench, Subject
from evalkit.bench.folder import RunFolder
from evalkit.bench.judging import compare_prompt, read_prompt
from evalkit.bench.plan import judges_that_are_subjects
from evalkit.bench.questions import Question
from evalkit.bench.run import Choices, plan_run
from evalkit.bench.saved import SavedAnswers
from evalkit.models.model import CHARS_PER_TOKEN
from evalkit.store.records import Record

_VERDICT_TOKENS = 70  # a sentence and a winner; a judge that reasons first takes more


class Cost(Record):
    calls: int
    tokens_in: int
    tokens_out: int


class Estimate(Record):
    """Every answer is taken to reach the token limit, and no call to be cached or repeated."""

    questions: int
    comparisons: int
    scheduled_earlier: int
    models: dict[str, Cost]
    judges: dict[str, Cost]
    warnings: list[str]


def estimate(bench: Bench, folder: RunFolder, choices: Choices) -> Estimate:
    template = read_prompt(choices.judge_prompt)
    plan = plan_run(bench, folder, choices)
    asked = bench.asked
    frames = {q.id: len(compare_prompt(template, q, "", "")) // CHARS_PER_TOKEN for q in asked}

    def answer_tokens(name: str, question: str) -> int:
        if not isinstance(source := bench.models[name].source, SavedAnswers):
            return choices.max_tokens
        line = source.answers.get(question)
        return len(line.response or "") // CHARS_PER_TOKEN if line else 0

    calls: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    for comparisons in plan.comparisons.values():
        for question, a, b, judge in comparisons:
            calls[judge] += 1
            tokens[judge] += frames[question] + answer_tokens(a, question) + answer_tokens(b, question)
    return Estimate(
        questions=len(asked),
        comparisons=len(plan),
        scheduled_earlier=plan.earlier,
        models={
            name: _answering(subject, asked, choices.max_tokens) for name, subject in bench.models.items()
        },
        judges={
            name: Cost(calls=calls[name], tokens_in=tokens[name], tokens_out=calls[name] * _VERDICT_TOKENS)
            for name in bench.judges
        },
        warnings=plan.warnings
        + [f"the judge {name} is also a subject." for name in judges_that_are_subjects(bench)],
    )


def _answering(subject: Subject, asked: list[Question], max_tokens: int) -> Cost:
    if isinstance(subject.source, SavedAnswers):
        return Cost(calls=0, tokens_in=0, tokens_out=0)
    characters = sum(len(prompt_for(subject, question)) for question in asked)
    return Cost(calls=len(asked), tokens_in=characters // CHARS_PER_TOKEN, tokens_out=len(asked) * max_tokens)
