"""Consoles on which other people's text stays text."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

# Controls other than tab and newline, and the marks that reorder a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup. Pass text that is not ours through `visible` first."""
    from rich.console import Console  # slow to import, and --help does without it

    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if made.no_color:
        return Console(stderr=stderr, markup=False, emoji=False, highlight=False, color_system=None)
    if not made.is_terminal:
        made.width = max(made.width, 120)
    return made
