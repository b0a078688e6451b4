"""Answers that were made earlier or elsewhere, and stand in for a model."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict

from evalkit.bench.features import ANSWER_CHARS
from evalkit.bench.questions import nearest
from evalkit.errors import EvalkitError
from evalkit.store.records import Record, Version1, iter_jsonl


class SavedAnswer(Record):
    """A line of a user's file, and of the responses.jsonl that a run freezes."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str | None = None
    question: str  # its id
    response: str | None
    cut_off: bool = False
    version: Version1 = 1


@dataclass(frozen=True)
class SavedAnswers:
    path: Path
    answers: dict[str, SavedAnswer]  # by question


def read_saved(path: Path, name: str, ids: Collection[str]) -> SavedAnswers:
    """The answers to the questions `ids`. Of a file with several models, those of the model `name`."""
    models = {line.model for line in iter_jsonl(path, SavedAnswer)}
    if not models:
        raise EvalkitError(
            f"{path} holds no answers. Give one JSON object a line, with question and response."
        )
    if len(named := sorted(filter(None, models))) > 1 and name not in models:
        raise EvalkitError(
            f'{path} holds the answers of several models, and none is "{name}". '
            f"Name the entry after one of them. {nearest(name, named)}"
        )
    wanted = set(ids)
    answers: dict[str, SavedAnswer] = {}
    for number, line in enumerate(iter_jsonl(path, SavedAnswer), 1):
        place, question = f"{path}, answer {number}", line.question.strip()
        if question not in wanted or (len(named) > 1 and line.model != name):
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
