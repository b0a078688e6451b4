"""A table of figures that is cut into panels, side by side columns at a time, to fit the terminal."""

from collections.abc import Mapping, Sequence

from rich.cells import cell_len, chop_cells
from rich.console import Console

from evalkit.terminal import visible

_GAP = 2


def one_line(name: str) -> str:
    return visible(name).replace("\n", "\\n").replace("\t", "\\t")


def print_grid(
    out: Console, title: str, corner: str, names: Sequence[str], columns: Mapping[str, Sequence[str]]
) -> None:
    """One row for each of `names`. A long name or heading folds; a figure is never cut."""
    labels = [one_line(name) for name in (corner, *names)]
    label_width = min(max(map(cell_len, labels)), max(out.width // 2, 2))
    room = max(out.width - label_width, _GAP + 2)
    panels: list[list[tuple[int, list[str]]]] = []
    left = 0
    for heading, cells in columns.items():
        column = [one_line(heading), *cells]
        width = max(min(cell_len(column[0]), room - _GAP), *map(cell_len, cells))
        if width + _GAP > left:
            panels.append([])
            left = room
        panels[-1].append((width, column))
        left -= width + _GAP

    out.print(title, style="bold")
    for panel in panels:
        header, *rows = (
            _row(label, label_width, [(width, column[at]) for width, column in panel])
            for at, label in enumerate(labels)
        )
        out.print(header, soft_wrap=True)
        out.print("─" * (label_width + sum(width + _GAP for width, _ in panel)), style="dim", soft_wrap=True)
        out.print("\n".join(rows), end="\n\n", soft_wrap=True)


def _row(label: str, label_width: int, cells: list[tuple[int, str]]) -> str:
    folded = [(width, chop_cells(text, width)) for width, text in ((label_width, label), *cells)]
    lines = []
    for line in range(max(len(pieces) for _, pieces in folded)):
        texts: list[str] = []
        for width, pieces in folded:
            piece = pieces[line] if line < len(pieces) else ""
            padding = " " * (width - cell_len(piece))
            texts.append(padding + piece if texts else piece + padding)
        lines.append((" " * _GAP).join(texts).rstrip())
    return "\n".join(lines)
