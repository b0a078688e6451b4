"""The audit's table."""

from evalkit.isolation.audit.checks import Audit
from evalkit.report.render.tables import print_table
from evalkit.terminal import console


def print_audit(audit: Audit) -> None:
    rows = [
        (
            check.name,
            check.tries,
            "held" if check.held else "GOT THROUGH",
            "got through" if check.control else "also fails",
        )
        for check in audit.checks
    ]
    held = sum(check.held for check in audit.checks)
    shown = sum(check.control for check in audit.checks)
    out = console()
    out.print(
        f"{'Isolated' if audit.isolated else 'NOT isolated'}: {held} of {len(audit.checks)} checks held. "
        f"Without the sandbox, {shown} got through.",
        style="bold green" if audit.isolated else "bold red",
    )
    if shown < len(audit.checks):
        out.print("A check that also fails without the sandbox proves nothing on this machine.")
    out.print()
    print_table(out, ("Check", "It tries to", f"In {audit.sandbox}", "Without it"), rows, left=range(4))
