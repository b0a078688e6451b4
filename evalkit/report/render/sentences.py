"""Sentences for a terminal."""

import shlex
from collections.abc import Iterable, Sequence

from rich.console import Console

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
