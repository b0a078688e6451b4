"""Settings as a run stores them: all that can change a result, by the flags' names.

A file or a model is stored as its name and a digest, and only the digest counts.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalkit.settings import Settings
from evalkit.store.digests import digest

StoredSettings = dict[str, Any]


def settings_of(settings: Settings, resolved: Mapping[str, object]) -> StoredSettings:
    """Return the settings to store. `resolved` has what the run made of some, such as a file's digest."""
    stored = {name: getattr(settings, name) for name, how in settings.declarations().items() if how.stored}
    return {name: _plain(value) for name, value in (stored | dict(resolved)).items()}


def identified(name: object, sha256: str) -> dict[str, str]:
    """Return the stored form of a file or a model."""
    return {"name": str(name), "sha256": sha256}


def changed(a: StoredSettings, b: StoredSettings) -> list[str]:
    """Return the names of the settings that differ, among those that both runs stored."""
    return [name for name in a if name in b and _essence(a[name]) != _essence(b[name])]


def settings_digest(settings: StoredSettings) -> str:
    return digest(_essence(settings))


def _plain(value: object) -> object:
    if isinstance(value, tuple | list):
        return [_plain(part) for part in value]
    return str(value) if isinstance(value, Path) else value


def _essence(value: object) -> object:
    if isinstance(value, dict):
        if value.keys() == {"name", "sha256"}:
            return value["sha256"]
        return {key: _essence(part) for key, part in value.items()}
    return value
