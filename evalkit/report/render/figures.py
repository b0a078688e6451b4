"""How numbers are written, the same in a terminal, a page and Markdown."""

NO_FIGURE = "–"


def percent(share: float | None) -> str:
    """`23%`. Only none is 0% and only all is 100%."""
    return NO_FIGURE if share is None else f"{_hundredths(share)}%"


def at_least(share: float | None, failures: int) -> str:
    """For a share in which failed calls count as misses."""
    if not failures:
        return percent(share)
    return f"at least {percent(share)}" if share else "unknown"


def so_far(precision: float | None, failures: int) -> str:
    """No bound holds: a missing verdict could raise it, and a missing review's findings could lower it."""
    if not failures:
        return percent(precision)
    return f"{percent(precision)} so far" if precision else "unknown"


def interval(bounds: tuple[float, float] | None) -> str:
    return NO_FIGURE if bounds is None else f"{bounds[0] * 100:.0f}–{bounds[1] * 100:.0f}%"


def recall(matched: int, substantive: int, unscored: int = 0) -> str:
    """A range where unscored comments could fall either way, so that a failure is never `0%`."""
    if not substantive:
        return NO_FIGURE
    if unscored == substantive:
        return "not scored"
    if unscored:
        return f"{_hundredths(matched / substantive)}–{percent((matched + unscored) / substantive)}"
    return percent(matched / substantive)


def signed_points(difference: float | None) -> str:
    """A difference between two shares: `+12.5 points`."""
    return NO_FIGURE if difference is None else f"{signed(difference * 100, 1)} points"


def points_interval(bounds: tuple[float, float] | None) -> str:
    return NO_FIGURE if bounds is None else f"{signed(bounds[0] * 100, 1)} to {signed_points(bounds[1])}"


def signed(value: float, digits: int = 0) -> str:
    return "0" if value == 0 else f"{value:+.{digits}f}".replace("-", "−")


def feature_mean(feature: str, mean: float) -> str:
    return format(
        mean, {"characters": ",.0f", "words": ",.1f", "ends_with_question": ".0%"}.get(feature, ",.2f")
    )


def counted(number: int, noun: str) -> str:
    """`1 PR`, `1,200 PRs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _hundredths(share: float) -> str:
    rounded = round(share * 100)
    if rounded == 0 and share > 0:
        return "<1"
    return ">99" if rounded == 100 and share < 1 else str(rounded)
