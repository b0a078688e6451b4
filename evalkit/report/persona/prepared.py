"""What prep wrote, for a terminal."""

from pathlib import Path

from evalkit.persona.records.jobs import Prepared
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.tasks import Task
from evalkit.report.render.terminal import print_table, say
from evalkit.terminal import console


def print_prepared(prepared: Prepared, outdir: Path, task: Task) -> None:
    """Print a row for each prepared PR, and where the files are."""
    headings = ("PR", "Comments", "Replies left out", "Decoys", "Without context", "Files")
    fetched = "written" if prepared.dataset_sha256 else "fetched"
    rows = [
        (
            pull.pr if pull.repo.lower() == prepared.repo.lower() else f"{pull.repo}#{pull.pr}",
            pull.comments,
            pull.replies,
            pull.decoys,
            pull.without_context,
            "reused" if pull.reused else fetched,
        )
        for pull in prepared.pulls
    ]
    folder = PersonaFolder(outdir)
    stem = prepared.pulls[0].stem if len(prepared.pulls) == 1 else "*"
    lines = [
        f"Blind {task.noun}s: {folder.blind(stem, task)}",
        f"Truth:       {folder.truth(stem)}",
    ]
    if prepared.persona:
        lines.append(f"Persona:     {prepared.persona}")
    if any(pull.without_context for pull in prepared.pulls):
        then = "the hunk is shown alone" if task.has_context else "the comment is left out"
        lines.append(f"Without context: there is no diff at the comment's commit, so {then}.")
    if prepared.pulls[0].without_tree is not None:
        bare = sum(pull.without_tree or 0 for pull in prepared.pulls)
        lines.append(f"Trees:       {folder.trees}. Comments without one: {bare:,}.")
    lines += (
        notice.text for notice in prepared.notices if notice.level == "note" and notice.code != "skipped"
    )
    total = sum(pull.comments for pull in prepared.pulls)
    out = console()
    say(out, f"Top-level comments by {prepared.reviewer} in {prepared.repo}: {total}\n")
    print_table(out, headings, rows, left=(0, 5))
    say(out, "\n".join(["", *lines]))
