"""A judge's agreement with labels, for a terminal."""

from evalkit.persona.formats.calibration import Calibration
from evalkit.report.render import figures
from evalkit.report.render.sentences import print_caveats, say
from evalkit.report.render.tables import print_table
from evalkit.terminal import console

_FEW = 20


def print_calibration(found: Calibration) -> None:
    out = console()
    say(
        out,
        f"{found.judge} on {figures.counted(found.pairs, 'labelled pair')}, {found.matching} matching\n",
        "bold",
    )
    shares = (
        ("Agreement", found.agreement, found.agreement_ci, "verdicts that equal the label"),
        ("Sensitivity", found.sensitivity, found.sensitivity_ci, "true matches that it finds"),
        ("Specificity", found.specificity, found.specificity_ci, "non-matches that it rejects"),
    )
    rows = [
        (name, figures.percent(share), figures.interval(bounds), about)
        for name, share, bounds, about in shares
    ]
    kappa = figures.NO_FIGURE if found.kappa is None else f"{found.kappa:.2f}"
    spread = "{:.2f} to {:.2f}".format(*found.kappa_ci) if found.kappa_ci else figures.NO_FIGURE
    rows.append(("Kappa", kappa, spread, "agreement beyond chance: 0 is none, 1 is full"))
    print_table(out, ("", "Value", "95% interval", ""), rows, left=(0, 3))
    caveats = {
        f"The judge gave no verdict on {found.unscored} more, which the figures leave out.": found.unscored
        > 0,
        f"One kind of label has fewer than {_FEW} pairs, so its figure is loose.": (
            min(found.matching, found.pairs - found.matching) < _FEW
        ),
    }
    notes = [f"Lines without a label, left out: {found.unlabelled}."] if found.unlabelled else []
    print_caveats(out, [text for text, applies in caveats.items() if applies], notes)
