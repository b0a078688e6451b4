"""Two models' differences, for a terminal."""

from collections.abc import Mapping

from evalkit.bench.ratings.differences import Difference
from evalkit.report.render.figures import NO_FIGURE, signed
from evalkit.report.render.terminal import print_table, say
from evalkit.terminal import console


def print_differences(a: str, b: str, traits: Mapping[str, Difference]) -> None:
    out = console()
    told = [
        f"{direction} of {', '.join(named)}"
        for direction in ("more", "less")
        if (named := [trait for trait, one in traits.items() if one.verdict == direction])
    ]
    say(
        out,
        f"{b} shows {' and '.join(told)} than {a}.\n"
        if told
        else f"Cannot tell {b} from {a} on any trait.\n",
        "bold",
    )
    rows = [
        (
            trait,
            signed(round(one.difference)),
            " to ".join(signed(round(bound)) for bound in one.difference_ci)
            if one.difference_ci
            else NO_FIGURE,
            one.verdict,
        )
        for trait, one in sorted(traits.items(), key=lambda entry: -abs(entry[1].difference))
    ]
    print_table(out, ("trait", "Elo", "95% interval", "verdict"), rows)
    say(out, "\nThe intervals allow for other questions. Up to 1 equal trait in 20 differs by chance.")
