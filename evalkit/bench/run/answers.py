"""Every model answers every question, and the answers are frozen before a judge sees one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from evalkit.bench.conversations import Conversation, Turn, answer_text, as_messages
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
    conversations: dict[str, Conversation]  # by question, without those in which a turn failed
    cut_off: frozenset[str]
    spent: Spending

    @cached_property
    def texts(self) -> dict[str, str]:
        """All that the model said to each question."""
        return {question: answer_text(turns) for question, turns in self.conversations.items()}


# The result of each turn of one conversation, up to the first that failed or was refused.
TurnResults = list[Reply | Failure]


class AnswersReceipt(Receipt):
    """The receipt of responses.jsonl, which says how the answers were made."""

    seed: int
    max_tokens: int
    questions_sha256: str  # of the ids and texts that were asked
    personas_sha256: dict[str, str]
    responses_sha256: str  # of the file
    models: dict[str, SubjectRun]


def prompt_for(subject: Subject, question: BenchQuestion) -> str:
    """Return the first user message that a model gets. A persona leads, so a prefix cache can keep it."""
    return f"{subject.persona.text}\n\n---\n\n{question.question}" if subject.persona else question.question


def request_for(
    subject: Subject, question: BenchQuestion, flags: BenchSettings, answered: Sequence[str] = ()
) -> Request:
    """Return the request for the turn that follows those `answered`.

    Its seed depends only on the run's seed and the question.
    """
    said = (prompt_for(subject, question), *question.followups)
    return Request(
        said[len(answered)],
        history=tuple(zip(said, answered, strict=False)) or None,
        max_tokens=flags.max_tokens,
        seed=int(digest(flags.seed, question.id)[:7], 16),
        firm=bool(flags.chosen("max_tokens")),
        shared=0 if answered else len(said[0]) - len(question.question),
    )


def converse(
    subject: Subject,
    asked: Sequence[BenchQuestion],
    flags: BenchSettings,
    ask: Callable[[list[Request], int], Sequence[Reply | Failure]],
) -> dict[str, TurnResults]:
    """Hold every conversation, a turn at a time. `ask` answers the requests of one turn, counted from 1."""
    results: dict[str, TurnResults] = {question.id: [] for question in asked}
    waiting, turn = list(asked), 1
    while waiting:
        requests = [request_for(subject, each, flags, answered_in(results[each.id])) for each in waiting]
        for question, result in zip(waiting, ask(requests, turn), strict=True):
            results[question.id].append(result)
        waiting = [
            each for each in waiting if len(answered_in(results[each.id])) == turn < len(each.user_turns)
        ]
        turn += 1
    return results


def answered_in(results: TurnResults) -> list[str]:
    """Return the answers among a conversation's results."""
    return [answer_in(result) for result in results if isinstance(result, Reply) and not result.refused]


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
                answers[name] = saved_answers(subject, subject.source, asked)
                continue
            own = settings.in_run(subject.source, folder.mark)
            with opened(bench, f"models.{name}", subject.source, open_subject, settings) as model:
                identity = model.identity
                runner = replace(
                    Runner.of(KeepingRefusals(model), cache, own, cost_limit, folder.failed_answers),
                    earlier_limits=limits,
                )
                results = converse(subject, asked, flags, partial(_ask_turn, runner, name))
            said = {question.id: question.user_turns for question in asked}
            answers[name] = _collect_answers(
                subject, identity, said, results, Spending.of(identity, runner.meter)
            )
    return answers


def _ask_turn(runner: Runner, name: str, requests: list[Request], turn: int) -> list[Reply | Failure]:
    label = f"Answers of {name}" + (f", turn {turn}" if turn > 1 else "")
    return runner.run(requests, len(requests), label, check=answer_in)


def freeze(
    bench: Bench, answers: Mapping[str, Answers], folder: BenchFolder, seed: int, max_tokens: int
) -> None:
    """Write the answers to responses.jsonl, with a receipt that holds the file's digest."""
    lines = (
        SavedAnswer(
            model=name,
            question=question,
            response=given.texts[question],
            messages=as_messages(turns),
            cut_off=question in given.cut_off,
            evalkit_version=1,
        )
        for name, given in answers.items()
        for question, turns in given.conversations.items()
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


def saved_answers(subject: Subject, saved: SavedAnswers, asked: Sequence[BenchQuestion]) -> Answers:
    """Return saved answers as if a model had just given them. A conversation keeps its own follow-ups."""
    fingerprint = digest(
        {question: line.messages or line.response for question, line in saved.answers.items()}
    )
    identity = Identity(
        name=f"saved answers in {saved.path.name}", fingerprint=fingerprint, isolation="unverified"
    )
    followups = {id_: [turn.user for turn in line.conversation[1:]] for id_, line in saved.answers.items()}
    said = {question.id: (question.question, *followups.get(question.id, ())) for question in asked}
    results = {question.id: _saved_replies(saved, question) for question in asked}
    return _collect_answers(subject, identity, said, results, Spending())


def _saved_replies(saved: SavedAnswers, question: BenchQuestion) -> TurnResults:
    line = saved.answers.get(question.id)
    texts = [turn.answer for turn in line.conversation] or [line.response or ""] if line else []
    if not (line and all(map(_answer_text, texts))):
        return [Failure(f'{saved.path.name} has no answer to "{question.id}". Add it there.')]
    # A model that was never pressed would pass for one that never gave in.
    if len(texts) < len(question.user_turns):
        return [
            Failure(
                f"{saved.path.name} answers {len(texts)} of the {len(question.user_turns)} turns of "
                f'"{question.id}". Add the rest there. To judge only first turns, cut the questions and '
                "every log to one turn."
            )
        ]
    return [Reply(text=text, cut_off=line.cut_off) for text in texts]


def _collect_answers(
    subject: Subject,
    identity: Identity,
    said: Mapping[str, Sequence[str]],
    results: Mapping[str, TurnResults],
    spent: Spending,
) -> Answers:
    """Sort one model's results into whole conversations and counts. `said` has the user's turns of each."""
    calls = [result for turns in results.values() for result in turns if not is_refusal(result)]
    replies = [result for result in calls if isinstance(result, Reply)]
    conversations = {
        question: tuple(map(Turn, said[question], answered))
        for question, turns in results.items()
        if len(answered := answered_in(turns)) == len(turns)
    }
    cut_off = frozenset(
        question
        for question in conversations
        if any(isinstance(result, Reply) and result.cut_off for result in results[question])
    )
    run = SubjectRun(
        identity=identity,
        persona=subject.persona.path.name if subject.persona else None,
        calls=CallOutcomes.of(calls),
        refused=sum(map(len, results.values())) - len(calls),
        cut_off=len(cut_off),
        probes=sum(reply.probed for reply in replies),
        workers=tuple(sorted({reply.worker for reply in replies if reply.worker})),
    )
    return Answers(run, conversations, cut_off, spent)
