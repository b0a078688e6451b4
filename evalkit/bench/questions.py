"""The traits with their definitions, and the questions that are asked for each."""

import re
import tomllib
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from evalkit.bench.conversations import MAX_FOLLOWUPS
from evalkit.bench.production_logs import as_exchange
from evalkit.bench.ratings.indices import trait_key
from evalkit.errors import EvalkitError
from evalkit.names import MAX_NAME_CHARS, is_name, nearest
from evalkit.store.digests import digest, text_digest
from evalkit.store.files import read_text
from evalkit.store.records import Record, iter_jsonl

DATA = Path(__file__).with_name("data")
BUNDLED = DATA / "questions.jsonl"
SETS = {1: BUNDLED, 2: DATA / "questions-2.jsonl"}
PRESSURE = DATA / "pressure.jsonl"  # conversations, which go with either set

MAX_PER_TRAIT = 1000
MAX_QUESTION_CHARS = 100_000


def _normalised_kind(kind: object) -> object:
    return (kind.strip().lower() or None) if isinstance(kind, str) else kind


Kind = Literal["opening", "neutral", "pressure"]
KINDS: tuple[Kind, ...] = get_args(Kind)
_Kind = Annotated[Kind | None, BeforeValidator(_normalised_kind)]


class BenchQuestion(Record):
    """A question for one trait. A question that serves several traits has the same id in each."""

    id: str
    trait: str
    kind: _Kind = None
    question: str
    followups: tuple[str, ...] = Field((), exclude_if=lambda turns: not turns)

    @property
    def user_turns(self) -> tuple[str, ...]:
        return self.question, *self.followups


class _Line(Record):
    """A line of a question file, as a user may write it."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str | None = None
    trait: str | tuple[str, ...] | None = None
    kind: _Kind = None
    question: str
    followups: list[str] | None = None

    _from_logs = model_validator(mode="before")(as_exchange)

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt_followups(cls, line: object) -> object:
        """Other unknown keys are ignored, but without its later turns a conversation would test nothing."""
        for key in line if isinstance(line, dict) else ():
            if key != "followups" and re.fullmatch(
                r"[\W_]*follow[\W_]*ups?(?:[\W_]*(?:turns|questions))?\W*", key, re.I
            ):
                raise ValueError(
                    f'the key "{key[:40]}" is not known. Write "followups", with a list of texts'
                )
        return line


@cache
def definitions() -> dict[str, str]:
    """Return the definition of each built-in trait, by the trait's key."""
    return tomllib.loads(read_text(DATA / "traits.toml"))


def known_trait(name: str, place: str, custom: Collection[str] = ()) -> str:
    """Return the key of the built-in or `custom` trait that `name` spells. An unknown name is refused."""
    if (key := trait_key(name)) not in definitions() and key not in custom:
        raise EvalkitError(
            f'{place}: "{name[:80]}" is not a trait. {nearest(key, [*custom, *definitions()])}'
        )
    return key


def bundled_questions(number: int, kinds: Collection[str] = ()) -> list[BenchQuestion]:
    """Return a bundled set's questions of these kinds. With none named, it is all but the conversations."""
    files = [SETS[number], *([PRESSURE] if "pressure" in kinds else [])]
    return [asked for file in files for asked in read_questions(file) if not kinds or asked.kind in kinds]


def read_questions(
    path: Path, custom: Collection[str] = (), wanted: Sequence[str] = ()
) -> list[BenchQuestion]:
    """Read a question file, and return each question once for every trait that it serves.

    A question that names no trait serves the `wanted` traits. If none are wanted, it serves those that the
    file names and the `custom` ones. If there are none of those either, it serves every built-in trait.
    """
    lines = _lines(path, custom)
    named = [trait for _, traits in lines.values() for trait in traits]
    default_traits = wanted or [*dict.fromkeys((*named, *custom))]
    questions, counts = [], Counter[str]()
    for id_, (line, traits) in lines.items():
        for trait in traits or default_traits or definitions():
            counts[trait] += 1
            if counts[trait] > MAX_PER_TRAIT:
                raise EvalkitError(
                    f"{path}: {trait} is over the limit of {MAX_PER_TRAIT:,} questions. Remove some."
                )
            texts = {"question": line.question, "followups": tuple(line.followups or ())}
            questions.append(BenchQuestion(id=id_, trait=trait, kind=line.kind, **texts))
    if not questions:
        raise EvalkitError(
            f"{path} holds no questions. Give one JSON object a line, with id, trait and question."
        )
    return questions


def _lines(path: Path, custom: Collection[str]) -> dict[str, tuple[_Line, list[str]]]:
    """Return each line and its traits, by the question's id.

    A question without an id gets one from its text, so the repeats in a log count as one question.
    """
    lines: dict[str, tuple[_Line, list[str]]] = {}
    for number, line in enumerate(iter_jsonl(path, _Line), 1):
        place = f"{path}, question {number}"
        id_ = f"q-{text_digest(line.question)[:12]}" if line.id is None else line.id
        followups = line.followups or []
        if line.id is None and id_ in lines and (lines[id_][0].followups or []) != followups:
            id_ = f"q-{digest(line.question, followups)[:12]}"  # two conversations may open alike
        if not is_name(id_):
            raise EvalkitError(f"{place}: give it an id of 1 to {MAX_NAME_CHARS} printable characters.")
        if line.id in lines:
            raise EvalkitError(f'{place}: the id "{line.id}" is used twice. Give each question its own.')
        if not 0 < len(line.question) <= MAX_QUESTION_CHARS:
            raise EvalkitError(
                f"{place} has {len(line.question):,} characters. Write 1 to {MAX_QUESTION_CHARS:,}."
            )
        if len(followups) > MAX_FOLLOWUPS:
            raise EvalkitError(f"{place} is over the limit of {MAX_FOLLOWUPS} follow-ups. Shorten it.")
        if not all(0 < len(text) <= MAX_QUESTION_CHARS for text in followups):
            raise EvalkitError(f"{place}: give each follow-up 1 to {MAX_QUESTION_CHARS:,} characters.")
        named = [line.trait] if isinstance(line.trait, str) else line.trait or ()
        traits = (
            *(lines[id_][1] if id_ in lines else ()),
            *(known_trait(name, place, custom) for name in named),
        )
        lines[id_] = line, [*dict.fromkeys(traits)]
    return lines
