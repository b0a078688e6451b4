"""The traits with their definitions, and the questions that are asked for each."""

import tomllib
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, model_validator

from evalkit.bench.production_logs import as_exchange
from evalkit.bench.ratings.indices import trait_key
from evalkit.errors import EvalkitError
from evalkit.names import MAX_NAME_CHARS, is_name, nearest
from evalkit.store.digests import text_digest
from evalkit.store.files import read_text
from evalkit.store.records import Record, iter_jsonl

DATA = Path(__file__).with_name("data")
BUNDLED = DATA / "questions.jsonl"
SETS = {1: BUNDLED, 2: DATA / "questions-2.jsonl"}

MAX_PER_TRAIT = 1000
MAX_QUESTION_CHARS = 100_000


def _folded(kind: object) -> object:
    return (kind.strip().lower() or None) if isinstance(kind, str) else kind


_Kind = Annotated[Literal["opening", "neutral"] | None, BeforeValidator(_folded)]


class BenchQuestion(Record):
    """As it serves one trait. One that serves several has the same id in each."""

    id: str
    trait: str
    kind: _Kind = None
    question: str


class _Line(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str | None = None
    trait: str | tuple[str, ...] | None = None
    kind: _Kind = None
    question: str

    _from_logs = model_validator(mode="before")(as_exchange)


@cache
def definitions() -> dict[str, str]:
    return tomllib.loads(read_text(DATA / "traits.toml"))


def known_trait(name: str, place: str, custom: Collection[str] = ()) -> str:
    if (key := trait_key(name)) not in definitions() and key not in custom:
        raise EvalkitError(
            f'{place}: "{name[:80]}" is not a trait. {nearest(key, [*custom, *definitions()])}'
        )
    return key


def read_questions(
    path: Path, custom: Collection[str] = (), wanted: Sequence[str] = ()
) -> list[BenchQuestion]:
    """One without a trait serves those `wanted`; else the file's and the `custom` ones; else all."""
    lines = _lines(path, custom)
    every = wanted or [*dict.fromkeys((*(one for _, traits in lines.values() for one in traits), *custom))]
    questions, counts = [], Counter[str]()
    for id_, (line, traits) in lines.items():
        for trait in traits or every or definitions():
            counts[trait] += 1
            if counts[trait] > MAX_PER_TRAIT:
                raise EvalkitError(
                    f"{path}: {trait} is over the limit of {MAX_PER_TRAIT:,} questions. Remove some."
                )
            questions.append(BenchQuestion(id=id_, trait=trait, kind=line.kind, question=line.question))
    if not questions:
        raise EvalkitError(
            f"{path} holds no questions. Give one JSON object a line, with id, trait and question."
        )
    return questions


def _lines(path: Path, custom: Collection[str]) -> dict[str, tuple[_Line, list[str]]]:
    """Without an id a question is known by its text, and a log may repeat it."""
    lines: dict[str, tuple[_Line, list[str]]] = {}
    for number, line in enumerate(iter_jsonl(path, _Line), 1):
        place = f"{path}, question {number}"
        id_ = f"q-{text_digest(line.question)[:12]}" if line.id is None else line.id
        if not is_name(id_):
            raise EvalkitError(f"{place}: give it an id of 1 to {MAX_NAME_CHARS} printable characters.")
        if line.id in lines:
            raise EvalkitError(f'{place}: the id "{line.id}" is used twice. Give each question its own.')
        if not 0 < len(line.question) <= MAX_QUESTION_CHARS:
            raise EvalkitError(
                f"{place} has {len(line.question):,} characters. Write 1 to {MAX_QUESTION_CHARS:,}."
            )
        named = [line.trait] if isinstance(line.trait, str) else line.trait or ()
        traits = (
            *(lines[id_][1] if id_ in lines else ()),
            *(known_trait(one, place, custom) for one in named),
        )
        lines[id_] = line, [*dict.fromkeys(traits)]
    return lines
