"""A study's charts: bugs against noise, and the figure that it ranks by against cost."""

from collections.abc import Callable
from typing import NamedTuple

from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.study.result_warnings import cell_name
from evalkit.persona.study.results import Cell, StudyRecord
from evalkit.report.render.charts import Axis, axis_around
from evalkit.report.render.figures import percent
from evalkit.stats.proportions import Interval

NUMBERED = 20  # points; more numbers would hide each other
_NAME_CHARS = 16  # a longer name stands only in the legend
_CHAR_WIDTH, _LINE_HEIGHT = 0.016, 0.06  # of a label, as shares of a narrow chart

Measure = Callable[[Cell], tuple[float | None, Interval | None]]  # a cell's figure, and its interval


class ScatterPoint(NamedTuple):
    """One cell's point in a chart."""

    cell: Cell
    x: float
    y: float
    x_interval: Interval | None
    y_interval: Interval | None
    label: str = ""  # the places, in the table, of the cells that lie here
    name: str = ""  # empty where it would cover another point


class Scatter(NamedTuple):
    """A chart, with `axis` across and `up` upward. `left_out` has the cells that have no point."""

    id: str
    title: str
    x_title: str
    y_title: str
    axis: Axis
    up: Axis
    points: list[ScatterPoint]
    left_out: list[Cell]


def scatters(study: StudyRecord) -> list[Scatter]:
    """Return the charts for which the study has figures."""
    return list(filter(None, (_against_noise(study), _against_cost(study))))


def _bugs(cell: Cell) -> tuple[float | None, Interval | None]:
    return cell.bug_recall, cell.bug_recall_ci


def _bugs_title(study: StudyRecord) -> str:
    return f"Share of the {'mined' if study.mined_bugs else 'graded'} bugs found"


def _against_noise(study: StudyRecord) -> Scatter | None:
    if not (points := _points(study, lambda cell: (cell.noise_per_pr, cell.noise_per_pr_ci), _bugs)):
        return None
    noisiest = (point.x_interval[1] if point.x_interval else point.x for point in points.values())
    axis = axis_around(0, [1, *noisiest], 0, "{:g}".format)
    titles = "Bugs against noise", f"Noisy findings per {nouns_of(study).pull.one}", _bugs_title(study)
    return _scatter(study, "noise", titles, axis, points)


def _against_cost(study: StudyRecord) -> Scatter | None:
    """Return the chart of cost in dollars or, where no reviewer has a price, in seconds."""
    in_dollars = any(cell.cost_per_review for cell in study.cells if not cell.error)
    by_bugs = study.rank_by == "bugs"
    points = _points(
        study,
        lambda cell: (cell.cost_per_review if in_dollars else cell.seconds_per_review, None),
        _bugs if by_bugs else lambda cell: (cell.recall, cell.recall_ci),
    )
    if not any(point.x for point in points.values()):
        return None

    def label(cost: float) -> str:
        number = f"{cost:.10f}".rstrip("0").rstrip(".")
        return f"${number}" if in_dollars else f"{number} s"

    titles = (
        f"{'Bugs' if by_bugs else 'Recall'} against {'cost' if in_dollars else 'time'}",
        f"{'US dollars' if in_dollars else 'Seconds'} for one review",
        _bugs_title(study) if by_bugs else "Recall",
    )
    axis = axis_around(0, (point.x for point in points.values()), 0, label)
    return _scatter(study, "cost", titles, axis, points)


def _points(study: StudyRecord, across: Measure, up: Measure) -> dict[int, ScatterPoint]:
    """Return the points of the finished cells that have both figures, by their places in the table."""
    measured = ((place, cell, across(cell), up(cell)) for place, cell in enumerate(study.cells, 1))
    return {
        place: ScatterPoint(cell, x, y, x_interval, y_interval)
        for place, cell, (x, x_interval), (y, y_interval) in measured
        if x is not None and y is not None and not cell.error
    }


def _scatter(
    study: StudyRecord, id_: str, titles: tuple[str, str, str], axis: Axis, points: dict[int, ScatterPoint]
) -> Scatter:
    highest = (point.y_interval[1] if point.y_interval else point.y for point in points.values())
    up = axis_around(0, [0.1, *highest], 0, percent)
    spots = {place: (axis.share(point.x), up.share(point.y)) for place, point in [*points.items()][:NUMBERED]}
    for place, others in _groups(spots).items():
        name = cell_name(points[place].cell)
        is_named = not others and _has_room(name, spots[place], spots)
        label = ", ".join(map(str, (place, *others)))
        points[place] = points[place]._replace(label=label, name=name if is_named else "")
    left_out = [cell for place, cell in enumerate(study.cells, 1) if place not in points]
    return Scatter(id_, *titles, axis, up, [*points.values()][::-1], left_out)


def _groups(spots: dict[int, tuple[float, float]]) -> dict[int, list[int]]:
    """Return the points that get a label, each with those that lie so close that they share it."""
    groups: dict[int, list[int]] = {}
    for place, (x, y) in spots.items():
        near = (
            other for other in groups if abs(spots[other][0] - x) < 0.08 and abs(spots[other][1] - y) < 0.05
        )
        if (first := next(near, None)) is None:
            groups[place] = []
        else:
            groups[first].append(place)
    return groups


def _has_room(name: str, spot: tuple[float, float], spots: dict[int, tuple[float, float]]) -> bool:
    """Return whether a name fits to the right of its point, within the chart and clear of the others."""
    (x, y), width = spot, (len(name) + 4) * _CHAR_WIDTH
    is_clear = not any(0 < at - x < width and abs(height - y) < _LINE_HEIGHT for at, height in spots.values())
    return len(name) <= _NAME_CHARS and x + width < 1.12 and is_clear
