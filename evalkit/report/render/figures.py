"""How numbers are written, the same in a terminal, a page and Markdown."""

NO_FIGURE = "–"


def percent(share: float | None) -> str:
    """Write a share like `23%`. Only exactly none is `0%`, and only exactly all is `100%`."""
    return NO_FIGURE if share is None else f"{_hundredths(share)}%"


def at_least(share: float | None, failures: int) -> str:
    """Write a share in which failed calls count as misses. If any failed, it is a lower bound."""
    if not failures:
        return percent(share)
    return f"at least {percent(share)}" if share else "unknown"


def so_far(precision: float | None, failures: int) -> str:
    """Write a precision, marked as provisional if calls failed.

    It is then no bound: a missing verdict could raise it, and a missing review's findings could lower it.
    """
    if not failures:
        return percent(precision)
    return f"{percent(precision)} so far" if precision else "unknown"


def interval(bounds: tuple[float, float] | None) -> str:
    """Write the interval of a share, as a range of whole percentages."""
    return NO_FIGURE if bounds is None else f"{bounds[0] * 100:.0f}–{bounds[1] * 100:.0f}%"


def recall(matched: int, substantive: int, unscored: int = 0) -> str:
    """Write a recall. With unscored comments it is a range, so that a failed call never reads as `0%`."""
    if not substantive:
        return NO_FIGURE
    if unscored == substantive:
        return "not scored"
    if unscored:
        return f"{_hundredths(matched / substantive)}–{percent((matched + unscored) / substantive)}"
    return percent(matched / substantive)


def signed_points(difference: float | None) -> str:
    """Write a difference between two shares, like `+12.5 points`."""
    return NO_FIGURE if difference is None else f"{signed(difference * 100, 1)} points"


def points_interval(bounds: tuple[float, float] | None) -> str:
    """Write the interval of a difference between two shares, in points."""
    return NO_FIGURE if bounds is None else f"{signed(bounds[0] * 100, 1)} to {signed_points(bounds[1])}"


def signed(value: float, digits: int = 0) -> str:
    """Write a number with its sign, unless it is zero."""
    return "0" if value == 0 else f"{value:+.{digits}f}".replace("-", "−")


def feature_mean(feature: str, mean: float) -> str:
    """Write a text feature's mean, with the precision that suits that feature."""
    return format(
        mean, {"characters": ",.0f", "words": ",.1f", "ends_with_question": ".0%"}.get(feature, ",.2f")
    )


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, like `1 PR` or `1,200 PRs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _hundredths(share: float) -> str:
    rounded = round(share * 100)
    if rounded == 0 and share > 0:
        return "<1"
    return ">99" if rounded == 100 and share < 1 else str(rounded)
