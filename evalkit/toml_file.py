"""Reading BENCH.toml and STUDY.toml, and checking them against pydantic models of their shape.

class StudyFile(Table):
    dataset: File = Field(examples=["team.jsonl"])
    repeats: int = Field(1, ge=1, le=20)
    judges: Annotated[dict[str, Entry], entries(partial(validate, Entry), range(1, 21))] = no_entries()

study = read_file(StudyFile, path, "a dataset and [judges]", allowed)
"""

import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    ValidationInfo,
    create_model,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, core_schema

from evalkit import limits
from evalkit.consent import Consent
from evalkit.errors import EvalkitError, UsageError
from evalkit.models.options import ModelOptions
from evalkit.models.spec import ModelSpec, parse_command, parse_model
from evalkit.names import MAX_NAME_CHARS, is_name, nearest
from evalkit.store.files import read_text
from evalkit.store.records import newer_format

OPTIONS = tuple(ModelOptions.model_fields)
_FREE = {"price_in": 0, "price_out": 0}
_NOT_BLANK = re.compile(r"\A(?!\s*\Z)[^\0]*\Z")
_COMMAND_HINT = 'A shell command is written { cmd = "..." }.'

Fields = Mapping[str, object]
_Shape = TypeVar("_Shape", bound="Table")


@dataclass(frozen=True)
class Place:
    """A file, or a table or key in it. It opens a message, as in `BENCH.toml, models.small`."""

    file: Path
    consent: Consent  # is asked for all that the file would send
    keys: tuple[str, ...] = ()

    def at(self, key: str) -> "Place":
        return Place(self.file, self.consent, (*self.keys, key[:80]))

    @property
    def parent(self) -> "Place":
        return Place(self.file, self.consent, self.keys[:-1])

    def __str__(self) -> str:
        return f"{self.file}, {'.'.join(self.keys)}" if self.keys else str(self.file)


class TableError(EvalkitError):
    """The mistakes in a table. It reads as the first of them, and `messages` holds them all."""

    def __init__(self, *messages: str) -> None:
        super().__init__(messages[0])
        self.messages = messages


class Table(BaseModel):
    """The shape of a TOML table. Unknown keys are refused, and no value is coerced to another type."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @classmethod
    def mistakes_between_keys(cls, table: Fields, place: Place) -> Iterator[str]:
        """Yield a message for keys that do not go together. pydantic would wait until each is right alone."""
        return iter(())


@dataclass(frozen=True)
class Must:
    """An annotation with a key's own ending for the message "KEY must ...", in place of the usual one."""

    text: str


def read_file(shape: type[_Shape], path: Path, needs: str, allowed: Collection[str]) -> _Shape:
    """Return the file as a `shape`, unless it would send something that the user has not `allowed`.

    `needs` says what it must hold, in case it is empty.
    """
    consent = Consent(path, allowed)
    checked = validate(shape, _read_toml(path, needs), Place(path, consent))
    consent.require()
    return checked


def _read_toml(path: Path, needs: str) -> dict[str, object]:
    text = read_text(path, limit=limits.SMALL_FILE_BYTES)
    try:
        fields = tomllib.loads(text)
    except ValueError as cause:
        raise EvalkitError(
            f"{path} is not valid TOML: {cause}. {_syntax_remedy(text, str(cause))}"
        ) from cause
    except RecursionError:
        raise EvalkitError(f"{path} is nested too deeply. Flatten it.") from None
    if not fields:
        raise EvalkitError(f"{path} is empty. It needs {needs}.")
    if isinstance(version := fields.get("version"), int) and version > 1:
        raise newer_format(path, version)
    return fields


def _syntax_remedy(text: str, fault: str) -> str:
    """Return advice on a syntax error. It names the usual traces of pasting, which are hard to see."""
    if at := re.search(r"at line (\d+), column (\d+)", fault):  # an attribute only from Python 3.14
        rest = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :]
        if rest.startswith("```"):
            return "Remove the lines of ``` around it."
        if rest and not rest[0].isprintable() and rest[0] != "\t":
            return f"An invisible character stands there (U+{ord(rest[0]):04X}). Type that line again."
    return "Put text in straight quotes (single ones around a backslash), and give each name once."


def validate(shape: type[_Shape], table: object, place: Place) -> _Shape:
    """Return `table` as a `shape`, or raise a `TableError` with a message for each mistake in it.

    Unknown keys come first, since a misspelt key often explains the other mistakes.
    """
    between = list(shape.mistakes_between_keys(table, place)) if isinstance(table, dict) else []
    try:
        checked = shape.model_validate(table, context=place)
    except ValidationError as cause:
        errors = sorted(cause.errors(), key=lambda error: error["type"] != "extra_forbidden")
        messages = [text for error in errors for text in _messages(shape, error, place)]
        raise TableError(*dict.fromkeys([*messages, *between])) from None
    if between:
        raise TableError(*between)
    return checked


def _messages(shape: type[Table], error: ErrorDetails, place: Place) -> tuple[str, ...]:
    if isinstance(cause := error.get("ctx", {}).get("error"), ValueError):  # from one of our validators
        return cause.args
    if not error["loc"]:  # an entry that is neither a string nor a table
        return (f'{place}: write a model in quotes, or a table like {{ cmd = "..." }}.',)
    key = str(error["loc"][0])
    if error["type"] == "extra_forbidden":
        keys = sorted(shape.model_fields, key=OPTIONS.__contains__)  # a model's options go last
        return (f'{place}: "{key[:80]}" is not a key here. {nearest(key, keys)}',)
    return (f"{place}: {key} {_requirement(key, shape.model_fields[key], error)}",)


def _requirement(key: str, field: FieldInfo, error: ErrorDetails) -> str:
    """Return the rest of a message that starts with the key: what its value must be, with an example."""
    least, most, own = (
        next((getattr(rule, name) for rule in field.metadata if hasattr(rule, name)), None)
        for name in ("ge", "le", "text")
    )
    example = field.examples[0] if field.examples else None if field.is_required() else field.default
    match error["type"]:
        case "missing":
            where = " above the first [table]" if field.examples else ""
            return f"is missing. Write {key} = {json.dumps(example or '...')}{where}."
        case _ if own:
            return f"must {own}"
        case "string_type" | "string_pattern_mismatch":
            return f'must be text that is not empty. Write {key} = "...".'
        case "bool_type":
            return "must be true or false, without quotes."
        case "dict_type":
            return f'must be a table. Write [{key}], then name = "..." lines.'
        case "literal_error":
            given = str(error["input"])
            return f'cannot be "{given[:80]}". {nearest(given, _choices(field.annotation))}'
        case "int_type" | "float_type" | "greater_than_equal" | "less_than_equal":
            kind = (
                "a number" if float in (field.annotation, *get_args(field.annotation)) else "a whole number"
            )
            bounds = "".join(
                f" {word} {bound:,}"
                for word, bound in (("from", least), ("up to" if least is None else "to", most))
                if bound is not None
            )
            return f"must be {kind}{bounds}, like {key} = {(least or 1) if example is None else example}."
    return f"cannot be used. {error['msg']}."


def _choices(annotation: object) -> list[str]:
    """Return the words of a Literal, also where it stands within another type."""
    if isinstance(annotation, str):
        return [annotation]
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


@contextmanager
def in_validator() -> Iterator[None]:
    """Turn an EvalkitError into a ValueError, so that pydantic notes it and goes on to the other keys.

    `validate` shows a validator's message unchanged, so it must name its place (`info.context`).
    """
    try:
        yield
    except EvalkitError as cause:
        raise ValueError(*_texts(cause)) from cause


def _texts(error: EvalkitError) -> tuple[str, ...]:
    return error.messages if isinstance(error, TableError) else (str(error),)


def converted(written_as: Any, convert: Callable[[Any, Place], object]) -> GetPydanticSchema:
    """Return an annotation for a key that is written as one type and read as another.

    `convert` gets the checked value and the key's place, and may raise an EvalkitError.
    """

    def validator(value: object, info: Any) -> object:
        with in_validator():
            return convert(value, info.context.at(info.field_name))

    return GetPydanticSchema(
        lambda _, handler: core_schema.with_info_after_validator_function(
            validator, handler.generate_schema(written_as)
        )
    )


def entries(
    read: Callable[[object, Place], object],
    count: range,
    *,
    settings: Collection[str] = (),
    reserved: Collection[str] = (),
) -> GetPydanticSchema:
    """Return an annotation for a table of named entries, such as [models]. `read` converts each entry.

    A top-level key that is written below a [table] lands in it. So the user is told to move an entry that is
    named like one of `settings` and cannot be read, and any entry that is named like one of `reserved`.
    """

    def convert(table: Fields, place: Place) -> dict[str, object]:
        found, messages = {}, list[str]()
        for name, entry in table.items():
            try:
                require_name(name, entry, reserved, place.at(name))
                found[name] = read(entry, place.at(name))
            except EvalkitError as cause:
                misplaced = name in settings and not isinstance(entry, dict)
                messages += _texts(_misplaced(name, place.at(name)) if misplaced else cause)
        if len(table) not in count:
            messages.append(
                f"{place.file}: [{place.keys[-1]}] has {len(table):,}. List from {count[0]} to {count[-1]} "
                f'{place.keys[-1]} there, each like name = "openai:NAME" or name = {{ cmd = "..." }}.'
            )
        if messages:
            raise TableError(*messages)
        return found

    return converted(dict[str, object], convert)


def no_entries() -> Any:
    """Return the default for a table of `entries`. It is checked too, so an absent table counts as empty."""
    return Field({}, validate_default=True)


def require_name(name: str, entry: object, settings: Collection[str], place: Place | str) -> None:
    """Refuse the name of an entry if it is one of `settings`, or cannot be shown in a table."""
    if name in settings:
        raise _misplaced(name, place)
    if not is_name(name) or name != name.strip():
        raise EvalkitError(
            f"{place}: name it with 1 to {MAX_NAME_CHARS} printable characters and no outer spaces."
        )
    # TOML reads gpt-4.1 = "..." as a table gpt-4 with the key 1.
    if isinstance(entry, dict) and (key := next(iter(entry), ""))[:1].isdigit():
        raise EvalkitError(f'{place}.{key[:80]}: a name with a dot needs quotes, like "gpt-4.1" = ...')


def _misplaced(name: str, place: Place | str) -> EvalkitError:
    return EvalkitError(f"{place}: {name} is a setting. Move it above the first [table].")


def beside(path: Path, name: str) -> Path:
    """Return the path that `name` stands for in the TOML file at `path`."""
    return path.parent / (Path.home() / name[2:] if name.startswith("~/") else name)


def file_beside(path: Path, name: str, place: Place | str) -> Path:
    """Return the file that `name` stands for in the TOML file at `path`. It must exist."""
    if not (file := beside(path, name)).is_file():
        others = [found.name for found in file.parent.glob("*") if found.suffix == file.suffix]
        hint = f" {nearest(file.name, sorted(others))}" if others else ""
        raise EvalkitError(f"{place}: there is no file {file}. Paths start from {path.name}'s folder.{hint}")
    return file


def file_to_send(name: str, place: Place) -> Path:
    """Return the file that `name` stands for, and ask for the user's consent to use its text."""
    place.consent.ask_for_file(file := file_beside(place.file, name, place), place)
    return file


def spec_of(path: Path, key: str, text: str, place: Place | str) -> ModelSpec:
    """Return the model that `text` names. It is a command if `key` is cmd or broker_cmd."""
    if key == "broker_cmd":
        return ModelSpec(kind="broker", target=text)
    try:
        spec = parse_command(text) if key == "cmd" else parse_model(text, command_hint=_COMMAND_HINT)
    except UsageError as cause:
        raise EvalkitError(f"{place}: {cause}") from cause
    if spec.is_file:
        return ModelSpec(kind="llama", target=str(file_beside(path, spec.target, place).absolute()))
    return spec


def options_of(path: Path, entry: Fields, place: Place | str) -> ModelOptions:
    """Return the model options among an entry's keys."""
    try:
        return ModelOptions.of({key: entry[key] for key in entry if key in OPTIONS}, str(place), path.parent)
    except UsageError as cause:
        raise EvalkitError(str(cause)) from cause


class WrittenModel(NamedTuple):
    """A model or a command, as it was written and as it was understood."""

    text: str
    spec: ModelSpec


def _written_model(text: str, place: Place) -> WrittenModel:
    key = place.keys[-1]
    # An entry may be a bare string, so a mistake in its own model is reported without the key.
    shown = place.parent if key in SubjectEntry.SOURCES else place
    return WrittenModel(text, spec_of(place.file, key, text, shown))


def _checked_option(value: object, place: Place) -> object:
    """Check one model option by itself, so that each bad one is reported. A price needs its other half."""
    key = place.keys[-1]
    options_of(place.file, (_FREE if key in _FREE else {}) | {key: value}, place.parent)
    return value


Text = Annotated[str, Field(pattern=_NOT_BLANK), AfterValidator(str.strip)]
File = Annotated[Path, converted(Text, file_to_send)]
ModelText = Annotated[WrittenModel, converted(Text, _written_model)]

if TYPE_CHECKING:
    _OptionKeys = Table
else:  # one key for each field of ModelOptions, which does the checking
    _option = Annotated[object, converted(object, _checked_option)], None
    _OptionKeys = create_model("_OptionKeys", __base__=Table, **dict.fromkeys(OPTIONS, _option))


class Entry(_OptionKeys):
    """An entry of [judges]: a model in quotes, or a table with `model` or `cmd` and the model's options.

    A subclass may add keys. One that is a further way to name the model also goes into SOURCES.
    """

    SOURCES: ClassVar[tuple[str, ...]] = ("model", "cmd")  # exactly one of these keys must be given

    model: ModelText | None = None
    cmd: ModelText | None = None
    _options: ModelOptions

    @model_validator(mode="before")
    @classmethod
    def _expand_string(cls, entry: object) -> object:
        return {"model": entry} if isinstance(entry, str) else entry

    @classmethod
    def mistakes_between_keys(cls, table: Fields, place: Place) -> Iterator[str]:
        if len(table.keys() & cls.SOURCES) != 1:
            yield f"{place}: give exactly one of {', '.join(cls.SOURCES)}."
        try:
            options_of(place.file, {key: 0 for key in _FREE if key in table}, place)
        except EvalkitError as cause:
            yield str(cause)

    @model_validator(mode="after")
    def _gather_options(self, info: ValidationInfo[Place]) -> Self:
        with in_validator():
            given = {key: getattr(self, key) for key in OPTIONS if key in self.model_fields_set}
            self._options = options_of(info.context.file, given, info.context)
            self._ask_for_consent(info.context)
        return self

    def _ask_for_consent(self, place: Place) -> None:
        if system := self.options.system:
            # A study hands the path on as KEY=VALUE, which loses any spaces at its end.
            for path in (system.path, Path(str(system.path).rstrip())):
                place.consent.ask_for_file(path, place.at("system"))
        if variable := self.options.key_env:
            models = [value.spec for _, value in self if isinstance(value, WrittenModel)]
            for model in reversed(models):  # an agent's gateway comes after its command, and gets the key
                place.consent.ask_for_key(variable, model, place)

    @property
    def options(self) -> ModelOptions:
        return self._options

    @property
    def source(self) -> WrittenModel:
        """The model or command that the entry names, without its options."""
        found: WrittenModel = next(filter(None, (getattr(self, key) for key in self.SOURCES)))
        return found

    @property
    def spec(self) -> ModelSpec:
        """The model or command that the entry names, with its options."""
        return self.source.spec.with_options(self.options)


class SubjectEntry(Entry):
    """An entry of [models]. Unlike a judge, a model under test may also be a `broker_cmd`."""

    SOURCES: ClassVar[tuple[str, ...]] = (*Entry.SOURCES, "broker_cmd")

    broker_cmd: ModelText | None = None
