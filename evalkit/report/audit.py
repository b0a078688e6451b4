"""The audit's table."""

from rich import box
from rich.table import Table
from rich.text import Text

from evalkit.isolation.audit import Audit
from evalkit.terminal import console, visible


def print_audit(audit: Audit) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Check", overflow="fold")
    table.add_column("It tries to", overflow="fold")
    table.add_column(f"In {audit.sandbox}", no_wrap=True)
    table.add_column("Without it", no_wrap=True)
    for check in audit.checks:
        table.add_row(
            visible(check.name),
            visible(check.tries),
            Text("held", "green") if check.held else Text("GOT THROUGH", "bold red"),
            "got through" if check.control else Text("also fails", "dim"),
        )
    held = sum(check.held for check in audit.checks)
    shown = sum(check.control for check in audit.checks)
    out = console()
    out.print(table)
    out.print(
        f"\n{'Isolated' if audit.isolated else 'NOT isolated'}: {held} of {len(audit.checks)} checks held. "
        f"Without the sandbox, {shown} got through.",
        style="bold",
    )
    if shown < len(audit.checks):
        out.print("A check that also fails without the sandbox proves nothing on this machine.")
