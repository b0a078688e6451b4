"""Sentences and tables for a terminal. Text wraps, but a figure is never cut: it moves to a further panel."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from evalkit.terminal import one_line as one_line
from evalkit.terminal import visible

_GAP = 2  # spaces between columns
_NARROWEST = 12  # the least width that a column of text is squeezed to


def say(out: Console, text: str = "", style: str | None = None) -> None:
    """Print text without wrapping it, so that a path or a command can be copied whole."""
    out.print(visible(text), style=style, soft_wrap=True)


def print_lead(out: Console, verdict: str, figures: Iterable[str], step: str) -> None:
    """Print the opening of a summary: its conclusion, the figures that are not empty, and the next step."""
    say(out, verdict, "bold")
    for figure in filter(None, figures):
        say(out, figure)
    say(out, f"Next: {step}\n")


def command(*words: object) -> str:
    """Return an evalkit command line, quoted for a shell."""
    return shlex.join(["evalkit", *map(str, words)])


def retrying(fresh: bool) -> str:
    """Return the next step for a run whose calls failed."""
    return f"mend the error below, and run the same command again{', without --fresh' if fresh else ''}."


def print_caveats(out: Console, warnings: Sequence[str], notes: Sequence[str]) -> None:
    """Print a result's warnings, and then its notes."""
    if warnings or notes:
        say(out)
    for warning in warnings:
        say(out, f"Warning: {warning}", "bold yellow")
    for note in notes:
        say(out, f"- {note}", "dim")


def print_table(
    out: Console, headings: Sequence[str], rows: Iterable[Sequence[object]], *, left: Iterable[int] = (0,)
) -> None:
    """Print a table. Columns are aligned right, except for those whose positions are in `left`.

    A table that is too wide is split into panels, each of which repeats the first column.
    """
    texts = set(left)
    header, *body = ([one_line(str(cell)) for cell in row] for row in (headings, *rows))
    widths = _widths(header, body, texts, out.width)

    def drawn(row: Sequence[str], columns: Sequence[int]) -> str:
        wrapped = {at: _wrapped(out, row[at], widths[at]) for at in columns}
        lines = []
        for line in range(max(map(len, wrapped.values()))):
            pieces = {at: pieces[line] if line < len(pieces) else "" for at, pieces in wrapped.items()}
            cells = (_padded(piece, widths[at], left=at in texts) for at, piece in pieces.items())
            lines.append((" " * _GAP).join(cells).rstrip())
        return "\n".join(lines)

    for index, columns in enumerate(_panels(widths, out.width)):
        if index:
            out.print()
        if any(headings):
            out.print(drawn(header, columns), soft_wrap=True)
            out.print("─" * (sum(widths[at] + _GAP for at in columns) - _GAP), style="dim", soft_wrap=True)
        out.file.writelines(drawn(row, columns) + "\n" for row in body)


def print_columns(
    out: Console, title: str, corner: str, names: Sequence[str], columns: Mapping[str, Sequence[str]]
) -> None:
    """Print a titled table with one row for each of `names`. `corner` is the heading above the names."""
    out.print(title, style="bold")
    print_table(out, (corner, *columns), zip(names, *columns.values(), strict=True))
    out.print()


def _widths(header: Sequence[str], body: Sequence[Sequence[str]], texts: set[int], room: int) -> list[int]:
    """Return each column's width. Only columns of text, whose positions are in `texts`, are squeezed."""
    cells = [max((cell_len(row[at]) for row in body), default=0) for at in range(len(header))]
    widths = [max(width, cell_len(heading)) for width, heading in zip(cells, header, strict=True)]
    widths = [min(width, room) if at in texts else width for at, width in enumerate(widths)]
    if len(texts) > 1:
        while sum(widths) + _GAP * (len(widths) - 1) > room:
            if widths[widest := max(texts, key=widths.__getitem__)] <= _NARROWEST:
                break
            widths[widest] -= 1
    elif sum(widths) + _GAP * (len(widths) - 1) > room:
        widths[0] = min(widths[0], max(room // 2, 2))
    beside = max(room - widths[0] - _GAP, 2)
    return [
        widths[0],
        *(max(min(widths[at], beside), 0 if at in texts else cells[at]) for at in range(1, len(widths))),
    ]


def _panels(widths: Sequence[int], room: int) -> list[list[int]]:
    """Group the columns into panels that each fit `room`, and each start with the first column."""
    panels = [[0]]
    for at in range(1, len(widths)):
        if len(panels[-1]) > 1 and sum(widths[column] + _GAP for column in panels[-1]) + widths[at] > room:
            panels.append([0])
        panels[-1].append(at)
    return panels


def _wrapped(out: Console, text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    return [line.plain.rstrip() for line in Text(text).wrap(out, width, overflow="fold")]


def _padded(text: str, width: int, *, left: bool) -> str:
    padding = " " * (width - cell_len(text))
    return text + padding if left else padding + text
