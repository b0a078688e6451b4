"""From the API's keywords to a spec. The TypedDicts are the specs' fields, for editors and type checkers."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Literal, TypedDict, TypeVar, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from evalkit.bench.settings import Resample
from evalkit.errors import UsageError
from evalkit.persona.settings import ContextKind, ControlLevel, TaskName
from evalkit.settings import RunSettings

StrPath = str | os.PathLike[str]
OptionPairs = str | Iterable[str] | Mapping[str, object]  # KEY=VALUE, or a dict

S = TypeVar("S", bound=RunSettings)

_LISTS = ("prs", "reviewer", "repo")  # one flag's text, which Python would rather give as a list


class _Keywords(TypedDict, total=False):
    example: bool
    outdir: StrPath
    sandbox: Literal["auto", "docker", "bwrap", "unshare"]
    image: str | None
    mount: StrPath | Iterable[StrPath]
    gpu: bool
    memory: int | None
    probe: str | Iterable[str]
    ray: str | None
    timeout: float
    jobs: int
    context_tokens: int
    max_cost: float | None
    fresh: bool


class PersonaKeywords(_Keywords, total=False):
    dataset: StrPath | None
    org: str | None
    repo: str | Iterable[str] | None
    reviewer: str | Iterable[str] | None
    prs: str | int | Iterable[str | int] | None
    last: int | None
    github_url: str | None
    refresh: bool
    context: ContextKind
    task: TaskName | None
    max_findings: int
    only_changed: bool
    posted_by: str | None
    findings: StrPath | None
    persona: StrPath | None
    review_cmd: str | None
    review_model: str | None
    broker_cmd: str | None
    review_option: OptionPairs
    review_prompt: StrPath | None
    context_chars: int | None
    max_tokens: int | None
    temperature: float | None
    tree: bool
    clone: StrPath | Iterable[StrPath]
    gateway: str | None
    gateway_calls: int
    gateway_option: OptionPairs
    judge_cmd: str | None
    judge_model: str | None
    judge_option: OptionPairs
    judge_prompts: StrPath | None
    review_chars: int
    check_judge: bool | None
    calibration: StrPath | None
    controls: ControlLevel
    clean: str | Iterable[str]
    min_recall: float | None
    max_false_alarms: float | None
    min_precision: float | None


class StudyKeywords(_Keywords, total=False):
    refresh: bool
    check_judge: bool | None


class BenchKeywords(_Keywords, total=False):
    max_tokens: int
    judge_prompt: StrPath | None
    seed: int
    resamples: int
    resample: Resample
    style_control: bool
    private: bool


class UnknownKeyword(UsageError, TypeError):
    """Python's own error for this is a TypeError."""


def spec_from(kind: type[S], keywords: Mapping[str, object]) -> S:
    """None stands for a flag that is not given."""
    types = {one.name: one.type for one in fields(kind)}
    given = {name: value for name, value in keywords.items() if value is not None or name not in types}
    if "no_check_judge" in given and "check_judge" in types:
        given |= {"check_judge": False} if given.pop("no_check_judge") else {}
    for name in given.keys() - types.keys():
        near = get_close_matches(name, types, n=1)
        remedy = f"Did you mean {near[0]}?" if near else f"The keywords are {', '.join(types)}."
        raise UnknownKeyword(f"{name} is not a keyword here. {remedy}")
    try:
        return TypeAdapter(kind).validate_python({n: _as_flag(n, v, types[n]) for n, v in given.items()})
    except ValidationError as cause:
        problem = cause.errors()[0]
        raise UsageError(f"{problem['loc'][0]} is {problem['input']!r}. {problem['msg']}.") from None


def _as_flag(name: str, value: object, kind: object) -> object:
    if name.endswith("_option") and isinstance(value, Mapping):
        return [f"{key}={json.dumps(one) if isinstance(one, Mapping) else one}" for key, one in value.items()]
    many = list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    if name in _LISTS:
        return ",".join(map(str, many))
    if get_origin(kind) is tuple:
        return [_as_flag("", one, get_args(kind)[0]) for one in many]
    if Path in (kind, *get_args(kind)) and isinstance(value, str | os.PathLike):
        return os.path.expanduser(os.fsdecode(value))  # noqa: PTH111 (no shell does it here)
    return value
