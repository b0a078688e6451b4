"""Whether a recall shows more than its controls do."""

from collections.abc import Mapping

from evalkit.stats.proportions import ClusteredSample, clears


def uncleared(recall: ClusteredSample, controls: Mapping[str, ClusteredSample | None]) -> list[str]:
    """Return the names of the controls that the recall is not clearly above.

    A control of zero must be cleared like any other, since a sample of a low rate often holds no match. One
    that could not be measured (None) is never cleared.
    """
    return [name for name, control in controls.items() if not (control and clears(recall, control))]
