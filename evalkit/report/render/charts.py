"""Positions for a chart's marks.

They are percentages, so a chart fits any width and its text keeps its size.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import ceil, floor, log10

from evalkit.report.render import figures

_MOST_STEPS = 6  # their labels must fit a phone


@dataclass(frozen=True)
class Axis:
    """A linear axis from its first tick to its last. `label` writes a tick's value."""

    ticks: tuple[float, ...]
    label: Callable[[float], str]
    reference: float | None = None  # a value whose line is drawn stronger, such as zero or the anchor

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1. A value beyond an end lies at that end."""
        return min(1, max(0, (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])))

    def across(self, value: float) -> str:
        """Return a value's position from the left, as a percentage."""
        return f"{100 * self.share(value):.1f}%"

    def down(self, value: float) -> str:
        """Return a value's position from the top of a vertical axis, as a percentage."""
        return f"{100 * (1 - self.share(value)):.1f}%"

    def span(self, low: float, high: float) -> str:
        """Return the length of an interval, as a percentage of the axis."""
        return f"{100 * (self.share(high) - self.share(low)):.1f}%"


SHARES = Axis((0, 0.25, 0.5, 0.75, 1), figures.percent)
LEANING = Axis(SHARES.ticks, figures.percent, 0.5)


def axis_around(
    reference: float, values: Iterable[float], least: float, label: Callable[[float], str]
) -> Axis:
    """Return an axis with round ticks that holds every value, and `least` on each side of the reference."""
    reach = [-least, least, *(value - reference for value in values)]
    low, high = min(reach), max(reach)
    unit = 10.0 ** floor(log10((high - low) / _MOST_STEPS))
    step = next(
        step
        for step in (unit * factor for factor in (1, 2, 5, 10, 20))
        if ceil(high / step) - floor(low / step) <= _MOST_STEPS
    )
    ticks = tuple(reference + step * n for n in range(floor(low / step), ceil(high / step) + 1))
    return Axis(ticks, label, reference)


def difference_axis(values: Iterable[float]) -> Axis:
    """Return an axis for differences of shares. It is symmetric, so neither direction looks the likelier."""
    reach = max([0.05, *map(abs, values)])
    return axis_around(0, (), reach, lambda value: figures.signed(value * 100))


def in_text(value: float | None, bounds: tuple[float, float] | None, steps: int = 20) -> str:
    """Draw a share and its interval in characters, on a line from 0% to 100%."""
    if value is None:
        return ""
    low, high = (round(steps * bound) for bound in bounds or (value, value))
    return "".join(
        "●" if at == round(steps * value) else "─" if low <= at <= high else "·" for at in range(steps + 1)
    )
