"""Recall against what a review costs: in dollars or, where no cell has a price, in seconds."""

from typing import NamedTuple

from evalkit.persona.study.results import Cell, StudyRecord
from evalkit.report.render.charts import Axis, axis_around

_NUMBERED = 20  # points; more numbers would hide each other


class Point(NamedTuple):
    cell: Cell
    cost: float
    label: str  # the places in the table of the cells that lie here


class Scatter(NamedTuple):
    axis: Axis
    in_dollars: bool
    points: list[Point]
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

    axis, near = axis_around(0, costs.values(), 0, label), dict[object, list[int]]()
    for at in list(costs)[:_NUMBERED]:
        near.setdefault((round(axis.share(costs[at]) * 12), round((whole[at].recall or 0) * 25)), []).append(
            at
        )
    labels = {max(places, key=costs.__getitem__): ", ".join(map(str, places)) for places in near.values()}
    points = [Point(whole[at], cost, labels.get(at, "")) for at, cost in costs.items()]
    return Scatter(axis, in_dollars, points[::-1], len(study.cells) - len(points))
