"""A judge's agreement with labels, for a terminal."""

import shlex
from pathlib import Path

from evalkit.persona.records.calibration import Calibration
from evalkit.report.render import figures
from evalkit.report.render.terminal import print_caveats, print_lead, print_table, retrying
from evalkit.terminal import console

_FEW = 20
_LEAST_KAPPA = 0.4


def print_calibration(found: Calibration, stored: Path | None, *, fresh: bool = False) -> None:
    """Print how well a judge agrees with the labels. `stored` is the file of --out, if any."""
    out, (verdict, step) = console(), _outcome(found, stored, fresh=fresh)
    if not found.pairs:
        print_lead(out, verdict, (), step)
        return
    kappa = "There is no kappa" if found.kappa is None else f"Kappa {found.kappa:.2f}"
    spread = " (95% interval {:.2f} to {:.2f})".format(*found.kappa_ci) if found.kappa_ci else ""
    figure = (
        f"{kappa}{spread} on {figures.counted(found.pairs, 'labelled pair')}, {found.matching:,} matching. "
        f"0 is chance, under {_LEAST_KAPPA} is poor, and 1 is full agreement."
    )
    print_lead(out, verdict, [figure], step)
    shares = (
        ("Agreement", found.agreement, found.agreement_ci, "verdicts that equal the label"),
        ("Sensitivity", found.sensitivity, found.sensitivity_ci, "true matches that it finds"),
        ("Specificity", found.specificity, found.specificity_ci, "non-matches that it rejects"),
    )
    rows = [
        (name, figures.percent(share), figures.interval(bounds), about)
        for name, share, bounds, about in shares
    ]
    print_table(out, ("", "Value", "95% interval", ""), rows, left=(0, 3))
    loose = f"One kind of label has fewer than {_FEW} pairs, so its figure is loose."
    notes = [f"Lines without a label, left out: {found.unlabelled}."] if found.unlabelled else []
    print_caveats(out, [loose] if _has_few(found) else [], notes)


def _has_few(found: Calibration) -> bool:
    return min(found.matching, found.pairs - found.matching) < _FEW


def _outcome(found: Calibration, stored: Path | None, *, fresh: bool) -> tuple[str, str]:
    """Return the verdict on the judge, and the next step."""
    if found.unscored:
        state, pairs = "Incomplete" if found.pairs else "No result", figures.counted(found.unscored, "pair")
        return f"{state}: {found.judge} gave no verdict on {pairs}.", retrying(fresh)
    low, high = found.kappa_ci or (-1, 1)
    if high < _LEAST_KAPPA and 0 < found.matching < found.pairs:
        return (
            f"{found.judge} agrees poorly with the labels.",
            "try another --judge-model on the same labels.",
        )
    if low < _LEAST_KAPPA or _has_few(found):
        return (
            f"Cannot tell whether {found.judge} agrees well enough with the labels.",
            "label more pairs, of both kinds: evalkit pairs RUN --out more.jsonl",
        )
    return f"{found.judge} agrees with the labels.", (
        f"correct a recall for its errors: add --calibration {shlex.quote(str(stored))} to persona-eval."
        if stored
        else "run again with --out calibration.json, which a run's --calibration takes."
    )
