"""The pieces that the persona eval's terminal output is built from."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from evalkit.report.grid import one_line
from evalkit.terminal import visible


def say(out: Console, text: str = "", style: str | None = None) -> None:
    """Left to the terminal to wrap, so that a path or a command can be copied whole."""
    out.print(visible(text), style=style, soft_wrap=True)


def print_table(
    out: Console, headings: Sequence[str], rows: Iterable[Sequence[object]], *, left: Iterable[int] = (0,)
) -> None:
    """Columns are figures, set to the right, but for those in `left`."""
    texts = set(left)
    columns = (
        Column(heading, justify="left" if index in texts else "right", overflow="fold")
        for index, heading in enumerate(headings)
    )
    made = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headings))
    for row in rows:
        made.add_row(*(one_line(str(cell)) for cell in row))
    with out.capture() as drawn:
        out.print(made)
    out.file.writelines(line.rstrip() + "\n" for line in drawn.get().splitlines())


def print_caveats(out: Console, warnings: Sequence[str], notes: Sequence[str]) -> None:
    if warnings or notes:
        say(out)
    for warning in warnings:
        say(out, f"Warning: {warning}", "bold yellow")
    for note in notes:
        say(out, f"- {note}", "dim")
