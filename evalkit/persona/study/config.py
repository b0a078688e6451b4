"""STUDY.toml. It is read to its end, so that every mistake is reported at once."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

from evalkit import toml_file
from evalkit.errors import EvalkitError
from evalkit.models.options import ModelOptions
from evalkit.models.spec import ModelSpec
from evalkit.names import nearest
from evalkit.persona.records.persona_file import Persona, read_persona
from evalkit.persona.records.targets import parse_pull_list
from evalkit.persona.settings import ContextKind, PersonaSettings, TaskName
from evalkit.persona.sources.reviewer_filter import ReviewerFilter
from evalkit.toml_file import OPTIONS, Fields

MAX_REPEATS = 20

T = TypeVar("T")
Flags = dict[str, Any]  # of `evalkit persona-eval`, by the spec's names

_COUNTS = {"personas": range(101), "models": range(1, 101), "judges": range(1, 21)}
_CHOICES = {"task": get_args(TaskName), "context": get_args(ContextKind)}
_NUMBERS = {"version": (1, 1), "repeats": (2, MAX_REPEATS), "last": (40, 10**9)}  # an example, and the most
_NUMBERS |= {
    "max_findings": (PersonaSettings.max_findings, 1000),
    "gateway_calls": (PersonaSettings.gateway_calls, 10_000),
}
_SHARED = ["dataset", "task", "repeats", "repo", "reviewer", "prs", "last", "context", "max_findings"]
_SHARED += ["only_changed", "tree", "clone", "review_prompt", "clean", "version"]
_OF_A_REVIEWER = ("gateway_calls", "tree", "image", "mount")
_PRICES = ("price_in", "price_out")


@dataclass(frozen=True)
class ModelEntry:
    model: ModelSpec  # an agent's is the one behind its gateway
    flags: Flags


@dataclass(frozen=True)
class Study:
    path: Path
    repeats: int
    flags: Flags
    personas: dict[str, tuple[Path, Persona]]
    models: dict[str, ModelEntry]
    judges: dict[str, ModelEntry]


def read_study(path: Path) -> Study:
    fields, reader = toml_file.read_toml(path, "a dataset, [models] and [judges]"), _Reader(path)
    flags = reader.settings(fields, _SHARED, _COUNTS, str(path))
    if "dataset" not in fields:
        reader.faults.append(
            f'{path}: dataset is missing. Write dataset = "team.jsonl" above the first [table].'
        )
    if {"prs", "last"} <= fields.keys():
        reader.faults.append(f"{path}: prs and last both choose the PRs. Keep one.")
    personas = reader.table(fields, "personas", reader.persona)
    models, judges = (
        reader.table(fields, "models", reader.reviewer),
        reader.table(fields, "judges", reader.judge),
    )
    if len(faults := [*dict.fromkeys(reader.faults)]) > 1:
        raise EvalkitError("\n- ".join([f"{path} has {len(faults)} mistakes.", *faults]))
    if faults:
        raise EvalkitError(faults[0])
    flags.pop("version", None)
    return Study(path, flags.pop("repeats", 1), flags, personas, models, judges)


@dataclass
class _Reader:
    path: Path
    faults: list[str] = field(default_factory=list)

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except EvalkitError as cause:
            self.faults.append(str(cause))

    def settings(self, fields: Fields, keys: Collection[str], others: Collection[str], place: str) -> Flags:
        """Of `keys`. Keys in `others` are somebody else's to read."""
        found = {}
        for key in fields:
            with self.noting():
                toml_file.require_known([key], (*keys, *others), place)
                if key in keys:
                    found[key] = self._setting(fields, key, place)
        return found

    def _setting(self, fields: Fields, key: str, place: str) -> object:
        value = fields[key]
        if key in _NUMBERS:
            return toml_file.number_at(fields, key, place, *_NUMBERS[key])
        if key in ("tree", "only_changed"):
            if not isinstance(value, bool):
                raise EvalkitError(f"{place}: {key} must be true or false, without quotes.")
            return value
        if key in ("dataset", "review_prompt", "image", *_CHOICES):
            text = toml_file.text_at(fields, key, place) or ""
            if key in _CHOICES and text not in _CHOICES[key]:
                raise EvalkitError(f'{place}: {key} cannot be "{text[:80]}". {nearest(text, _CHOICES[key])}')
            is_file = key in ("dataset", "review_prompt")
            return toml_file.file_beside(self.path, text, f"{place}, {key}").absolute() if is_file else text
        return self._listed(key, value if isinstance(value, list) else [value], place)

    def _listed(self, key: str, values: list[object], place: str) -> object:
        given = [str(one) if key == "prs" and type(one) is int else one for one in values]
        texts = [toml_file.text_at({key: one}, key, place) or "" for one in given or [""]]
        if key in ("clone", "mount"):
            paths = tuple(toml_file.beside(self.path, text).absolute() for text in texts)
            if absent := next((one for one in paths if not one.exists()), None):
                raise EvalkitError(
                    f"{place}, {key}: there is no {absent}. Paths start from {self.path.name}'s folder."
                )
            return paths
        with naming(f"{place}, {key}"):
            if key == "prs":
                parse_pull_list(",".join(texts))
            if key == "reviewer":
                ReviewerFilter.parse(",".join(texts), on_github=False)
        return tuple(texts) if key == "clean" else ",".join(texts)

    def table(self, fields: Fields, table: str, read: Callable[[object, str], T | None]) -> dict[str, T]:
        found = {}
        with self.noting():
            entries = toml_file.table_at(self.path, fields, table)
            for name, entry in entries.items():
                place, before = f"{self.path}, {table}.{name[:80]}", len(self.faults)
                with self.noting():
                    toml_file.require_name(name, entry, (), place)
                    if one := read(entry, place):
                        found[name] = one
                if name in _SHARED and self.faults[before:] and not isinstance(entry, dict):
                    self.faults[before:] = [f"{place}: {name} is a setting. Move it above the first [table]."]
            toml_file.require_count(self.path, table, len(entries), _COUNTS[table])
        return found

    def persona(self, entry: object, place: str) -> tuple[Path, Persona]:
        if not (isinstance(entry, str) and entry.strip() and "\0" not in entry):
            raise EvalkitError(f'{place}: name its file in quotes, like "careful.md".')
        file = toml_file.file_beside(self.path, entry.strip(), place)
        with naming(place):
            return file.absolute(), read_persona(file)

    def reviewer(self, given: object, place: str) -> ModelEntry | None:
        entry, sources = toml_file.model_entry(given, place), ("model", "cmd", "broker_cmd")
        flags = self.settings(entry, _OF_A_REVIEWER, (*sources, "gateway", *OPTIONS), place)
        options, gateway = self._options(entry, place), None
        if "gateway" in entry:
            with self.noting():
                gateway = self._model(entry, ("gateway",), f"{place}.gateway")
        spec, text = self._model(entry, sources, place)
        if "overlap" in (spec.kind, gateway and gateway[0].kind):
            raise EvalkitError(f"{place}: overlap only judges. Name a model or a command.")
        if "gateway" in entry and spec.kind != "command":
            raise EvalkitError(
                f'{place}: gateway serves a command in the sandbox. Name the agent with cmd = "...".'
            )
        flags[{"command": "review_cmd", "broker": "broker_cmd"}.get(spec.kind, "review_model")] = text
        if gateway:
            spec, flags["gateway"] = gateway
        flags["gateway_option" if gateway else "review_option"] = _as_pairs(options)
        return ModelEntry(spec.with_options(options), flags)

    def judge(self, given: object, place: str) -> ModelEntry:
        entry, sources = toml_file.model_entry(given, place), ("model", "cmd")
        self.settings(entry, (), (*sources, *OPTIONS), place)
        options, (spec, text) = self._options(entry, place), self._model(entry, sources, place)
        flags = {"judge_cmd" if spec.is_command else "judge_model": text, "judge_option": _as_pairs(options)}
        return ModelEntry(spec.with_options(options), flags)

    def _model(self, entry: Fields, sources: Collection[str], place: str) -> tuple[ModelSpec, str]:
        key, text = toml_file.source_of(entry, sources, place)
        spec = toml_file.spec_of(self.path, key, text, place)
        return spec, spec.name if spec.kind == "llama" else text

    def _options(self, entry: Fields, place: str) -> ModelOptions:
        before = len(self.faults)
        for keys in (*([key] for key in OPTIONS if key not in _PRICES), _PRICES):
            with self.noting():
                toml_file.options_of(self.path, {key: entry[key] for key in keys if key in entry}, place)
        return ModelOptions() if self.faults[before:] else toml_file.options_of(self.path, entry, place)


@contextmanager
def naming(place: str) -> Iterator[None]:
    try:
        yield
    except EvalkitError as cause:
        raise type(cause)(f"{place}: {cause}") from cause


def _as_pairs(options: ModelOptions) -> tuple[str, ...]:
    given = options.model_dump(exclude_none=True)
    given |= {"system": options.system.path.absolute()} if options.system else {}
    return tuple(f"{key}={json.dumps(value) if key == 'extra' else value}" for key, value in given.items())
