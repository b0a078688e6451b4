"""Lists as a reader sees them, where Markdown sees none or several."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_BULLETS = "•◦▪▫‣⁃●○■□◆◇▸▹►・"
_DOTS = "·∙"  # bullets only before a space
_ANY_BULLET = re.compile(f"[{_BULLETS}{_DOTS}]")
_ITEM = re.compile(
    rf"([ \t>]*+)(?:[{_BULLETS}]|[{_DOTS}](?=\s))[\ufe0e\ufe0f]?+\s*+(?=[^{_BULLETS}{_DOTS}])",
)
_MARGIN = re.compile(r"[ \t]*+(?:(?:[-+*]|\d{1,9}[.)])[ \t])?")


@dataclass
class Piece:
    """What the parser takes for one top-level list."""

    start: int | None  # None for bullets
    section: int  # how many headings and rules stand above it
    touches: bool  # nothing stands between it and the piece before
    after_colon: bool
    items: int = 0


def with_markdown_bullets(markdown: str) -> str:
    """With `-` for each bullet character that starts a line."""
    if markdown.isascii() or not _ANY_BULLET.search(markdown):
        return markdown
    lines = markdown.split("\n")
    margin = 0  # where the text of the last other line starts
    outermost: int | None = None  # the least indent of the bullets since that line
    for at, line in enumerate(lines):
        if item := _ITEM.match(line):
            lead = item[1]
            if ">" not in lead:
                # Indented far beyond the line above, an item would be read as code or as more of that line.
                indent = len(lead.expandtabs(4))
                outermost = indent if outermost is None else min(outermost, indent)
                lead = " " * (min(outermost, margin) + 2 * (indent > outermost))
            lines[at] = f"{lead}- {line[item.end() :]}"
        elif line.strip() and (found := _MARGIN.match(line)):
            margin, outermost = len(found[0].expandtabs(4)), None
    return "\n".join(lines)


def count_lists(pieces: Iterable[Piece]) -> int:
    """A numbered list is one for as long as its numbers go on, with whatever stands under its items."""
    count = 0
    next_number: tuple[int, int] | None = None  # with its section
    between = 0  # bulleted lists since the last number, which are nested if the numbers go on
    takes_more = False  # whether a list that touches this one stands under its last item
    for piece in pieces:
        if piece.start is not None and (piece.start, piece.section) == next_number:
            count, between, takes_more = count - between, 0, True
            next_number = piece.start + piece.items, piece.section
        elif piece.touches and (takes_more or piece.after_colon):
            takes_more = True
        elif piece.start is None:
            count, between, takes_more = count + 1, between + 1, False
        else:
            count, between, takes_more = count + 1, 0, piece.items == 1
            next_number = piece.start + piece.items, piece.section
    return count
