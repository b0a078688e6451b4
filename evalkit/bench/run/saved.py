"""Answers that were made earlier or elsewhere, and stand in for a model."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict, model_validator

from evalkit.bench.features.counts import ANSWER_CHARS
from evalkit.bench.production_logs import as_exchange
from evalkit.errors import EvalkitError
from evalkit.names import nearest
from evalkit.store.receipt import receipt_of
from evalkit.store.records import Record, Version1, iter_jsonl


class SavedAnswer(Record):
    """A line of a user's file, and of the responses.jsonl that a run freezes."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str | None = None
    question: str  # its id or, as in a log, its text
    response: str | None
    cut_off: bool = False
    evalkit_version: Version1 | None = None  # set only in a file that a run wrote

    _from_logs = model_validator(mode="before")(as_exchange)


@dataclass(frozen=True)
class SavedAnswers:
    """One model's answers from a file."""

    path: Path
    answers: dict[str, SavedAnswer]  # by question


def read_saved(path: Path, name: str, texts: Mapping[str, str]) -> SavedAnswers:
    """Read the saved answers to the questions in `texts`, which maps each id to the question's text.

    From a file with several models, only the answers of `name` are taken.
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
    by_text, by_words = defaultdict(list), defaultdict(list)
    for id_, text in texts.items():
        by_text[text].append(id_)
        by_words[tuple(text.split())].append(id_)
    answers: dict[str, SavedAnswer] = {}
    for number, line in enumerate(iter_jsonl(path, SavedAnswer, own=own), 1):
        place, question = f"{path}, answer {number}", line.question.strip()
        ids = [question]
        if question not in texts:
            # Try the exact text first: in code, spacing may be all that tells two questions apart.
            alike = by_text.get(question) or by_words.get(tuple(question.split()), [])
            ids = [id_ for id_ in alike if id_ not in answers]  # in a log, the first answer counts
        if not ids or (by_name and line.model != name):
            continue
        if len(line.response or "") > ANSWER_CHARS:
            raise EvalkitError(f"{place} is over the limit of {ANSWER_CHARS:,} characters. Shorten it.")
        if any(answers.setdefault(id_, line).response != line.response for id_ in ids):
            raise EvalkitError(f'{place} is a second, different answer to "{question}". Keep one of them.')
    if not answers:
        raise EvalkitError(
            f'{path} answers none of this run\'s questions. "question" must hold an id, '
            f'like "{min(texts)}", or the question\'s text.'
        )
    return SavedAnswers(path, answers)
