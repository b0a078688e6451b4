"""BENCH.toml, and the files that it names, checked whole before any model is called."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from evalkit.bench.questions import BUNDLED, Question, known_trait, read_questions
from evalkit.bench.run.saved import SavedAnswers, read_saved
from evalkit.errors import EvalkitError
from evalkit.models.spec import ModelSpec
from evalkit.names import nearest
from evalkit.runs.toml_file import (
    OPTIONS,
    Fields,
    file_at,
    file_beside,
    model_entry,
    number_at,
    options_of,
    read_toml,
    require_count,
    require_known,
    require_name,
    source_of,
    spec_of,
    table_at,
    text_at,
)
from evalkit.store.front_matter import read_markdown

DEFAULT_COMPARISONS = 60
MAX_COMPARISONS = 10_000
MAX_MODELS = 200
MAX_JUDGES = 20

_KEYS = ("anchor", "anchor_factor", "comparisons", "traits", "questions", "models", "judges", "version")
_JUDGE_SOURCES = ("model", "cmd")
_SUBJECT_SOURCES = ("model", "cmd", "broker_cmd", "responses")


@dataclass(frozen=True)
class Persona:
    path: Path
    text: str


@dataclass(frozen=True)
class Subject:
    source: ModelSpec | SavedAnswers
    persona: Persona | None


@dataclass(frozen=True)
class Bench:
    path: Path
    anchor: str
    comparisons: int
    anchor_factor: int  # the anchor gets that many times as many
    question_file: Path | None  # of a private set
    questions: dict[str, list[Question]]  # by trait
    models: dict[str, Subject]
    judges: dict[str, ModelSpec]

    @property
    def asked(self) -> list[Question]:
        return [question for questions in self.questions.values() for question in questions]

    @property
    def private_files(self) -> list[Path]:
        """Inputs that no model under test may read."""
        saved = [s.source.path for s in self.models.values() if isinstance(s.source, SavedAnswers)]
        return [*saved, *filter(None, [self.question_file])]

    @property
    def entries(self) -> dict[str, ModelSpec]:
        """Every model that is called, by its place in the file."""
        subjects = {
            f"models.{name}": one.source
            for name, one in self.models.items()
            if isinstance(one.source, ModelSpec)
        }
        return subjects | {f"judges.{name}": spec for name, spec in self.judges.items()}

    def baseline(self, name: str) -> str | None:
        """The entry that is the same model as `name`, without a persona."""
        source = self.models[name].source
        return next((n for n, s in self.models.items() if s.source == source and not s.persona), None)


def read_bench(path: Path) -> Bench:
    fields = read_toml(path, "an anchor, [models] and [judges]")
    require_known(fields, _KEYS, str(path))
    number_at(fields, "version", str(path), 1, 1)
    question_file = file_at(path, fields, "questions", str(path))
    questions = _questions(path, fields.get("traits"), question_file)
    ids = [question.id for asked in questions.values() for question in asked]
    models = {
        name: _subject(path, name, entry, ids)
        for name, entry in _entries(path, fields, "models", range(2, MAX_MODELS + 1)).items()
    }
    judges = {
        name: _judge(path, name, entry)
        for name, entry in _entries(path, fields, "judges", range(1, MAX_JUDGES + 1)).items()
    }
    anchor = text_at(fields, "anchor", str(path))
    if anchor is None:
        raise EvalkitError(
            f'{path} names no anchor, the model that stands at 1000. Add anchor = "{next(iter(models))}" '
            "above [models]."
        )
    if anchor not in models:
        raise EvalkitError(
            f'{path}: the anchor "{anchor[:80]}" is not in [models]. {nearest(anchor, models)}'
        )
    comparisons = number_at(fields, "comparisons", str(path), DEFAULT_COMPARISONS, MAX_COMPARISONS)
    factor = number_at(fields, "anchor_factor", str(path), 2, MAX_MODELS)
    return Bench(path, anchor, comparisons, factor, question_file, questions, models, judges)


def _questions(path: Path, traits: object, file: Path | None) -> dict[str, list[Question]]:
    by_trait: dict[str, list[Question]] = {}
    for question in read_questions(file or BUNDLED):
        by_trait.setdefault(question.trait, []).append(question)
    if traits is None:
        return by_trait
    if not (isinstance(traits, list) and traits and all(isinstance(name, str) for name in traits)):
        raise EvalkitError(f'{path}: traits must list names, like ["humorous"]. Leave it out for all.')
    wanted = [known_trait(name, f"{path}, traits") for name in traits]
    for trait in wanted:
        if trait not in by_trait:
            raise EvalkitError(f"{file} has no question for {trait}. Add some, or take it out of traits.")
    return {trait: by_trait[trait] for trait in wanted}


def _entries(path: Path, fields: Fields, table: str, allowed: range) -> dict[str, Fields]:
    entries = {}
    for name, entry in table_at(path, fields, table).items():
        require_name(name, entry, _KEYS, place := f"{path}, {table}.{name[:80]}")
        entries[name] = model_entry(entry, place)
    require_count(path, table, len(entries), allowed)
    return entries


def _spec(path: Path, key: str, text: str, place: str) -> ModelSpec:
    if (spec := spec_of(path, key, text, place)).kind == "overlap":
        raise EvalkitError(f"{place}: overlap only judges the persona eval. Name a model or a command.")
    return spec


def _judge(path: Path, name: str, entry: Fields) -> ModelSpec:
    place = f"{path}, judges.{name}"
    require_known(entry, (*_JUDGE_SOURCES, *OPTIONS), place)
    return _spec(path, *source_of(entry, _JUDGE_SOURCES, place), place).with_options(
        options_of(path, entry, place)
    )


def _subject(path: Path, name: str, entry: Fields, ids: Collection[str]) -> Subject:
    place = f"{path}, models.{name}"
    require_known(entry, (*_SUBJECT_SOURCES, "persona", *OPTIONS), place)
    key, text = source_of(entry, _SUBJECT_SOURCES, place)
    persona = file_at(path, entry, "persona", place)
    if key != "responses":
        spec = _spec(path, key, text, place).with_options(options_of(path, entry, place))
        return Subject(spec, _persona(persona) if persona else None)
    if idle := ["a persona"] if persona else [key for key in entry if key in OPTIONS]:
        raise EvalkitError(f"{place}: {idle[0]} cannot change saved answers. Remove it, or name a model.")
    return Subject(read_saved(file_beside(path, text, place), name, ids), None)


def _persona(path: Path) -> Persona:
    _, text = read_markdown(path)
    if not text.strip():
        raise EvalkitError(f"{path} has no persona text. Describe how the model should answer, in Markdown.")
    return Persona(path, text.strip())
