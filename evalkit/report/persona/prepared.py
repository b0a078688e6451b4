"""What prep wrote, for a terminal."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from evalkit.persona.records.jobs import Prepared, PreparedPull
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.nouns import BUGS, capital, nouns_of
from evalkit.persona.records.targets import in_repo
from evalkit.persona.tasks import Task
from evalkit.report.render.terminal import print_table, say
from evalkit.terminal import console


def print_prepared(prepared: Prepared, outdir: Path, task: Task) -> None:
    """Print a row for each prepared PR with comments, the count of the bugs, and where the files are."""
    out, nouns = console(), nouns_of(prepared)
    if nouns.has_bugs:
        say(out, _bugs(prepared, task))
    if nouns.has_comments:
        _print_commented(
            out, prepared, [pull for pull in prepared.pulls if not 0 < pull.comments == pull.bugs]
        )
    folder = PersonaFolder(outdir)
    stem = prepared.pulls[0].stem if len(prepared.pulls) == 1 else "*"
    lines = [
        f"Blind {task.noun}s: {folder.blind(stem, task)}",
        f"Truth:       {folder.truth(stem)}",
    ]
    if prepared.persona:
        lines.append(f"Persona:     {prepared.persona}")
    if any(pull.without_context for pull in prepared.pulls):
        then = "the hunk is shown alone" if task.has_context else f"the {nouns.truth.one} is left out"
        lines.append(f"Without context: there is no diff at the {nouns.truth.one}'s commit, so {then}.")
    if prepared.pulls[0].without_tree is not None:
        bare = sum(pull.without_tree or 0 for pull in prepared.pulls)
        lines.append(f"Trees:       {folder.trees}. {capital(nouns.truth.many)} without one: {bare:,}.")
    lines += (
        notice.text for notice in prepared.notices if notice.level == "note" and notice.code != "skipped"
    )
    say(out, "\n".join(["", *lines]))


def _bugs(prepared: Prepared, task: Task) -> str:
    """Return the sentences that count the prepared bugs. Their changes are too many for a row each."""
    changes = [pull for pull in prepared.pulls if pull.bugs]
    found = [
        f"Shipped bugs in {prepared.repo}: {sum(pull.bugs for pull in changes):,}, "
        f"in {BUGS.pull.counted(len(changes))}."
    ]
    if task.has_twins:
        found.append(f"With a repaired twin: {sum(pull.twins for pull in changes):,}.")
    if task.has_decoys:
        found.append(f"Decoys: {sum(pull.decoys for pull in changes):,}.")
    if reused := sum(pull.reused for pull in changes):
        found.append(f"Changes whose files were reused: {reused:,}.")
    return " ".join(found)


def _print_commented(out: Console, prepared: Prepared, pulls: Sequence[PreparedPull]) -> None:
    headings = ("PR", "Comments", "Replies left out", "Decoys", "Without context", "Files")
    fetched = "written" if prepared.dataset_sha256 else "fetched"
    rows = [
        (
            pull.pr if pull.repo.lower() == prepared.repo.lower() else in_repo(pull.repo, pull.pr),
            pull.comments - pull.bugs,
            pull.replies,
            pull.decoys,
            pull.without_context,
            "reused" if pull.reused else fetched,
        )
        for pull in pulls
    ]
    total = sum(pull.comments - pull.bugs for pull in pulls)
    say(out, f"Top-level comments by {prepared.reviewer} in {prepared.repo}: {total}\n")
    print_table(out, headings, rows, left=(0, 5))
