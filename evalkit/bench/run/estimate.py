"""The calls, tokens and dollars that a run has left, without calling a model."""

from collections.abc import Collection, Mapping, Sequence
from string import Template
from typing import NamedTuple

from evalkit.bench.records import RecordWithWarnings
from evalkit.bench.run.answers import answer_in, earlier_limits, request_for, saved_reply
from evalkit.bench.run.config import Bench
from evalkit.bench.run.entries import counting_model_of, guarded
from evalkit.bench.run.folder import BenchFolder
from evalkit.bench.run.judging import (
    compare_prompt,
    compare_request,
    read_prompt,
    scheduled,
    winner_or_refusal,
)
from evalkit.bench.run.plan import BenchPlan, make_plan, own_models
from evalkit.bench.run.saved import SavedAnswers
from evalkit.bench.settings import BenchSettings
from evalkit.models.dry_run import MEAN_TOKEN_CHARS, ExpectedCalls, open_read_only_cache, total_cost
from evalkit.models.model import ModelSettings, Reply
from evalkit.models.runner import Runner
from evalkit.notices import Stage

_VERDICT_CHARS = 245  # a sentence and a winner; a judge that reasons first takes more


class BenchEstimate(RecordWithWarnings):
    """The calls that a run has left, and their cost.

    An answer that is still to come is assumed to be as long as the model's finished ones. If there are none,
    it is assumed to reach the token limit.
    """

    questions: int
    comparisons: int
    scheduled_earlier: int
    models: dict[str, ExpectedCalls]
    judges: dict[str, ExpectedCalls]
    cost: float | None


class _AnswerEstimate(NamedTuple):
    """One model's finished answers, and the calls that it has left."""

    left: ExpectedCalls
    texts: dict[str, str]  # the finished ones, by question
    characters: int | None  # the expected length of an answer still to come; None for saved answers
    refused: Collection[str] = ()


def estimate(bench: Bench, flags: BenchSettings, withheld: Sequence[str]) -> BenchEstimate:
    """Return what a run would still have to do, given the calls that are cached in its folder."""
    folder, template = BenchFolder(flags.outdir), read_prompt(flags.judge_prompt)
    plan = make_plan(bench, flags.seed, folder.schedule)
    settings = ModelSettings.of(flags, withheld, None if flags.fresh else folder.unfinished_fresh())
    settings = guarded(settings, [*folder.files, *bench.private_files])
    answers = {name: _expected_answers(bench, name, flags, settings) for name in bench.models}
    judges = {
        name: _expected_verdicts(bench, name, plan, answers, template, folder, settings)
        for name in bench.judges
    }
    also_subjects = [
        Stage.JUDGE.warning("judge_is_subject", f"the judge {name} is also a subject.")
        for name in own_models(bench)
    ]
    return BenchEstimate(
        questions=len(bench.asked),
        comparisons=len(plan),
        scheduled_earlier=plan.earlier,
        models={name: given.left for name, given in answers.items()},
        judges=judges,
        cost=total_cost([*(given.left for given in answers.values()), *judges.values()]),
        notices=(*plan.notices, *also_subjects),
    )


def _expected_answers(
    bench: Bench, name: str, flags: BenchSettings, settings: ModelSettings
) -> _AnswerEstimate:
    subject, folder = bench.models[name], BenchFolder(flags.outdir)
    if isinstance(subject.source, SavedAnswers):
        saved = {question.id: saved_reply(subject.source, question) for question in bench.asked}
        return _AnswerEstimate(
            ExpectedCalls(),
            {id_: answer_in(reply) for id_, reply in saved.items() if isinstance(reply, Reply)},
            None,
        )
    model = counting_model_of(bench, f"models.{name}", settings, has_history=folder.answer_cache.exists())
    texts, tokens_out, refused = {}, [], set()
    with open_read_only_cache(folder.answer_cache) as cache:
        fresh = settings.in_run(subject.source, folder.mark).fresh
        runner = Runner(model, cache, fresh=fresh, earlier_limits=earlier_limits(folder))
        for question in bench.asked:
            request = request_for(subject, question, flags)
            if not (found := runner.finished(request, lambda reply: (answer_in(reply), reply))):
                model.count(request.prompt)
            elif found[1].refused:
                refused.add(question.id)
            else:
                texts[question.id] = found[0]
                tokens_out.append(found[1].tokens_out)
    longest = round((subject.source.options.max_tokens or flags.max_tokens) * MEAN_TOKEN_CHARS)
    characters = sum(map(len, texts.values())) // len(texts) if texts else longest
    return _AnswerEstimate(ExpectedCalls.of(model, characters, tokens_out), texts, characters, refused)


def _expected_verdicts(
    bench: Bench,
    name: str,
    plan: BenchPlan,
    answers: Mapping[str, _AnswerEstimate],
    template: Template,
    folder: BenchFolder,
    settings: ModelSettings,
) -> ExpectedCalls:
    has_history, tokens_out = folder.verdict_cache.exists(), []
    model = counting_model_of(bench, f"judges.{name}", settings, has_history=has_history)
    with open_read_only_cache(folder.verdict_cache) as cache:
        runner = Runner(model, cache, fresh=settings.fresh)
        for question, (id_, a, b, judge) in scheduled(bench, plan):
            pair = answers[a], answers[b]
            if judge != name or any(id_ in side.refused for side in pair):
                continue
            if has_history and all(id_ in side.texts for side in pair):
                request = compare_request(template, bench, question, *(side.texts[id_] for side in pair))
                if found := runner.finished(
                    request, lambda reply: (winner_or_refusal(reply), reply.tokens_out)
                ):
                    tokens_out.append(found[1])
                    continue
            sizes = (len(side.texts[id_]) if id_ in side.texts else side.characters or 0 for side in pair)
            model.count(compare_prompt(template, bench, question, "", ""), sum(sizes))
    return ExpectedCalls.of(model, _VERDICT_CHARS, tokens_out)
