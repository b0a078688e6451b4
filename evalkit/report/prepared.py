"""What prep wrote, for a terminal."""

from pathlib import Path

from rich.table import Column, Table

from evalkit.persona.jobs import Prepared
from evalkit.persona.layout import RunFolder
from evalkit.terminal import console, visible


def print_prepared(prepared: Prepared, outdir: Path) -> None:
    counts = ("PR", "Comments", "Replies left out", "Decoys", "Without context")
    table = Table(*(Column(name, justify="right") for name in counts), "Files", box=None, pad_edge=False)
    for pull in prepared.pulls:
        row = (pull.pr, pull.comments, pull.replies, pull.decoys, pull.without_context)
        table.add_row(*map(str, row), "reused" if pull.reused else "fetched")
    folder = RunFolder(outdir)
    stem = prepared.pulls[0].stem if len(prepared.pulls) == 1 else "*"
    lines = [f"Blind hunks: {folder.hunks(stem)}", f"Truth:       {folder.truth(stem)}"]
    if prepared.persona:
        lines.append(f"Persona:     {prepared.persona}")
    if any(pull.without_context for pull in prepared.pulls):
        lines.append("Without context: there is no diff at the comment's commit, so the hunk is shown alone.")
    total = sum(pull.comments for pull in prepared.pulls)
    out = console()
    out.print(visible(f"Top-level comments by {prepared.reviewer} in {prepared.repo}: {total}\n"))
    out.print(table)
    out.print(visible("\n".join(["", *lines])), soft_wrap=True)
