"""Which of several shares, measured on the same clustered items, can be told from the best."""

from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import NamedTuple

from evalkit.stats.paired import clusters_to_settle, mean_difference
from evalkit.stats.proportions import Interval


class Entrant(NamedTuple):
    """The outcomes of one candidate in a ranking. `whole` is False where some of them are missing."""

    low: Sequence[float]  # each item's outcome, from 0 to 1
    high: Sequence[float]  # each item's outcome, had every unknown one been a success
    credible: bool = True
    whole: bool = True


class Standing(NamedTuple):
    """An entrant's place: whether it is tied with the best, and how far behind it is.

    `entrant` is its index. `more_clusters` is how many more clusters would settle a tie.
    """

    entrant: int
    tied: bool
    behind: float | None = None
    interval: Interval | None = None
    more_clusters: int | None = None


def rank(entrants: Sequence[Entrant], clusters: Sequence[Hashable]) -> list[Standing]:
    """Return the entrants' standings, best first. Of two equals, the earlier comes first.

    Only an entrant that is whole and credible may lead.

    Each of the others has a paired test against it, and those tests share 5% (Bonferroni). So the truly best
    is among the tied at least 95% of the time, as in Hsu's (1984) comparisons with the best.
    """
    means = [round(fmean(entrant.low), 12) for entrant in entrants]
    order = sorted(
        range(len(entrants)), key=lambda at: (not entrants[at].whole, not entrants[at].credible, -means[at])
    )
    if not order or not (entrants[order[0]].whole and entrants[order[0]].credible):
        return [Standing(at, False) for at in order]
    best, level = entrants[order[0]], 1 - 0.025 / max(1, len(order) - 1)
    places = [Standing(order[0], True)]
    for at in order[1:]:
        other = entrants[at]
        behind, interval = mean_difference(other.high, best.low, clusters, level)
        unearned = not other.credible and means[at] >= means[order[0]]
        tied = not unearned and not (interval and interval[0] > 0)
        more = clusters_to_settle(other.low, best.low, clusters, level) if tied and other.whole else None
        places.append(Standing(at, tied, behind, interval, more) if other.whole else Standing(at, tied))
    return places
