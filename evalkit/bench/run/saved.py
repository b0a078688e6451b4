"""Answers that were made earlier or elsewhere, and stand in for a model."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict

from evalkit.bench.features.counts import ANSWER_CHARS
from evalkit.errors import EvalkitError
from evalkit.names import nearest
from evalkit.runs.receipt import receipt_of
from evalkit.store.records import Record, Version1, iter_jsonl


class SavedAnswer(Record):
    """A line of a user's file, and of the responses.jsonl that a run freezes."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str | None = None
    question: str  # its id
    response: str | None
    cut_off: bool = False
    evalkit_version: Version1 | None = None  # in a run's file


@dataclass(frozen=True)
class SavedAnswers:
    path: Path
    answers: dict[str, SavedAnswer]  # by question


def read_saved(path: Path, name: str, ids: Collection[str]) -> SavedAnswers:
    """The answers to the questions `ids`. Of a file with several models, those of the model `name`."""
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
    wanted = set(ids)
    answers: dict[str, SavedAnswer] = {}
    for number, line in enumerate(iter_jsonl(path, SavedAnswer, own=own), 1):
        place, question = f"{path}, answer {number}", line.question.strip()
        if question not in wanted or (by_name and line.model != name):
            continue
        if len(line.response or "") > ANSWER_CHARS:
            raise EvalkitError(f"{place} is over the limit of {ANSWER_CHARS:,} characters. Shorten it.")
        if answers.setdefault(question, line).response != line.response:
            raise EvalkitError(f'{place} is a second, different answer to "{question}". Keep one of them.')
    if not answers:
        raise EvalkitError(
            f'{path} answers none of this run\'s questions. "question" must hold an id, like "{min(ids)}".'
        )
    return SavedAnswers(path, answers)
