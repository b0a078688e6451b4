"""Whether a recall shows more than its controls do."""

from evalkit.stats.proportions import ClusteredSample, clears


def uncleared(
    recall: ClusteredSample, floor: ClusteredSample | None, chance: ClusteredSample | None
) -> list[str]:
    """Return the names of the controls that the recall is not clearly above.

    An unknown floor counts as one of them. `chance` is None where the run has no such control.
    """
    if floor is None:
        return ["floor"]
    controls = {"floor": floor} | ({"chance": chance} if chance else {})
    if not any(control.mean for control in controls.values()):
        return []
    return [name for name, control in controls.items() if not clears(recall, control)]
