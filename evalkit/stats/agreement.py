"""How well yes-or-no verdicts agree with labels, and what their errors do to a measured share."""

from collections.abc import Hashable, Sequence
from math import hypot

import numpy as np
from numpy.typing import NDArray

from evalkit.stats.proportions import Interval, cluster_sums, share_interval

_RESAMPLES = 2000


def kappa(
    labels: Sequence[bool], verdicts: Sequence[bool], clusters: Sequence[Hashable]
) -> tuple[float | None, Interval | None]:
    """Return Cohen's (1960) kappa, with a 95% percentile interval from resampling clusters."""
    agreeing, sizes = cluster_sums([a == b for a, b in zip(labels, verdicts, strict=True)], clusters)
    table = np.column_stack(
        [sizes, agreeing, *(cluster_sums(answers, clusters)[0] for answers in (labels, verdicts))]
    )
    estimate = _kappas(table.sum(axis=0, keepdims=True))
    if not len(estimate):
        return None, None
    if len(table) < 2:
        return float(estimate[0]), None
    if estimate[0] == 1 and (agreement := share_interval([True] * len(labels), clusters)):
        # No resample holds a disagreement, so the bound is that of the share that agrees.
        lowest = table.sum(axis=0, keepdims=True) * (1, agreement[0], 1, 1)
        return 1.0, (max(-1.0, float(_kappas(lowest)[0])), 1.0)
    random = np.random.default_rng(0)
    draws = [table[random.integers(len(table), size=len(table))].sum(axis=0) for _ in range(_RESAMPLES)]
    low, high = np.quantile(_kappas(np.array(draws)), [0.025, 0.975])
    return float(estimate[0]), (float(low), float(high))


def _kappas(tables: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return kappa for each row of (count, agreeing, labelled yes, judged yes) in which it is defined."""
    count, agreeing, labelled, judged = tables.T
    chance = labelled * judged + (count - labelled) * (count - judged)
    defined = chance < count**2
    return np.asarray((agreeing * count - chance)[defined] / (count**2 - chance)[defined])


def corrected_share(
    share: float,
    interval: Interval | None,
    judged_share: float,
    sensitivity: tuple[float, Interval],
    specificity: tuple[float, Interval],
) -> tuple[float, Interval | None]:
    """Return `share` and its interval, corrected for the judge's errors (Rogan and Gladen, 1978).

    Only `judged_share` of the items could get a wrong yes.

    Each of the three estimates is moved to its bounds, and the shifts add in quadrature (Zou and Donner,
    2008). The result always holds the uncorrected interval. Sensitivity and specificity must sum to over 1.
    """

    def correct(seen: float, sensitive: float, specific: float) -> float:
        return (seen - (1 - specific) * judged_share) / max(sensitive + specific - 1, 1e-9)

    estimate = correct(share, sensitivity[0], specificity[0])
    within_reach = min(max(estimate, 0.0), judged_share)
    if interval is None:
        return within_reach, None
    shifts = [
        *(correct(bound, sensitivity[0], specificity[0]) - estimate for bound in interval),
        *(correct(share, bound, specificity[0]) - estimate for bound in sensitivity[1]),
        *(correct(share, sensitivity[0], bound) - estimate for bound in specificity[1]),
    ]
    low = estimate - hypot(*(shift for shift in shifts if shift < 0))
    high = estimate + hypot(*(shift for shift in shifts if shift > 0))
    return within_reach, (max(0.0, min(low, interval[0])), min(1.0, max(high, interval[1])))
