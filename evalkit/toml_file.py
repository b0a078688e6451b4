"""What BENCH.toml and STUDY.toml have in common. `place` opens a message, and says where the fault is."""

import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path

from evalkit import limits
from evalkit.errors import EvalkitError, UsageError
from evalkit.models.options import ModelOptions
from evalkit.models.spec import ModelSpec, parse_command, parse_model
from evalkit.names import MAX_NAME_CHARS, is_name, nearest
from evalkit.store.files import read_text
from evalkit.store.records import newer_format

OPTIONS = tuple(ModelOptions.model_fields)

Fields = Mapping[str, object]


def read_toml(path: Path, needs: str) -> dict[str, object]:
    text = read_text(path, limit=limits.SMALL_FILE_BYTES)
    try:
        fields = tomllib.loads(text)
    except ValueError as cause:
        raise EvalkitError(f"{path} is not valid TOML: {cause}. {_remedy(text, str(cause))}") from cause
    except RecursionError:
        raise EvalkitError(f"{path} is nested too deeply. Flatten it.") from None
    if not fields:
        raise EvalkitError(f"{path} is empty. It needs {needs}.")
    if isinstance(version := fields.get("version"), int) and version > 1:
        raise newer_format(path, version)
    return fields


def _remedy(text: str, fault: str) -> str:
    """What pasting from a page or a chat leaves behind is hard to see."""
    if at := re.search(r"at line (\d+), column (\d+)", fault):  # an attribute only from Python 3.14
        rest = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :]
        if rest.startswith("```"):
            return "Remove the lines of ``` around it."
        if rest and not rest[0].isprintable() and rest[0] != "\t":
            return f"An invisible character stands there (U+{ord(rest[0]):04X}). Type that line again."
    return "Put text in straight quotes (single ones around a backslash), and give each name once."


def require_known(given: Collection[str], keys: Collection[str], place: str) -> None:
    for key in given:
        if key not in keys:
            raise EvalkitError(f'{place}: "{key[:80]}" is not a key here. {nearest(key, keys)}')


def text_at(fields: Fields, key: str, place: str) -> str | None:
    value = fields.get(key)
    if value is not None and not (isinstance(value, str) and value.strip() and "\0" not in value):
        raise EvalkitError(f'{place}: {key} must be text that is not empty. Write {key} = "...".')
    return value.strip() if isinstance(value, str) else None


def number_at(fields: Fields, key: str, place: str, default: int, most: int) -> int:
    value = fields.get(key, default)
    if type(value) is not int or not 1 <= value <= most:
        raise EvalkitError(
            f"{place}: {key} must be a whole number from 1 to {most:,}, like {key} = {default}."
        )
    return value


def file_at(path: Path, fields: Fields, key: str, place: str) -> Path | None:
    return None if (name := text_at(fields, key, place)) is None else file_beside(path, name, place)


def beside(path: Path, name: str) -> Path:
    return path.parent / (Path.home() / name[2:] if name.startswith("~/") else name)


def file_beside(path: Path, name: str, place: str) -> Path:
    if not (file := beside(path, name)).is_file():
        others = [found.name for found in file.parent.glob("*") if found.suffix == file.suffix]
        hint = f" {nearest(file.name, sorted(others))}" if others else ""
        raise EvalkitError(f"{place}: there is no file {file}. Paths start from {path.name}'s folder.{hint}")
    return file


def table_at(path: Path, fields: Fields, table: str) -> Fields:
    if not isinstance(found := fields.get(table, {}), dict):
        raise EvalkitError(f'{path}: {table} must be a table. Write [{table}], then name = "..." lines.')
    return found


def require_name(name: str, entry: object, settings: Collection[str], place: str) -> None:
    if name in settings:
        raise EvalkitError(f"{place}: {name} is a setting. Move it above the first [table].")
    if not is_name(name) or name != name.strip():
        raise EvalkitError(
            f"{place}: name it with 1 to {MAX_NAME_CHARS} printable characters and no outer spaces."
        )
    # TOML reads gpt-4.1 = "..." as a table gpt-4 with the key 1.
    if isinstance(entry, dict) and (key := next(iter(entry), ""))[:1].isdigit():
        raise EvalkitError(f'{place}.{key[:80]}: a name with a dot needs quotes, like "gpt-4.1" = ...')


def model_entry(entry: object, place: str) -> Fields:
    if not isinstance(entry, str | dict):
        raise EvalkitError(f'{place}: write a model in quotes, or a table like {{ cmd = "..." }}.')
    return {"model": entry} if isinstance(entry, str) else entry


def require_count(path: Path, table: str, count: int, allowed: range) -> None:
    if count not in allowed:
        raise EvalkitError(
            f"{path}: [{table}] has {count:,}. List from {allowed[0]} to {allowed[-1]} {table} there, "
            'each like name = "openai:NAME" or name = { cmd = "..." }.'
        )


def source_of(entry: Fields, sources: Collection[str], place: str) -> tuple[str, str]:
    given = [(key, text) for key in sources if (text := text_at(entry, key, place))]
    if len(given) != 1:
        raise EvalkitError(f"{place}: give exactly one of {', '.join(sources)}.")
    return given[0]


def spec_of(path: Path, key: str, text: str, place: str) -> ModelSpec:
    """`key` is cmd, broker_cmd, or one that names a model."""
    if key == "broker_cmd":
        return ModelSpec(kind="broker", target=text)
    try:
        spec = parse_command(text) if key == "cmd" else parse_model(text)
    except UsageError as cause:
        wording = str(cause).replace("has a flag of its own", 'is written { cmd = "..." }')
        raise EvalkitError(f"{place}: {wording}") from cause
    if spec.is_file:
        return ModelSpec(kind="llama", target=str(file_beside(path, spec.target, place).absolute()))
    return spec


def options_of(path: Path, entry: Fields, place: str) -> ModelOptions:
    try:
        return ModelOptions.of({key: entry[key] for key in entry if key in OPTIONS}, place, path.parent)
    except UsageError as cause:
        raise EvalkitError(str(cause)) from cause
