"""The folder that outlives a run: downloads, shared verdicts and the history."""

import os
from collections.abc import Mapping
from pathlib import Path


def cache_home() -> Path:
    if chosen := os.environ.get("EVALKIT_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "evalkit"


def with_cache(env: Mapping[str, str]) -> dict[str, str]:
    """For a process in another folder, since EVALKIT_CACHE may be a relative path."""
    return {**env, "EVALKIT_CACHE": str(cache_home())}


def downloads() -> Path:
    """Programs and model files: the only part of the cache that a sandbox may see."""
    return cache_home() / "downloads"


def history() -> Path:
    return cache_home() / "history"


def shared_verdicts() -> Path:
    return cache_home() / "verdicts.calls.db"


def written_files() -> Path:
    """Notes on the files that a command on the host was seen to write."""
    return cache_home() / "written"


def staging() -> Path:
    """A run's temporary files, for a Docker engine that cannot see the temporary folder."""
    return cache_home() / "staging"


def templates() -> Path:
    return cache_home() / "templates"
