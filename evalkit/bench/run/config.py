"""BENCH.toml, and the files that it names, checked whole before any model is called."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from evalkit import limits
from evalkit.bench.questions import (
    BUNDLED,
    MAX_NAME_CHARS,
    Question,
    is_name,
    known_trait,
    nearest,
    read_questions,
)
from evalkit.bench.run.saved import SavedAnswers, read_saved
from evalkit.errors import EvalkitError, UsageError
from evalkit.models.options import ModelOptions
from evalkit.models.spec import ModelSpec, parse_command, parse_model
from evalkit.store.files import read_text
from evalkit.store.front_matter import read_markdown
from evalkit.store.records import newer_format

DEFAULT_COMPARISONS = 60
MAX_COMPARISONS = 10_000
MAX_MODELS = 200
MAX_JUDGES = 20

_KEYS = ("anchor", "anchor_factor", "comparisons", "traits", "questions", "models", "judges", "version")
_JUDGE_SOURCES = ("model", "cmd")
_SUBJECT_SOURCES = ("model", "cmd", "broker_cmd", "responses")
_OPTIONS = tuple(ModelOptions.model_fields)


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
    fields = _fields(path)
    question_file = _file(path, fields, "questions", str(path))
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
    anchor = _text(fields, "anchor", str(path))
    if anchor is None:
        raise EvalkitError(
            f'{path} names no anchor, the model that stands at 1000. Add anchor = "{next(iter(models))}" '
            "above [models]."
        )
    if anchor not in models:
        raise EvalkitError(
            f'{path}: the anchor "{anchor[:80]}" is not in [models]. {nearest(anchor, models)}'
        )
    comparisons = _number(path, fields, "comparisons", DEFAULT_COMPARISONS, MAX_COMPARISONS)
    factor = _number(path, fields, "anchor_factor", 2, MAX_MODELS)
    return Bench(path, anchor, comparisons, factor, question_file, questions, models, judges)


def _fields(path: Path) -> dict[str, object]:
    try:
        fields = tomllib.loads(read_text(path, limit=limits.SMALL_FILE_BYTES))
    except ValueError as cause:
        raise EvalkitError(
            f"{path} is not valid TOML: {cause}. Put text in straight quotes (single ones around a "
            "backslash), and give each name once."
        ) from cause
    except RecursionError:
        raise EvalkitError(f"{path} is nested too deeply. Flatten it.") from None
    if not fields:
        raise EvalkitError(f"{path} is empty. It needs an anchor, [models] and [judges].")
    if isinstance(version := fields.get("version"), int) and version > 1:
        raise newer_format(path, version)
    _only(fields, _KEYS, str(path))
    _number(path, fields, "version", 1, 1)
    return fields


def _only(fields: Mapping[str, object], keys: Collection[str], place: str) -> None:
    for key in fields:
        if key not in keys:
            raise EvalkitError(f'{place}: "{key[:80]}" is not a key here. {nearest(key, keys)}')


def _text(fields: Mapping[str, object], key: str, place: str) -> str | None:
    value = fields.get(key)
    if value is not None and not (isinstance(value, str) and value.strip() and "\0" not in value):
        raise EvalkitError(f'{place}: {key} must be text that is not empty. Write {key} = "...".')
    return value.strip() if isinstance(value, str) else None


def _number(path: Path, fields: Mapping[str, object], key: str, default: int, most: int) -> int:
    value = fields.get(key, default)
    if type(value) is not int or not 1 <= value <= most:
        raise EvalkitError(
            f"{path}: {key} must be a whole number from 1 to {most:,}, like {key} = {default}."
        )
    return value


def _file(path: Path, fields: Mapping[str, object], key: str, place: str) -> Path | None:
    if (name := _text(fields, key, place)) is None:
        return None
    return _beside(path, name, place)


def _beside(path: Path, name: str, place: str) -> Path:
    file = path.parent / (Path.home() / name[2:] if name.startswith("~/") else name)
    if not file.is_file():
        others = [found.name for found in file.parent.glob("*") if found.suffix == file.suffix]
        hint = f" {nearest(file.name, sorted(others))}" if others else ""
        raise EvalkitError(f"{place}: there is no file {file}. Paths start from {path.name}'s folder.{hint}")
    return file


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


def _entries(
    path: Path, fields: Mapping[str, object], table: str, allowed: range
) -> dict[str, Mapping[str, object]]:
    listed = fields.get(table, {})
    if not isinstance(listed, dict):
        raise EvalkitError(f'{path}: {table} must be a table. Write [{table}], then name = "..." lines.')
    entries: dict[str, Mapping[str, object]] = {}
    for name, entry in listed.items():
        place = f"{path}, {table}.{name[:80]}"
        if name in _KEYS:
            raise EvalkitError(f"{place}: {name} is a setting. Move it above the first [table].")
        if not is_name(name) or name != name.strip():
            raise EvalkitError(
                f"{place}: name it with 1 to {MAX_NAME_CHARS} printable characters and no outer spaces."
            )
        if not isinstance(entry, str | dict):
            raise EvalkitError(f'{place}: write a model in quotes, or a table like {{ cmd = "..." }}.')
        # TOML reads gpt-4.1 = "..." as a table gpt-4 with the key 1.
        if isinstance(entry, dict) and (key := next(iter(entry), ""))[:1].isdigit():
            raise EvalkitError(f'{place}.{key[:80]}: a name with a dot needs quotes, like "gpt-4.1" = ...')
        entries[name] = {"model": entry} if isinstance(entry, str) else entry
    if len(entries) not in allowed:
        raise EvalkitError(
            f"{path}: [{table}] has {len(entries):,}. List from {allowed[0]} to {allowed[-1]} {table} there, "
            'each like name = "openai:NAME" or name = { cmd = "..." }.'
        )
    return entries


def _source(entry: Mapping[str, object], sources: Collection[str], place: str) -> tuple[str, str]:
    given = [(key, text) for key in sources if (text := _text(entry, key, place))]
    if len(given) != 1:
        raise EvalkitError(f"{place}: give exactly one of {', '.join(sources)}.")
    return given[0]


def _spec(path: Path, key: str, text: str, place: str) -> ModelSpec:
    if key == "broker_cmd":
        return ModelSpec(kind="broker", target=text)
    try:
        spec = parse_model(text) if key == "model" else parse_command(text)
    except UsageError as cause:
        wording = str(cause).replace("has a flag of its own", 'is written { cmd = "..." }')
        raise EvalkitError(f"{place}: {wording}") from cause
    if spec.kind == "overlap":
        raise EvalkitError(f"{place}: overlap only judges the persona eval. Name a model or a command.")
    if spec.is_file:
        return ModelSpec(kind="llama", target=str(_beside(path, spec.target, place).absolute()))
    return spec


def _options(path: Path, entry: Mapping[str, object], place: str) -> ModelOptions:
    try:
        return ModelOptions.of({key: entry[key] for key in entry if key in _OPTIONS}, place, path.parent)
    except UsageError as cause:
        raise EvalkitError(str(cause)) from cause


def _judge(path: Path, name: str, entry: Mapping[str, object]) -> ModelSpec:
    place = f"{path}, judges.{name}"
    _only(entry, (*_JUDGE_SOURCES, *_OPTIONS), place)
    return _spec(path, *_source(entry, _JUDGE_SOURCES, place), place).with_options(
        _options(path, entry, place)
    )


def _subject(path: Path, name: str, entry: Mapping[str, object], ids: Collection[str]) -> Subject:
    place = f"{path}, models.{name}"
    _only(entry, (*_SUBJECT_SOURCES, "persona", *_OPTIONS), place)
    key, text = _source(entry, _SUBJECT_SOURCES, place)
    persona = _file(path, entry, "persona", place)
    if key != "responses":
        spec = _spec(path, key, text, place).with_options(_options(path, entry, place))
        return Subject(spec, _persona(persona) if persona else None)
    if idle := ["a persona"] if persona else [key for key in entry if key in _OPTIONS]:
        raise EvalkitError(f"{place}: {idle[0]} cannot change saved answers. Remove it, or name a model.")
    return Subject(read_saved(_beside(path, text, place), name, ids), None)


def _persona(path: Path) -> Persona:
    _, text = read_markdown(path)
    if not text.strip():
        raise EvalkitError(f"{path} has no persona text. Describe how the model should answer, in Markdown.")
    return Persona(path, text.strip())
