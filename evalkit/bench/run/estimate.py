"""The calls and tokens that a run would take, without opening a model."""

from evalkit.bench.questions import Question
from evalkit.bench.run.answers import prompt_for
from evalkit.bench.run.config import Bench, Subject
from evalkit.bench.run.folder import BenchFolder
from evalkit.bench.run.judging import compare_prompt, read_prompt
from evalkit.bench.run.plan import judges_that_are_subjects, make_plan
from evalkit.bench.run.saved import SavedAnswers
from evalkit.bench.spec import BenchSpec
from evalkit.runs.estimate import MEAN_TOKEN_CHARS, Expected
from evalkit.store.records import Record

_VERDICT_CHARS = 245  # a sentence and a winner; a judge that reasons first takes more


class Estimate(Record):
    """Every answer is taken to reach the token limit, and no call to be cached or repeated."""

    questions: int
    comparisons: int
    scheduled_earlier: int
    models: dict[str, Expected]
    judges: dict[str, Expected]
    warnings: list[str]


def estimate(bench: Bench, spec: BenchSpec) -> Estimate:
    template = read_prompt(spec.judge_prompt)
    plan = make_plan(bench, spec.seed, BenchFolder(spec.outdir).schedule)
    asked, longest = bench.asked, spec.max_tokens * MEAN_TOKEN_CHARS
    frames = {q.id: len(compare_prompt(template, q, "", "")) for q in asked}

    def answer_chars(name: str, question: str) -> float:
        if not isinstance(source := bench.models[name].source, SavedAnswers):
            return longest
        line = source.answers.get(question)
        return len(line.response or "") if line else 0

    prompts: dict[str, list[float]] = {name: [] for name in bench.judges}
    for comparisons in plan.comparisons.values():
        for question, a, b, judge in comparisons:
            prompts[judge].append(frames[question] + answer_chars(a, question) + answer_chars(b, question))
    return Estimate(
        questions=len(asked),
        comparisons=len(plan),
        scheduled_earlier=plan.earlier,
        models={name: _answering(subject, asked, longest) for name, subject in bench.models.items()},
        judges={name: Expected.of(len(each), sum(each), _VERDICT_CHARS) for name, each in prompts.items()},
        warnings=plan.warnings
        + [f"the judge {name} is also a subject." for name in judges_that_are_subjects(bench)],
    )


def _answering(subject: Subject, asked: list[Question], answer_chars: float) -> Expected:
    if isinstance(subject.source, SavedAnswers):
        return Expected.of(0, 0, 0)
    return Expected.of(
        len(asked), sum(len(prompt_for(subject, question)) for question in asked), answer_chars
    )
