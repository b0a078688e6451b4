"""Whether a recall shows more than its controls do."""

from collections.abc import Hashable, Mapping, Sequence

from evalkit.stats.paired import mean_difference
from evalkit.stats.proportions import ClusteredSample, clears


def uncleared(recall: ClusteredSample, controls: Mapping[str, ClusteredSample | None]) -> list[str]:
    """Return the names of the controls that the recall is not clearly above.

    A control of zero must be cleared like any other, since a sample of a low rate often holds no match. One
    that could not be measured (None) is never cleared.
    """
    return [name for name, control in controls.items() if not (control and clears(recall, control))]


def clears_in_pairs(pairs: Sequence[tuple[bool, bool, Hashable]], level: float) -> bool:
    """Return whether outcomes are clearly above a control's on the same items, one-sided at `level`.

    Each pair is the control's outcome, the reviewer's, and their cluster.
    """
    if not pairs:
        return False
    control, own, clusters = zip(*pairs, strict=True)
    _, interval = mean_difference(control, own, clusters, level)
    return bool(interval and interval[0] > 0)
