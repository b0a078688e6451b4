"""Sentences for a terminal."""

from collections.abc import Sequence

from rich.console import Console

from evalkit.terminal import visible


def say(out: Console, text: str = "", style: str | None = None) -> None:
    """Left to the terminal to wrap, so that a path or a command can be copied whole."""
    out.print(visible(text), style=style, soft_wrap=True)


def print_caveats(out: Console, warnings: Sequence[str], notes: Sequence[str]) -> None:
    if warnings or notes:
        say(out)
    for warning in warnings:
        say(out, f"Warning: {warning}", "bold yellow")
    for note in notes:
        say(out, f"- {note}", "dim")
