"""The grids of who found what: a row for each bug, and a column for each reviewer."""

from typing import Literal, NamedTuple

from evalkit.persona.records.targets import in_order
from evalkit.persona.study.results import BugOrigin, Cell, StudyBug, StudyRecord

MOST_REVIEWERS, MOST_BUGS = 12, 500  # run.json has them all

# "some" is for a bug that only some of a reviewer's repeats found.
Mark = Literal["found", "only", "some", "missed", "unknown"]

_ABOUT: dict[BugOrigin, tuple[str, str]] = {
    "mined": ("Mined bugs", "The project shipped these, and fixed them later. Each is named by its fix."),
    "graded": (
        "Graded bugs",
        "Findings that the judge graded as bugs. Two are one bug if the judge says that they are the same.",
    ),
}


class GridRow(NamedTuple):
    """One bug, with a mark for each reviewer that is shown."""

    bug: StudyBug
    marks: list[Mark]


class Grid(NamedTuple):
    """The bugs of one origin. `total` counts those too for which there is no room."""

    title: str
    about: str
    cells: tuple[Cell, ...]
    rows: list[GridRow]
    total: int


def grids(study: StudyRecord) -> list[Grid]:
    """Return a grid for the mined bugs and one for the graded, where there are any.

    The bugs that fewest reviewers found come first, since they tell reviewers apart. Those that none found
    come last.
    """
    cells, found = study.cells[:MOST_REVIEWERS], []

    def order(bug: StudyBug) -> tuple[object, ...]:
        finders = [-bug.found_by.get(at, 0) for at in range(len(cells))]
        return not bug.found_by, len(bug.found_by), finders, bug.repo or "", in_order(bug.pr)

    for origin, (title, about) in _ABOUT.items():
        if bugs := sorted((bug for bug in study.bugs if bug.origin == origin), key=order):
            rows = [GridRow(bug, [_mark(bug, at) for at in range(len(cells))]) for bug in bugs[:MOST_BUGS]]
            overlap = " Mined bugs that a reviewer found may be among them."
            about_these = about + overlap * (origin == "graded" and study.mined_bugs > 0)
            found.append(Grid(title, about_these, cells, rows, len(bugs)))
    return found


def _mark(bug: StudyBug, cell: int) -> Mark:
    if cell not in bug.found_by:
        return "unknown" if cell in bug.unknown_for else "missed"
    if bug.found_by[cell] < 1:
        return "some"
    return "only" if len(bug.found_by) == 1 and not bug.unknown_for else "found"
