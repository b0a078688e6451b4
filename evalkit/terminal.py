"""Consoles that show other people's text without obeying the escapes or markup in it."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

# Controls other than tab and newline, and the marks that reorder a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Return `text` with the characters that a terminal would obey spelt out as escapes."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def console(*, stderr: bool = False) -> "Console":
    """Return a console that reads no markup. Pass text that is not ours through `visible` first."""
    from rich.console import Console  # slow to import, and --help does without it

    out = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if out.no_color:
        return Console(stderr=stderr, markup=False, emoji=False, highlight=False, color_system=None)
    if not out.is_terminal:
        out.width = max(out.width, 120)
    return out
