"""Sentences and tables for a terminal. Text folds, but a figure is never cut: it moves to a further panel."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from evalkit.terminal import visible


def say(out: Console, text: str = "", style: str | None = None) -> None:
    """Left to the terminal to wrap, so that a path or a command can be copied whole."""
    out.print(visible(text), style=style, soft_wrap=True)


def print_lead(out: Console, verdict: str, figures: Iterable[str], step: str) -> None:
    """How every summary opens: the verdict, the figures that are not empty, and the one next step."""
    say(out, verdict, "bold")
    for figure in filter(None, figures):
        say(out, figure)
    say(out, f"Next: {step}\n")


def command(*words: object) -> str:
    return shlex.join(["evalkit", *map(str, words)])


def retrying(fresh: bool) -> str:
    return f"mend the error below, and run the same command again{', without --fresh' if fresh else ''}."


def print_caveats(out: Console, warnings: Sequence[str], notes: Sequence[str]) -> None:
    if warnings or notes:
        say(out)
    for warning in warnings:
        say(out, f"Warning: {warning}", "bold yellow")
    for note in notes:
        say(out, f"- {note}", "dim")


_GAP = 2
_NARROWEST = 12  # that a column of text is squeezed to


def one_line(name: str) -> str:
    return visible(name).replace("\n", "\\n").replace("\t", "\\t")


def print_table(
    out: Console, headings: Sequence[str], rows: Iterable[Sequence[object]], *, left: Iterable[int] = (0,)
) -> None:
    """Columns are figures, set to the right, but for those in `left`. The first stands in every panel."""
    texts = set(left)
    header, *body = ([one_line(str(cell)) for cell in row] for row in (headings, *rows))
    widths = _widths(header, body, texts, out.width)

    def drawn(row: Sequence[str], columns: Sequence[int]) -> str:
        folded = {at: _folded(out, row[at], widths[at]) for at in columns}
        lines = []
        for line in range(max(map(len, folded.values()))):
            pieces = {at: pieces[line] if line < len(pieces) else "" for at, pieces in folded.items()}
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
    """A titled table, with one row for each of `names`."""
    out.print(title, style="bold")
    print_table(out, (corner, *columns), zip(names, *columns.values(), strict=True))
    out.print()


def _widths(header: Sequence[str], body: Sequence[Sequence[str]], texts: set[int], room: int) -> list[int]:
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
    panels = [[0]]
    for at in range(1, len(widths)):
        if len(panels[-1]) > 1 and sum(widths[one] + _GAP for one in panels[-1]) + widths[at] > room:
            panels.append([0])
        panels[-1].append(at)
    return panels


def _folded(out: Console, text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    return [line.plain.rstrip() for line in Text(text).wrap(out, width, overflow="fold")]


def _padded(text: str, width: int, *, left: bool) -> str:
    padding = " " * (width - cell_len(text))
    return text + padding if left else padding + text
