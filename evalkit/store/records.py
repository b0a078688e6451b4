"""Typed records in JSON and JSONL files, and the version that each stored format carries."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    computed_field,
)
from pydantic_core import PydanticCustomError

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.notices import Notice, texts
from evalkit.store.files import open_text, read_text, replacing, too_large, write_text


class Record(BaseModel):
    """A frozen value that is stored, or sent to another process, as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def replace(self, **changes: object) -> Self:
        """Return a copy with these fields changed. Unlike `model_copy`, it refuses an unknown name."""
        if unknown := changes.keys() - type(self).model_fields.keys():
            raise TypeError(f"{type(self).__name__} has no field {', '.join(sorted(unknown))}")
        return self.model_copy(update=changes)


class RecordWithNotices(Record):
    """A result with notices. Its JSON also lists their texts, as `warnings` and `notes`."""

    notices: tuple[Notice, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> tuple[str, ...]:
        return texts(self.notices, "warning")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def notes(self) -> tuple[str, ...]:
        return texts(self.notices, "note")

    def adding(self, *notices: Notice) -> Self:
        """Return a copy that also has these notices. One that it has already is not repeated."""
        return self.replace(notices=tuple(dict.fromkeys((*self.notices, *notices))))


R = TypeVar("R", bound=BaseModel)
# It changes, in place, the JSON of a file that an earlier release wrote into what today's would have written.
Upgrade = Callable[[dict[str, Any]], None]


def newer_format(name: object, found: int) -> EvalkitError:
    """Return the error for a file that a later release wrote."""
    return EvalkitError(
        f"{name} has format version {found}, from a newer evalkit. Upgrade evalkit to open it."
    )


def _at_most(newest: int) -> AfterValidator:
    def check(version: int) -> int:
        if version > newest:
            raise PydanticCustomError("newer_format", "format version {found}", {"found": version})
        return version

    return AfterValidator(check)


Version1 = Annotated[int, _at_most(1)]
Version2 = Annotated[int, _at_most(2)]


def is_none(value: object) -> bool:
    """Whether a value is None. With `exclude_if`, a later key is written only where it says something."""
    return value is None


def with_plain_keys(line: dict[str, Any]) -> dict[str, Any]:
    """Return an object whose keys may be a spreadsheet's headings, with `Real comment` as `real_comment`."""
    fields = {"_".join(key.lower().split()): value for key, value in line.items()}
    if len(fields) < len(line):
        raise ValueError("two keys differ only in case or spacing")
    return fields


def parse(
    text: str,
    kind: type[R],
    place: str,
    error: type[EvalkitError] = EvalkitError,
    hint: str = "",
    upgrade: Upgrade | None = None,
) -> R:
    """Read one JSON object as a `kind`. `place` says where it stood, and `hint` ends an error's message."""
    try:
        if upgrade:
            upgraded: Any = Annotated[kind, BeforeValidator(partial(_upgraded, upgrade))]
            return TypeAdapter[R](upgraded).validate_json(text)
        return kind.model_validate_json(text)
    except ValidationError as cause:
        problems = cause.errors(include_input=False)
    for problem in problems:
        if problem["type"] == "newer_format":
            raise newer_format(place, problem["ctx"]["found"])
    first = problems[0]
    key = ".".join(map(str, first["loc"]))[:80]
    if first["type"] == "string_too_long":
        raise error(too_large(f'{place}: "{key}"', first["ctx"]["max_length"]))
    if "recursion limit" in first["msg"]:  # pydantic's own, which cannot be set
        raise error(f"{place}: Invalid JSON: it nests past the recursion limit of 200 levels. Flatten it.")
    wording = {"missing": f'the key "{key}" is missing', "extra_forbidden": f'the key "{key}" is not allowed'}
    message = first["msg"].removeprefix("Value error, ")
    fault = wording.get(first["type"], f'"{key}": {message}' if key else message)
    needed = ", ".join(name for name, field in kind.model_fields.items() if field.is_required())
    raise error(f"{place}: {fault}. Expected one JSON object with the keys {needed}.{hint}")


def _upgraded(upgrade: Upgrade, fields: Any) -> object:
    # A file that was damaged by hand has no shape that an upgrade knows. Validation then names the fault.
    with suppress(LookupError, TypeError, AttributeError, ValueError):
        upgrade(fields)
    return fields


def iter_lines(
    path: Path, error: type[EvalkitError], *, limit: int, line_limit: int
) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not empty, with their numbers."""
    left = limit  # a pipe has no size to check beforehand
    with open_text(path, limit=limit, error=error) as file:
        for number, line in enumerate(iter(lambda: file.readline(line_limit + 1), ""), 1):
            if len(line) > line_limit and not line.endswith("\n"):
                raise error(too_large(f"{path}, line {number}", line_limit))
            if (left := left - len(line)) < 0:
                raise error(too_large(path, limit))
            if "\0" in line:
                raise error(f"{path} is not UTF-8 text (it holds NUL bytes). Save it as UTF-8.")
            if line := line.strip():
                yield number, line


def parse_line(line: str, kind: type[R], path: Path, number: int, error: type[EvalkitError]) -> R:
    return parse(line, kind, f"{path}, line {number}", error, hint=_not_jsonl(line))


def iter_jsonl(
    path: Path, kind: type[R], error: type[EvalkitError] = EvalkitError, *, own: bool = False
) -> Iterator[R]:
    """Yield each line as a `kind`. `own` lifts the limits, for a file that evalkit wrote."""
    limit, line_limit = (limits.OWN_BYTES,) * 2 if own else (limits.FILE_BYTES, limits.LINE_CHARS)
    for number, line in iter_lines(path, error, limit=limit, line_limit=line_limit):
        yield parse_line(line, kind, path, number, error)


def _not_jsonl(line: str) -> str:
    if line.startswith("[") or line == "{":
        return " This looks like a JSON list, or indented JSON. Write each object on a line of its own."
    if not line.startswith("{"):
        return " The file must be JSONL, one object a line: convert a CSV, and remove titles and comments."
    return ""


def read_jsonl(
    path: Path, kind: type[R], error: type[EvalkitError] = EvalkitError, *, own: bool = False
) -> list[R]:
    return list(iter_jsonl(path, kind, error, own=own))


def write_jsonl(path: Path, records: Iterable[BaseModel]) -> None:
    with replacing(path) as file:
        file.writelines(record.model_dump_json() + "\n" for record in records)


def read_json(
    path: Path,
    kind: type[R],
    error: type[EvalkitError] = EvalkitError,
    *,
    own: bool = False,
    upgrade: Upgrade | None = None,
) -> R:
    """Read a JSON file as a `kind`. `own` lifts the limits, for a file that evalkit wrote."""
    text = read_text(path, limit=limits.OWN_BYTES if own else limits.FILE_BYTES, error=error)
    return parse(text, kind, str(path), error, _not_json(text), upgrade)


def _not_json(text: str) -> str:
    if not (start := text[:1000].lstrip()):
        return " The file is empty."
    if start.startswith("<<<<<<< ") or "\n<<<<<<< " in text:
        return " It holds a merge conflict: keep one side whole."
    return "" if start.startswith("{") else " Remove any title, comment or ``` around the object."


def write_json(path: Path, record: BaseModel) -> None:
    write_text(path, record.model_dump_json(indent=1) + "\n")
