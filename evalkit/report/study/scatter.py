"""Recall against what a review costs: in dollars or, where no cell has a price, in seconds."""

from typing import NamedTuple

from evalkit.persona.study.results import Cell, StudyRecord
from evalkit.report.render.charts import Axis, axis_around
from evalkit.report.render.figures import percent

_NUMBERED = 20  # points; more numbers would hide each other


class ScatterPoint(NamedTuple):
    """One cell's point in the plot."""

    cell: Cell
    cost: float
    label: str  # the row numbers, in the table, of the cells that lie here


class Scatter(NamedTuple):
    """The plot: `axis` is for cost and `up` for recall. `left_out` counts the cells that have no point."""

    axis: Axis
    up: Axis
    in_dollars: bool
    points: list[ScatterPoint]
    left_out: int


def scatter(study: StudyRecord) -> Scatter | None:
    """Return the plot of a study's finished cells, or None if none of them has a cost or a time."""
    finished = {
        rank: cell for rank, cell in enumerate(study.cells, 1) if cell.recall is not None and not cell.error
    }
    in_dollars = any(cell.cost_per_review for cell in finished.values())
    given = {
        rank: cell.cost_per_review if in_dollars else cell.seconds_per_review
        for rank, cell in finished.items()
    }
    costs = {rank: cost for rank, cost in given.items() if cost is not None}
    if not any(costs.values()):
        return None

    def label(cost: float) -> str:
        number = f"{cost:.10f}".rstrip("0").rstrip(".")
        return f"${number}" if in_dollars else f"{number} s"

    highest = ((cell.recall_ci or (0, cell.recall or 0))[1] for cell in finished.values())
    axis, up = axis_around(0, costs.values(), 0, label), axis_around(0, [0.1, *highest], 0, percent)
    labels = _labels(
        {
            rank: (axis.share(costs[rank]), up.share(finished[rank].recall or 0))
            for rank in list(costs)[:_NUMBERED]
        }
    )
    points = [ScatterPoint(finished[rank], cost, labels.get(rank, "")) for rank, cost in costs.items()]
    return Scatter(axis, up, in_dollars, points[::-1], len(study.cells) - len(points))


def _labels(spots: dict[int, tuple[float, float]]) -> dict[int, str]:
    """Return the points' labels by rank. Points that lie close together share one, so that none is hidden."""
    found: dict[int, str] = {}
    for rank, (x, y) in spots.items():
        first = next(
            (other for other in found if abs(spots[other][0] - x) < 0.08 and abs(spots[other][1] - y) < 0.05),
            rank,
        )
        found[first] = f"{found[first]}, {rank}" if first in found else str(rank)
    return found
