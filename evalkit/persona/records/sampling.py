"""Which items the controls rest on. The choice depends on content alone, so every persona gets the same."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from evalkit.persona.settings import ControlLevel
from evalkit.store.digests import digest

T = TypeVar("T")

BASIC_SAMPLE = 40


def shuffled(items: Iterable[T], name: Callable[[T], object]) -> list[T]:
    """Return the items in an order that looks random, and depends only on each one's `name`."""
    return sorted(items, key=lambda item: digest(name(item)))


def control_sample(items: Iterable[T], name: Callable[[T], object], level: ControlLevel) -> list[T]:
    """Return the items that a control uses at this level: none, a fixed sample, or all."""
    return shuffled(items, name)[: {"none": 0, "basic": BASIC_SAMPLE, "full": None}[level]]
