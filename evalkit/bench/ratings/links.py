"""Groups of models that mostly met each other. Their place in the field is far less sure than their order."""

import numpy as np

from evalkit.bench.ratings.verdicts import VerdictTable, rows_by_code
from evalkit.names import listed
from evalkit.stats.cuts import thin_cut


def thin_links(table: VerdictTable) -> list[str]:
    """A warning, if there are any."""
    found = []
    for trait, rows in zip(table.traits, rows_by_code(table.trait), strict=True):
        codes, sides = np.unique(
            np.concatenate([table.model_a[rows], table.model_b[rows]]), return_inverse=True
        )
        cells = sides[: len(rows)] * len(codes) + sides[len(rows) :]
        games = np.bincount(cells, minlength=len(codes) ** 2).reshape(len(codes), -1).astype(float)
        if cut := thin_cut(games + games.T):
            group = listed([table.models[codes[member]] for member in cut.group], 4)
            found.append(f"{trait} ({group}: {cut.across:,} where even pairing gives {cut.expected:,.0f})")
    if not found:
        return []
    return [
        f"a thin link: few verdicts join some models to the rest, on {listed(found, 3)}. "
        "Their ranks are rough. Add verdicts across."
    ]
