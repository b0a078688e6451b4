"""What `bench write-questions` wrote, for a terminal."""

import json
from collections.abc import Mapping
from pathlib import Path

from evalkit.bench.questions import definitions
from evalkit.report.render.figures import counted
from evalkit.report.render.terminal import say
from evalkit.terminal import console


def print_written(out: Path, trait: str, definition: str, questions: int, dropped: Mapping[str, int]) -> None:
    """Print how many questions were kept and dropped, and the lines that put them into a bench."""
    terminal = console()
    say(terminal, f"Wrote {counted(questions, 'model-written question')} for {trait} to {out}.", "bold")
    say(
        terminal,
        f"Dropped: {dropped['duplicates']:,} as near-duplicates, {dropped['orders']:,} that order the trait, "
        f"and {dropped['unusable']:,} that were empty or too long.",
    )
    say(terminal, "Next: read them, delete any that miss the point, and add this to BENCH.toml:\n")
    say(terminal, f"questions = {_quoted(str(out))}")
    if trait not in definitions():
        say(terminal, f"\n[custom_traits]\n{_quoted(trait)} = {_quoted(definition)}")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
