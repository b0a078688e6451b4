"""The settings that both evaluations take. A field's name is its flag's, and its keyword's in the API.

Specs are plain dataclasses, so that --help can show their defaults without loading a library.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal, TypeVar

from evalkit.errors import UsageError

T = TypeVar("T")


def setting(default: T, *, least: float | None = None, most: float | None = None, decisive: bool = True) -> T:
    """A field with a range, or one that cannot change a result and so is not stored with it."""
    return field(default=default, metadata={"least": least, "most": most, "decisive": decisive})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """How models are held and called."""

    sandbox: Literal["auto", "docker", "bwrap", "unshare"] = "auto"
    image: str | None = None
    mount: tuple[Path, ...] = ()
    gpu: bool = False
    memory: int | None = setting(None, least=16)
    probe: tuple[str, ...] = setting((), decisive=False)
    ray: str | None = setting(None, decisive=False)
    timeout: float = setting(600.0, least=0.01, most=604_800)
    jobs: int = setting(1, least=1, most=512, decisive=False)
    context_tokens: int = setting(8192, least=512)
    max_cost: float | None = setting(None, least=0, decisive=False)
    fresh: bool = setting(False, decisive=False)
    dry_run: bool = setting(False, decisive=False)

    def __post_init__(self) -> None:
        for one in fields(self):
            value, least, most = getattr(self, one.name), one.metadata.get("least"), one.metadata.get("most")
            # Written so that NaN is out of range. It would pass every gate.
            if value is not None and least is not None and not (least <= value <= (most or value)):
                allowed = f"from {least:,} to {most:,}" if most else f"{least:,} or more"
                raise UsageError(f"{flag(one.name)} is {value}. Give a number that is {allowed}.")

    def chosen(self, *names: str) -> list[str]:
        """Those of these settings that are not at their defaults."""
        return [name for name in names if getattr(self, name) != getattr(type(self), name)]

    def without_effect(self, reason: str, *names: str) -> Iterator[str]:
        """A warning for those of these settings that were chosen."""
        if idle := [flag(name) for name in self.chosen(*names)]:
            yield f"{', '.join(idle)} {'has' if len(idle) == 1 else 'have'} no effect: {reason}."
