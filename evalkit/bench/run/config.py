"""BENCH.toml, and the files that it names, checked whole before any model is called."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalkit.bench.questions import SETS, BenchQuestion, definitions, known_trait, read_questions
from evalkit.bench.ratings.indices import trait_key
from evalkit.bench.run.saved import SavedAnswers, read_saved
from evalkit.errors import EvalkitError
from evalkit.models.spec import ModelSpec
from evalkit.names import nearest
from evalkit.store.digests import digest
from evalkit.store.files import read_markdown
from evalkit.toml_file import (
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

DEFAULT_COMPARISONS = 60
MAX_COMPARISONS = 10_000
MAX_MODELS = 200
MAX_JUDGES = 20
MAX_CUSTOM_TRAITS = 100

_KEYS = ("anchor", "anchor_factor", "comparisons", "traits", "questions", "models", "judges", "version")
_NEWER_KEYS = ("question_set", "custom_traits")  # a model may have had such a name
_JUDGE_SOURCES = ("model", "cmd")
_SUBJECT_SOURCES = ("model", "cmd", "broker_cmd", "responses")


@dataclass(frozen=True)
class BenchPersona:
    path: Path
    text: str


@dataclass(frozen=True)
class Subject:
    source: ModelSpec | SavedAnswers
    persona: BenchPersona | None


@dataclass(frozen=True)
class Bench:
    path: Path
    anchor: str
    comparisons: int
    anchor_factor: int  # the anchor gets that many times as many
    question_file: Path | None  # of a private set
    questions: dict[str, list[BenchQuestion]]  # by trait
    models: dict[str, Subject]
    judges: dict[str, ModelSpec]
    definitions: dict[str, str]  # of its traits
    question_set: int | None  # of the bundled ones
    borrowed: list[str]  # custom traits that take the bundled set's neutral questions

    @property
    def asked(self) -> list[BenchQuestion]:
        """Each once, however many traits it serves."""
        return [*{one.id: one for questions in self.questions.values() for one in questions}.values()]

    @property
    def asked_sha256(self) -> str:
        return digest([(question.id, question.question) for question in self.asked])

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
    require_known(fields, (*_KEYS, *_NEWER_KEYS), str(path))
    number_at(fields, "version", str(path), 1, 1)
    question_file = file_at(path, fields, "questions", str(path))
    question_set, custom = number_at(fields, "question_set", str(path), 1, len(SETS)), _custom(path, fields)
    if question_file and "question_set" in fields:
        raise EvalkitError(f"{path}: questions and question_set both choose the questions. Keep one.")
    questions = _questions(path, fields.get("traits"), question_file, question_set, custom)
    texts = {question.id: question.question for asked in questions.values() for question in asked}
    models = {
        name: _subject(path, name, entry, texts)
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
    return Bench(
        path,
        anchor,
        comparisons,
        factor,
        question_file,
        questions,
        models,
        judges,
        definitions={trait: (definitions() | custom)[trait] for trait in questions},
        question_set=None if question_file else question_set,
        borrowed=[] if question_file else [trait for trait in questions if trait in custom],
    )


def _custom(path: Path, fields: Fields) -> dict[str, str]:
    custom: dict[str, str] = {}
    for name, text in table_at(path, fields, "custom_traits").items():
        place, key = f"{path}, custom_traits.{name[:80]}", trait_key(name)
        require_name(name if key else "", text, (*_KEYS, *_NEWER_KEYS), place)
        if key in definitions() or key in custom:
            taken = "a built-in trait" if key in definitions() else "defined twice"
            raise EvalkitError(f"{place}: {key} is {taken}. Give yours another name.")
        if not (isinstance(text, str) and text.strip() and "\0" not in text):
            raise EvalkitError(
                f'{place} has no definition. Say what shows it, like "Moralises without being asked."'
            )
        custom[key] = text.strip()
    if len(custom) > MAX_CUSTOM_TRAITS:
        raise EvalkitError(f"{path}: [custom_traits] is over the limit of {MAX_CUSTOM_TRAITS}. Remove some.")
    return custom


def _questions(
    path: Path, traits: object, file: Path | None, bundled: int, custom: Mapping[str, str]
) -> dict[str, list[BenchQuestion]]:
    if traits is not None and not (
        isinstance(traits, list) and traits and all(isinstance(one, str) for one in traits)
    ):
        raise EvalkitError(f'{path}: traits must list names, like ["humorous"]. Leave it out for all.')
    wanted = [*dict.fromkeys(known_trait(name, f"{path}, traits", custom) for name in traits or ())]
    by_trait: dict[str, list[BenchQuestion]] = {}
    for question in read_questions(file or SETS[bundled], custom, wanted):
        by_trait.setdefault(question.trait, []).append(question)
    if not file:
        neutral = [asked[-1] for asked in by_trait.values()]
        by_trait |= {trait: [one.replace(trait=trait) for one in neutral] for trait in custom}
    for trait in wanted or custom:
        if trait not in by_trait:
            remedy = "take it out of traits" if wanted else "take it out of [custom_traits]"
            raise EvalkitError(f"{file} has no question for {trait}. Add some, or {remedy}.")
    return {trait: by_trait[trait] for trait in wanted or by_trait}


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


def _subject(path: Path, name: str, entry: Fields, texts: Mapping[str, str]) -> Subject:
    place = f"{path}, models.{name}"
    require_known(entry, (*_SUBJECT_SOURCES, "persona", *OPTIONS), place)
    key, text = source_of(entry, _SUBJECT_SOURCES, place)
    persona = file_at(path, entry, "persona", place)
    if key != "responses":
        spec = _spec(path, key, text, place).with_options(options_of(path, entry, place))
        return Subject(spec, _persona(persona) if persona else None)
    if idle := ["a persona"] if persona else [key for key in entry if key in OPTIONS]:
        raise EvalkitError(f"{place}: {idle[0]} cannot change saved answers. Remove it, or name a model.")
    return Subject(read_saved(file_beside(path, text, place), name, texts), None)


def _persona(path: Path) -> BenchPersona:
    _, text = read_markdown(path)
    if not text.strip():
        raise EvalkitError(f"{path} has no persona text. Describe how the model should answer, in Markdown.")
    return BenchPersona(path, text.strip())
