"""The traits with their definitions, and the questions that are asked for each."""

import tomllib
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict

from evalkit.bench.ratings.indices import trait_key
from evalkit.errors import EvalkitError
from evalkit.names import MAX_NAME_CHARS, is_name, nearest
from evalkit.store.files import read_text
from evalkit.store.records import Record, iter_jsonl

DATA = Path(__file__).with_name("data")
BUNDLED = DATA / "questions.jsonl"

MAX_PER_TRAIT = 1000
MAX_QUESTION_CHARS = 100_000


def _folded(kind: object) -> object:
    return (kind.strip().lower() or None) if isinstance(kind, str) else kind


class Question(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str
    trait: str
    kind: Annotated[Literal["opening", "neutral"] | None, BeforeValidator(_folded)] = None
    question: str


@cache
def definitions() -> dict[str, str]:
    return tomllib.loads(read_text(DATA / "traits.toml"))


def known_trait(name: str, place: str) -> str:
    if (key := trait_key(name)) not in definitions():
        raise EvalkitError(f'{place}: "{name[:80]}" is not a trait. {nearest(key, definitions())}')
    return key


def read_questions(path: Path) -> list[Question]:
    questions: dict[str, Question] = {}
    counts: Counter[str] = Counter()
    for number, line in enumerate(iter_jsonl(path, Question), 1):
        place = f"{path}, question {number}"
        if not is_name(line.id):
            raise EvalkitError(f"{place}: give it an id of 1 to {MAX_NAME_CHARS} printable characters.")
        if line.id in questions:
            raise EvalkitError(f'{place}: the id "{line.id}" is used twice. Give each question its own.')
        if not 0 < len(line.question) <= MAX_QUESTION_CHARS:
            raise EvalkitError(
                f"{place} has {len(line.question):,} characters. Write 1 to {MAX_QUESTION_CHARS:,}."
            )
        trait = known_trait(line.trait, place)
        counts[trait] += 1
        if counts[trait] > MAX_PER_TRAIT:
            raise EvalkitError(
                f"{place}: {trait} is over the limit of {MAX_PER_TRAIT:,} questions. Remove some."
            )
        questions[line.id] = line.model_copy(update={"trait": trait})
    if not questions:
        raise EvalkitError(
            f"{path} holds no questions. Give one JSON object a line, with id, trait and question."
        )
    return list(questions.values())
