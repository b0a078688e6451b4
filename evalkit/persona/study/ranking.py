"""Put a study's cells in order, by recall or by bugs, and say which cannot be told from the first."""

from collections.abc import Hashable, Mapping, Sequence
from math import ceil

from evalkit.persona.study.bugs import BugTable
from evalkit.persona.study.results import Cell
from evalkit.persona.study.samples import CellKey, Samples
from evalkit.stats.ranking import Entrant, rank


def by_recall(cells: Mapping[CellKey, Cell], samples: Samples) -> list[Cell]:
    """Return the cells, best first. Of equal recalls, the less noisy and then the cheaper comes first."""

    def tie_break(key: CellKey) -> tuple[float, ...]:
        cell = cells[key]
        noise = -(cell.precision or 0), cell.false_alarm_rate or 0, cell.noise_upper or 0
        return *noise, not cell.is_isolated, cell.cost or 0

    entrants = {
        key: Entrant(
            samples.shares([key]),
            samples.shares([key], lucky=True),
            credible=cells[key].credible is not False,
            whole=samples.is_whole(key),
        )
        for key in sorted(cells, key=tie_break)
        if cells[key].recall is not None
    }
    return _ranked(cells, entrants, samples.pulls)


def by_bugs(cells: Mapping[CellKey, Cell], table: BugTable | None, prs: int | None) -> list[Cell]:
    """Return the cells, best first. Of those with as many bugs, the less noisy and then the cheaper is first.

    If only some PRs turn out to have a bug, `prs` is how many were reviewed to get them. An estimate of
    further PRs then allows for those that will have none.
    """

    def tie_break(key: CellKey) -> tuple[bool | float, ...]:
        cell = cells[key]
        noise = cell.noise_upper or 0, -(cell.precision or 0)
        return bool(cell.error), *noise, not cell.is_isolated, cell.cost or 0

    cells = {key: cells[key] for key in sorted(cells, key=tie_break)}
    if not (table and table.bugs):
        return [*cells.values()]
    entrants = {
        key: Entrant(
            table.low[key],
            table.high[key],
            # One that found no bug must not stand above those that did, however true its other findings are.
            credible=bool(cell.bugs_found) and cell.is_credible("bugs") is not False,
            whole=not cell.error,
        )
        for key, cell in cells.items()
        if key in table.low
    }
    return _ranked(cells, entrants, table.pulls, prs / len(set(table.pulls)) if prs else 1)


def _ranked(
    cells: Mapping[CellKey, Cell],
    entrants: Mapping[CellKey, Entrant],
    clusters: Sequence[Hashable],
    prs_per_cluster: float = 1,
) -> list[Cell]:
    """Return the entrants' cells with their standings, and then the cells that have no score."""
    keys = [*entrants]
    placed = [
        cells[keys[place.entrant]].replace(
            tied_with_best=place.tied,
            behind=place.behind,
            behind_ci=place.interval,
            more_prs=place.more_clusters and ceil(place.more_clusters * prs_per_cluster),
        )
        for place in rank([*entrants.values()], clusters)
    ]
    return [*placed, *(cell for key, cell in cells.items() if key not in entrants)]
