"""Recall against what a review costs: in dollars or, where no cell has a price, in seconds."""

from typing import NamedTuple

from evalkit.persona.study.results import Cell, StudyRecord
from evalkit.report.render.charts import Axis, axis_around
from evalkit.report.render.figures import percent

_NUMBERED = 20  # points; more numbers would hide each other


class ScatterPoint(NamedTuple):
    cell: Cell
    cost: float
    label: str  # the places in the table of the cells that lie here


class Scatter(NamedTuple):
    axis: Axis
    up: Axis
    in_dollars: bool
    points: list[ScatterPoint]
    left_out: int


def scatter(study: StudyRecord) -> Scatter | None:
    whole = {at: cell for at, cell in enumerate(study.cells, 1) if cell.recall is not None and not cell.error}
    in_dollars = any(cell.cost_per_review for cell in whole.values())
    given = {
        at: cell.cost_per_review if in_dollars else cell.seconds_per_review for at, cell in whole.items()
    }
    costs = {at: cost for at, cost in given.items() if cost is not None}
    if not any(costs.values()):
        return None

    def label(cost: float) -> str:
        number = f"{cost:.10f}".rstrip("0").rstrip(".")
        return f"${number}" if in_dollars else f"{number} s"

    highest = ((cell.recall_ci or (0, cell.recall or 0))[1] for cell in whole.values())
    axis, up = axis_around(0, costs.values(), 0, label), axis_around(0, [0.1, *highest], 0, percent)
    labels = _labels(
        {at: (axis.share(costs[at]), up.share(whole[at].recall or 0)) for at in list(costs)[:_NUMBERED]}
    )
    points = [ScatterPoint(whole[at], cost, labels.get(at, "")) for at, cost in costs.items()]
    return Scatter(axis, up, in_dollars, points[::-1], len(study.cells) - len(points))


def _labels(spots: dict[int, tuple[float, float]]) -> dict[int, str]:
    """Points that lie close together share one, so that no number hides another."""
    found: dict[int, str] = {}
    for at, (x, y) in spots.items():
        first = next(
            (one for one in found if abs(spots[one][0] - x) < 0.08 and abs(spots[one][1] - y) < 0.05), at
        )
        found[first] = f"{found[first]}, {at}" if first in found else str(at)
    return found
