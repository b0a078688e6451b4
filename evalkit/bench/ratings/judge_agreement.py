"""How far each judge agrees with the others.

Judges see different pairs, so they are compared by which models they put ahead.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalkit.bench.ratings.verdicts import TIE, VerdictTable, rows_by_code
from evalkit.stats.bradley_terry import Floats

CLEAR = 2.5  # standard errors
_MOST_JUDGES = 200  # with more, each has too few verdicts to be compared


class JudgeAgreement(NamedTuple):
    """One judge's agreement with the others. `JudgeDiagnostics` explains the fields."""

    agreement: float | None = None
    against_rest: bool = False
    own_favour: float | None = None
    favours_own: bool = False


def judge_agreements(table: VerdictTable, own: Mapping[str, Collection[str]]) -> dict[str, JudgeAgreement]:
    """Return each judge's agreement with the others, or nothing if there is only one judge or too many.

    `own` gives, for each judge, the rated models that are the same model as it.
    """
    if not 1 < len(table.judges) <= _MOST_JUDGES:
        return {}
    # An entry is one model on one trait.
    sides = np.stack([table.model_a, table.model_b]) + table.trait.astype(np.int64) * len(table.models)
    entries, places = np.unique(sides.ravel(), return_inverse=True)
    (first, second), lead = places.reshape(2, -1), table.points.astype(float) - TIE
    judged = rows_by_code(table.judge)

    def by_entry(of_first: Floats, of_second: Floats) -> Floats:
        return np.array(
            [
                np.bincount(first[rows], of_first[rows], len(entries))
                + np.bincount(second[rows], of_second[rows], len(entries))
                for rows in judged
            ]
        )

    net, played = by_entry(lead, -lead), by_entry(np.ones(len(lead)), np.ones(len(lead)))
    against = _contradicts_most(
        net / played.clip(1), [(first[rows], second[rows], lead[rows]) for rows in judged]
    )
    found = {}
    for at, (judge, rows) in enumerate(zip(table.judges, judged, strict=True)):
        others = np.arange(len(judged)) != at
        others = others & ~against if (others & ~against).any() else others
        seen = played[others].sum(axis=0)
        usual = np.where(seen > 0, net[others].sum(axis=0) / seen.clip(1), np.nan)
        agrees = np.nan_to_num(lead[rows] * (usual[first[rows]] - usual[second[rows]]))
        mine = np.isin(
            entries % len(table.models),
            [code for code, name in enumerate(table.models) if name in own.get(judge, ())],
        )
        mine &= (seen > 0) & (played[at] > 0)
        favour, is_clear = None, False
        if mine.any():
            count = played[at, mine].sum()
            favour = float((net[at, mine] - played[at, mine] * usual[mine]).sum() / count / 2)
            error = np.sqrt((played[at, mine] + played[at, mine] ** 2 / seen[mine]).sum()) / count / 2
            is_clear = bool(favour > CLEAR * error)
        agreement = float((agrees > 0).sum() / (agrees != 0).sum()) if agrees.any() else None
        found[judge] = JudgeAgreement(agreement, bool(against[at]), favour, is_clear)
    return found


def _contradicts_most(
    standing: Floats, verdicts: list[tuple[NDArray[np.intp], NDArray[np.intp], Floats]]
) -> NDArray[np.bool_]:
    """Return, for each judge, whether it clearly contradicts more than half of the others.

    Two judges contradict each other if each one's verdicts go against the other's standings, by a sign-flip
    test.
    """
    scores = np.zeros((len(standing), len(standing)))
    for at, (first, second, lead) in enumerate(verdicts):
        for other, theirs in enumerate(standing):
            terms = lead * (theirs[first] - theirs[second])
            scores[at, other] = terms.sum() / (np.sqrt((terms**2).sum()) or 1)
    contradicted: NDArray[np.intp] = (np.maximum(scores, scores.T) < -CLEAR).sum(axis=1)
    return 2 * contradicted > len(standing) - 1
