"""STUDY.toml. Its keys are made from the settings' declarations, and every mistake is reported at once."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, get_args, get_origin

from pydantic import BeforeValidator, Field, ValidationInfo, create_model

from evalkit.errors import EvalkitError
from evalkit.models.options import ModelOptions
from evalkit.models.spec import ModelSpec
from evalkit.persona.records.persona_file import Persona, read_persona
from evalkit.persona.records.targets import parse_pulls_and_changes
from evalkit.persona.settings import FOR_FINDINGS, PersonaSettings
from evalkit.persona.sources.reviewer_filter import ReviewerFilter
from evalkit.persona.study.results import RankBy
from evalkit.persona.tools.choice import ChosenTool
from evalkit.persona.tools.preset import is_path
from evalkit.settings import Declaration, StudyPlace
from evalkit.toml_file import (
    Entry,
    Fields,
    ModelText,
    Place,
    SubjectEntry,
    Table,
    TableError,
    Text,
    WrittenModel,
    beside,
    converted,
    entries,
    file_beside,
    file_to_send,
    no_entries,
    read_file,
    validate,
)

MAX_REPEATS = 20

Values = dict[str, Any]  # of a PersonaSettings, by their names

# Settings whose flag takes a list with commas, with what checks that text.
_WITH_COMMAS: dict[str, Callable[[str], object]] = {
    "prs": parse_pulls_and_changes,
    "reviewer": partial(ReviewerFilter.parse, on_github=False),
    "repo": str,
}
# Every other setting that names a path needs the user's consent to reach outside the project. These name
# the pull requests under test, findings on them, and what a sandboxed command needs to run.
_MAY_LIE_ANYWHERE = ("dataset", "findings", "clone", "mount")
_POSTED = ("findings", "posted_by")  # the keys that name findings which exist already


@dataclass(frozen=True)
class StudyModel:
    """An entry of [models]."""

    model: ModelSpec | None  # an agent's is the one behind its gateway; findings that exist already have none
    values: Values  # those that name it, and those that it has for itself

    @property
    def takes_persona(self) -> bool:
        """Whether it reads instructions. A linter does not, and neither do findings that exist already."""
        return bool(self.model and not (self.model.tool and self.model.tool.kind == "linter"))


@dataclass(frozen=True)
class Study:
    """What a STUDY.toml says. Its paths are absolute."""

    path: Path
    repeats: int
    values: Values
    personas: dict[str, tuple[Path, Persona]]
    models: dict[str, StudyModel]
    judges: dict[str, ModelSpec]
    rank_by: RankBy = "recall"

    @property
    def findings_files(self) -> list[Path]:
        return [entry.values["findings"] for entry in self.models.values() if "findings" in entry.values]


def read_study(path: Path, allowed: Collection[str] = ()) -> Study:
    """Read and check a STUDY.toml, with the personas that it names."""
    try:
        file: Any = read_file(_file_shape(), path, "a dataset, [models] and [judges]", allowed)
    except TableError as cause:
        if len(cause.messages) == 1:
            raise
        raise EvalkitError(
            "\n- ".join([f"{path} has {len(cause.messages)} mistakes.", *cause.messages])
        ) from None
    values = _values(file, "top", "model")
    return Study(path, file.repeats, values, file.personas, file.models, file.judges, file.rank_by)


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Open the message of any error in the block with the place in the file that caused it."""
    try:
        yield
    except EvalkitError as cause:
        raise type(cause)(f"{place}: {cause}") from cause


class _StudyTable(Table):
    @classmethod
    def mistakes_between_keys(cls, table: Fields, place: Place) -> Iterator[str]:
        if table.keys().isdisjoint(PersonaSettings.source_settings()):
            yield f'{place}: dataset is missing. Write dataset = "team.jsonl" above the first [table].'
        if {"prs", "last"} <= table.keys():
            yield f"{place}: prs and last both choose the PRs. Keep one."


class _PostedEntry(Table):
    """An entry of [models] whose findings exist already."""

    findings: Annotated[Path, converted(Text, lambda name, place: _existing(name, place))] | None = None
    posted_by: Text | None = None

    @classmethod
    def mistakes_between_keys(cls, table: Fields, place: Place) -> Iterator[str]:
        if len(table.keys() & _POSTED) != 1:
            yield f"{place}: give exactly one of {', '.join(_POSTED)}."


@cache
def _posted_shape() -> type[_PostedEntry]:
    keys = {name: field for name, field in _keys("model").items() if name in FOR_FINDINGS}
    return create_model("StudyPostedEntry", __base__=_PostedEntry, **keys)


@cache
def _file_shape() -> type[Table]:
    keys = _keys("top", "model")
    named = partial(entries, settings=(*keys, "repeats", "rank_by", "version"))
    own: dict[str, Any] = {
        "version": (int, Field(1, ge=1, le=1)),
        "repeats": (int, Field(1, ge=1, le=MAX_REPEATS, examples=[2])),
        "rank_by": (RankBy, "recall"),
        "personas": (Annotated[dict[str, Any], named(_persona, range(101))], no_entries()),
        "models": (Annotated[dict[str, Any], named(_reviewer, range(1, 101))], no_entries()),
        "judges": (Annotated[dict[str, Any], named(_judge, range(1, 21))], no_entries()),
    }
    return create_model("StudyFile", __base__=_StudyTable, **keys | own)


def _tool(text: str, place: Place) -> WrittenModel:
    text = str(file_to_send(text, place).absolute()) if is_path(text) else text
    with naming(place):
        return WrittenModel(text, ChosenTool.named(text).model)


class _ToolEntry(SubjectEntry):
    SOURCES: ClassVar[tuple[str, ...]] = (*SubjectEntry.SOURCES, "tool")

    tool: Annotated[WrittenModel, converted(Text, _tool)] | None = None


@cache
def _model_shape() -> type[SubjectEntry]:
    keys: dict[str, Any] = _keys("model") | {"gateway": (ModelText | None, None)}
    return create_model("StudyModelEntry", __base__=_ToolEntry, **keys)


def _declared(*places: StudyPlace) -> dict[str, Declaration]:
    return {name: how for name, how in PersonaSettings.declarations().items() if how.in_study in places}


def _keys(*places: StudyPlace) -> dict[str, Any]:
    """Return a pydantic field for each setting that may stand in these places."""
    types = PersonaSettings.types()
    return {
        name: (
            _written_as(name, types[name]),
            Field(getattr(PersonaSettings, name), ge=how.least, le=how.most),
        )
        for name, how in _declared(*places).items()
    }


def _values(table: Table, *places: StudyPlace) -> Values:
    return {name: getattr(table, name) for name in _declared(*places) if name in table.model_fields_set}


def _written_as(name: str, kind: Any) -> Any:
    """Return the type with which a setting of type `kind` is written in the file."""
    if type(None) in get_args(kind):  # TOML has no null
        kind = get_args(kind)[0]
    if name in _WITH_COMMAS:
        return Annotated[str, converted(_TEXTS, _joined)]
    if get_origin(kind) is tuple:
        read = _existing if get_args(kind)[0] is Path else lambda text, _: text
        return Annotated[
            kind, converted(_TEXTS, lambda texts, place: tuple(read(text, place) for text in texts))
        ]
    return Annotated[Path, converted(Text, _existing)] if kind is Path else Text if kind is str else kind


def _as_texts(value: object, info: ValidationInfo) -> list[object]:
    """Return a key's value as a list. A list of one needs no brackets, and a PR's number no quotes."""
    items = (value or [""]) if isinstance(value, list) else [value]
    return [str(item) if info.field_name == "prs" and type(item) is int else item for item in items]


_TEXTS = Annotated[list[Text], BeforeValidator(_as_texts)]


def _joined(texts: list[str], place: Place) -> str:
    with naming(place):
        _WITH_COMMAS[place.keys[-1]](text := ",".join(texts))
    return text


def _existing(name: str, place: Place) -> Path:
    """Return the file or folder that a name in the file stands for."""
    key = place.keys[-1]
    if PersonaSettings.declarations()[key].metavar == "FILE":
        path = file_beside(place.file, name, place).absolute()
    elif not (path := beside(place.file, name).absolute()).exists():
        raise EvalkitError(f"{place}: there is no {path}. Paths start from {place.file.name}'s folder.")
    if key not in _MAY_LIE_ANYWHERE:
        # Each prompt in a folder may be a link that leads elsewhere.
        for file in sorted(path.glob("*.[mM][dD]")) or [path]:
            place.consent.ask_for_file(file, place)
    return path


def _persona(entry: object, place: Place) -> tuple[Path, Persona]:
    if not (isinstance(entry, str) and entry.strip() and "\0" not in entry):
        raise EvalkitError(f'{place}: name its file in quotes, like "careful.md".')
    file = file_to_send(entry.strip(), place)
    with naming(place):
        return file.absolute(), read_persona(file)


def _judge(entry: object, place: Place) -> ModelSpec:
    return validate(Entry, entry, place).spec


def _reviewer(given: object, place: Place) -> StudyModel:
    """Read an entry of [models]. A key that is nearly `findings` or `posted_by` gets their advice."""
    if isinstance(given, dict) and any(get_close_matches(key[:80], _POSTED, cutoff=0.85) for key in given):
        entry = validate(_posted_shape(), given, place)
        return StudyModel(None, {name: getattr(entry, name) for name in entry.model_fields_set})
    return _model(given, place)


def _model(given: object, place: Place) -> StudyModel:
    """Turn an entry of [models] into the settings that would name it on a command line."""
    entry: Any = validate(_model_shape(), given, place)
    source, gateway = entry.source, entry.gateway
    if source.spec.is_built_in or (gateway and gateway.spec.is_built_in):
        raise EvalkitError(f"{place}: overlap only judges. Name a model or a command.")
    if gateway and source.spec.kind != "command":
        raise EvalkitError(
            f'{place}: gateway serves a command in the sandbox. Name the agent with cmd = "...".'
        )
    key = {"command": "review_cmd", "broker": "broker_cmd"}.get(source.spec.kind, "review_model")
    values = _values(entry, "model") | {
        "tool" if source.spec.tool else key: _as_flag(*source),
        **({"gateway": _as_flag(*gateway)} if gateway else {}),
        "gateway_option" if gateway else "review_option": _as_pairs(entry.options),
    }
    return StudyModel((gateway or source).spec.with_options(entry.options), values)


def _as_flag(text: str, spec: ModelSpec) -> str:
    return spec.name if spec.kind == "llama" else text  # a GGUF's path has been made absolute


def _as_pairs(options: ModelOptions) -> tuple[str, ...]:
    given = options.model_dump(exclude_none=True)
    given |= {"system": options.system.path.absolute()} if options.system else {}
    return tuple(f"{key}={json.dumps(value) if key == 'extra' else value}" for key, value in given.items())
