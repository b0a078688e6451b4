"""The doctor's findings."""

from rich.table import Table
from rich.text import Text

from evalkit.models.doctor import Checkup
from evalkit.terminal import console, visible


def print_checkup(checkup: Checkup) -> None:
    out = console()
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for finding in checkup.findings:
        mark = Text("ok", "green") if finding.ok else Text("no", "yellow")
        table.add_row(mark, finding.name, visible(finding.detail))
    out.print(table)
    for finding in checkup.findings:
        if finding.remedy:
            out.print(f"\n{finding.name}", style="bold")
            out.print(visible(finding.remedy), soft_wrap=True)  # unbroken, so that a command can be copied
    verdict = f"--sandbox auto takes {checkup.sandbox}." if checkup.sandbox else "No sandbox works here yet."
    out.print(f"\n{verdict}", style="bold")
