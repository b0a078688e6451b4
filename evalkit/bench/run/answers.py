"""Every model answers every question, and the answers are frozen before a judge sees one."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from evalkit.bench.questions import BenchQuestion
from evalkit.bench.run.config import Bench, Subject
from evalkit.bench.run.entries import opened
from evalkit.bench.run.folder import BenchFolder
from evalkit.bench.run.refusals import KeepingRefusals, is_refusal
from evalkit.bench.run.results import SubjectRun
from evalkit.bench.run.saved import SavedAnswer, SavedAnswers
from evalkit.bench.settings import BenchSettings
from evalkit.errors import EvalkitError
from evalkit.models.cost_limit import CostLimit
from evalkit.models.model import CallFailed, Identity, ModelSettings, Reply, Request
from evalkit.models.output import without_thinking
from evalkit.models.roles import open_subject
from evalkit.models.runner import Failure, Runner
from evalkit.models.usage import CallOutcomes, Spending
from evalkit.store.cache import open_cache
from evalkit.store.digests import digest, file_digest
from evalkit.store.receipt import Receipt, write_receipt
from evalkit.store.records import read_json, write_jsonl


@dataclass(frozen=True)
class Answers:
    """One model's answers, with what it took to get them."""

    run: SubjectRun
    texts: dict[str, str]  # by question, without those that failed
    cut_off: frozenset[str]
    spent: Spending


class AnswersReceipt(Receipt):
    """The receipt of responses.jsonl, which says how the answers were made."""

    seed: int
    max_tokens: int
    questions_sha256: str  # of the ids and texts that were asked
    personas_sha256: dict[str, str]
    responses_sha256: str  # of the file
    models: dict[str, SubjectRun]


def prompt_for(subject: Subject, question: BenchQuestion) -> str:
    """Return the one user message that a model gets. A persona comes first, so a prefix cache can keep it."""
    return f"{subject.persona.text}\n\n---\n\n{question.question}" if subject.persona else question.question


def request_for(subject: Subject, question: BenchQuestion, flags: BenchSettings) -> Request:
    """Return the request for one answer. Its seed depends only on the run's seed and the question."""
    prompt = prompt_for(subject, question)
    return Request(
        prompt,
        max_tokens=flags.max_tokens,
        seed=int(digest(flags.seed, question.id)[:7], 16),
        firm=bool(flags.chosen("max_tokens")),
        shared=len(prompt) - len(question.question),
    )


def earlier_limits(folder: BenchFolder) -> tuple[int, ...]:
    """Return the token limits that the folder's cached answers may have been made under."""
    with suppress(EvalkitError):
        return BenchSettings.max_tokens, read_json(folder.receipt, AnswersReceipt).max_tokens
    return (BenchSettings.max_tokens,)


def generate(
    bench: Bench, folder: BenchFolder, settings: ModelSettings, flags: BenchSettings, cost_limit: CostLimit
) -> dict[str, Answers]:
    """Return every model's answers to every question. Only those that are not cached are asked for."""
    answers, asked, limits = {}, bench.asked, earlier_limits(folder)
    with open_cache(folder.answer_cache) as cache:
        for name, subject in bench.models.items():
            if isinstance(subject.source, SavedAnswers):
                identity, spent = _saved_identity(subject.source), Spending()
                results = [saved_reply(subject.source, question) for question in asked]
            else:
                requests = (request_for(subject, question, flags) for question in asked)
                own = settings.in_run(subject.source, folder.mark)
                with opened(bench, f"models.{name}", subject.source, open_subject, settings) as model:
                    identity = model.identity
                    runner = replace(
                        Runner.of(KeepingRefusals(model), cache, own, cost_limit, folder.failed_answers),
                        earlier_limits=limits,
                    )
                    results = runner.run(requests, len(asked), f"Answers of {name}", check=answer_in)
                spent = Spending.of(identity, runner.meter)
            by_question = {question.id: result for question, result in zip(asked, results, strict=True)}
            answers[name] = _collect_answers(subject, identity, by_question, spent)
    return answers


def freeze(
    bench: Bench, answers: Mapping[str, Answers], folder: BenchFolder, seed: int, max_tokens: int
) -> None:
    """Write the answers to responses.jsonl, with a receipt that holds the file's digest."""
    lines = (
        SavedAnswer(
            model=name, question=question, response=text, cut_off=question in given.cut_off, evalkit_version=1
        )
        for name, given in answers.items()
        for question, text in given.texts.items()
    )
    write_jsonl(folder.responses, lines)
    receipt = AnswersReceipt(
        seed=seed,
        max_tokens=max_tokens,
        questions_sha256=bench.asked_sha256,
        personas_sha256={
            name: digest(subject.persona.text) for name, subject in bench.models.items() if subject.persona
        },
        responses_sha256=file_digest(folder.responses),
        models={name: given.run for name, given in answers.items()},
    )
    write_receipt(folder.receipt, receipt)


def _answer_text(text: str) -> str:
    # Leading spaces stay: in Markdown they may open a block of code.
    return without_thinking(text).rstrip().lstrip("\r\n")


def answer_in(reply: Reply) -> str:
    """Return a reply's answer without its thinking. A reply that has no answer is a failed call."""
    if not (text := _answer_text(reply.text)):
        raise CallFailed("the model only thought, and gave no answer. Raise --max-tokens if it ran out.")
    return text


def _saved_identity(saved: SavedAnswers) -> Identity:
    fingerprint = digest({question: line.response for question, line in saved.answers.items()})
    return Identity(
        name=f"saved answers in {saved.path.name}", fingerprint=fingerprint, isolation="unverified"
    )


def saved_reply(saved: SavedAnswers, question: BenchQuestion) -> Reply | Failure:
    """Return the saved answer to a question as a reply, or a failure if there is none."""
    line = saved.answers.get(question.id)
    if not (line and line.response and _answer_text(line.response)):
        return Failure(f'{saved.path.name} has no answer to "{question.id}". Add it there.')
    return Reply(text=line.response, cut_off=line.cut_off)


def _collect_answers(
    subject: Subject, identity: Identity, results: Mapping[str, Reply | Failure], spent: Spending
) -> Answers:
    not_refused = {question: result for question, result in results.items() if not is_refusal(result)}
    replies = {question: result for question, result in not_refused.items() if isinstance(result, Reply)}
    cut_off = frozenset(question for question, reply in replies.items() if reply.cut_off)
    run = SubjectRun(
        identity=identity,
        persona=subject.persona.path.name if subject.persona else None,
        calls=CallOutcomes.of(not_refused.values()),
        refused=len(results) - len(not_refused),
        cut_off=len(cut_off),
        probes=sum(reply.probed for reply in replies.values()),
        workers=tuple(sorted({reply.worker for reply in replies.values() if reply.worker})),
    )
    return Answers(
        run, {question: _answer_text(reply.text) for question, reply in replies.items()}, cut_off, spent
    )
