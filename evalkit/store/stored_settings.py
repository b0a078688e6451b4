"""A spec as a run stores it: all that can change a result, by the flags' names.

A file or a model is stored as its name and a digest, and only the digest counts.
"""

from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from evalkit.settings import RunSettings
from evalkit.store.digests import digest

StoredSettings = dict[str, Any]


def settings_of(
    spec: RunSettings, resolved: Mapping[str, object], among: Collection[str] | None = None
) -> StoredSettings:
    """`resolved` has what the run made of a setting: the backend for `auto`, the digest for a file."""
    given = {one.name: getattr(spec, one.name) for one in fields(spec) if one.metadata.get("decisive", True)}
    stored = {name: value for name, value in given.items() if among is None or name in among}
    return {name: _plain(value) for name, value in (stored | dict(resolved)).items()}


def identified(name: object, sha256: str) -> dict[str, str]:
    return {"name": str(name), "sha256": sha256}


def changed(a: StoredSettings, b: StoredSettings) -> list[str]:
    """Of the settings that both runs stored."""
    return [name for name in a if name in b and _essence(a[name]) != _essence(b[name])]


def settings_digest(settings: StoredSettings) -> str:
    return digest(_essence(settings))


def _plain(value: object) -> object:
    if isinstance(value, tuple | list):
        return [_plain(one) for one in value]
    return str(value) if isinstance(value, Path) else value


def _essence(value: object) -> object:
    if isinstance(value, dict):
        if value.keys() == {"name", "sha256"}:
            return value["sha256"]
        return {key: _essence(one) for key, one in value.items()}
    return value
