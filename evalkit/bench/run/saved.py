"""Answers that were made earlier or elsewhere, and stand in for a model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict, Field, model_validator

from evalkit.bench.conversations import Conversation, Turn, answer_text
from evalkit.bench.features.counts import ANSWER_CHARS
from evalkit.bench.production_logs import as_exchange
from evalkit.errors import EvalkitError
from evalkit.names import nearest
from evalkit.store.receipt import receipt_of
from evalkit.store.records import Record, Version1, is_none, iter_jsonl


class SavedAnswer(Record):
    """A line of a user's file, and of the responses.jsonl that a run freezes."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str | None = None
    question: str  # its id or, as in a log, its text
    response: str | None
    messages: list[dict[str, str]] | None = Field(None, exclude_if=is_none)  # only for several turns
    cut_off: bool = False
    evalkit_version: Version1 | None = None  # set only in a file that a run wrote

    _from_logs = model_validator(mode="before")(as_exchange)

    @property
    def conversation(self) -> Conversation:
        """Its turns if it has several, and otherwise none."""
        texts = [message["content"] for message in self.messages or ()]
        return tuple(map(Turn, texts[::2], texts[1::2]))


@dataclass(frozen=True)
class SavedAnswers:
    """One model's answers from a file."""

    path: Path
    answers: dict[str, SavedAnswer]  # by question


class _QuestionIndex:
    """Finds questions by what the user says in them."""

    def __init__(self, asked: Mapping[str, Sequence[str]]) -> None:
        self._ids: dict[tuple[object, ...], list[str]] = defaultdict(list)
        for id_, turns in asked.items():
            for key in self._keys(turns):
                self._ids[key].append(id_)

    def ids(self, turns: Sequence[str]) -> list[str]:
        return next((self._ids[key] for key in self._keys(turns) if key in self._ids), [])

    @staticmethod
    def _keys(turns: Sequence[str]) -> tuple[tuple[object, ...], ...]:
        # The exact text comes first: in code, spacing may be all that tells two questions apart.
        return tuple(turn.strip() for turn in turns), tuple(tuple(turn.split()) for turn in turns)


def read_saved(path: Path, name: str, asked: Mapping[str, Sequence[str]], remedy: str = "") -> SavedAnswers:
    """Read the saved answers to the questions in `asked`, which maps each id to the user's turns.

    From a file with several models, only the answers of `name` are taken. `remedy` ends the error for a file
    that answers none of the questions.
    """
    own = receipt_of(path).exists()
    origins = {(line.model, line.evalkit_version) for line in iter_jsonl(path, SavedAnswer, own=own)}
    if not origins:
        raise EvalkitError(
            f"{path} holds no answers. Give one JSON object a line, with question and response."
        )
    named = sorted({model for model, _ in origins if model})
    # A run's file goes by name even if only one of its models gave answers.
    by_name = len(named) > 1 or any(version for _, version in origins)
    if by_name and name not in named:
        raise EvalkitError(
            f'{path} holds the answers of named models, and none is "{name}". '
            f"Name the entry after one of them. {nearest(name, named)}"
        )
    by_turns = _QuestionIndex(asked)
    by_opening = _QuestionIndex({id_: turns[:1] for id_, turns in asked.items()})
    answers: dict[str, SavedAnswer] = {}
    opening_alike: dict[str, SavedAnswer] = {}  # these serve where no line has all of a question's turns
    for number, line in enumerate(iter_jsonl(path, SavedAnswer, own=own), 1):
        place, question = f"{path}, answer {number}", line.question.strip()
        turns = [question, *(turn.user for turn in line.conversation[1:])]
        ids, found = [question] if question in asked else by_turns.ids(turns), answers
        if not ids:
            ids, found = by_opening.ids(turns[:1]), opening_alike
        if question not in asked:
            ids = [id_ for id_ in ids if id_ not in found]  # in a log, the first answer counts
        if not ids or (by_name and line.model != name):
            continue
        if len(answer_text(line.conversation) or line.response or "") > ANSWER_CHARS:
            raise EvalkitError(f"{place} is over the limit of {ANSWER_CHARS:,} characters. Shorten it.")
        kept = [found.setdefault(id_, line) for id_ in ids]
        if any((first.response, first.messages) != (line.response, line.messages) for first in kept):
            raise EvalkitError(f'{place} is a second, different answer to "{question}". Keep one of them.')
    if not (answers or opening_alike):
        raise EvalkitError(
            f'{path} answers none of this run\'s questions. "question" must hold an id, '
            f'like "{min(asked)}", or the question\'s text. {remedy}'.rstrip()
        )
    return SavedAnswers(path, opening_alike | answers)
