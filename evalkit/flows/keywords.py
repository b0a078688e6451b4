"""From the API's keywords to settings. `keyword_types.py` spells them out for editors and type checkers."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from evalkit.errors import UsageError
from evalkit.settings import SettingsT

LISTS = ("prs", "reviewer", "repo")  # one flag's text, which Python would rather give as a list


class UnknownKeyword(UsageError, TypeError):
    """Python's own error for this is a TypeError."""


def settings_from(kind: type[SettingsT], keywords: Mapping[str, object]) -> SettingsT:
    """Check the keywords of a call, and return them as settings. None stands for a flag that is not given."""
    types = {field.name: field.type for field in fields(kind) if field.name != "named"}
    given = {name: value for name, value in keywords.items() if value is not None or name not in types}
    if "no_check_judge" in given and "check_judge" in types:
        given |= {"check_judge": False} if given.pop("no_check_judge") else {}
    for name in given.keys() - types.keys():
        near = get_close_matches(name, types, n=1)
        remedy = f"Did you mean {near[0]}?" if near else f"The keywords are {', '.join(types)}."
        raise UnknownKeyword(f"{name} is not a keyword here. {remedy}")
    values = {name: _as_flag(name, value, types[name]) for name, value in given.items()}
    try:
        return TypeAdapter(kind).validate_python(values | {"named": tuple(given)})
    except ValidationError as cause:
        problem = cause.errors()[0]
        raise UsageError(f"{problem['loc'][0]} is {problem['input']!r}. {problem['msg']}.") from None


def _as_flag(name: str, value: object, kind: object) -> object:
    """Turn one of Python's own forms, such as a dict of options or a list of PRs, into the flag's."""
    if name.endswith("_option") and isinstance(value, Mapping):
        return [
            f"{key}={json.dumps(item) if isinstance(item, Mapping) else item}" for key, item in value.items()
        ]
    many = list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    if name in LISTS:
        return ",".join(map(str, many))
    if get_origin(kind) is tuple:
        return [_as_flag("", item, get_args(kind)[0]) for item in many]
    if Path in (kind, *get_args(kind)) and isinstance(value, str | os.PathLike):
        return os.path.expanduser(os.fsdecode(value))  # noqa: PTH111 (no shell does it here)
    return os.fsdecode(value) if kind in (str, str | None) and isinstance(value, os.PathLike) else value
