"""A study for a terminal, as Markdown, and as CSV."""

import io
from pathlib import Path

from evalkit.notices import with_code
from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.records.results import OVERLAP_JUDGED
from evalkit.persona.study.result_warnings import cell_name
from evalkit.persona.study.results import Cell, StudyRecord
from evalkit.report.render import markdown
from evalkit.report.render.settings import spending
from evalkit.report.render.terminal import command, print_caveats, print_lead, print_table, retrying, say
from evalkit.report.sharing import without_commands
from evalkit.report.study import wording
from evalkit.store.run_folder import RunFolder
from evalkit.store.spreadsheet import print_csv
from evalkit.terminal import console

_IN_CSV = """
    persona model recall recall_low recall_high credible tied_with_best more_prs lift precision
    false_alarm_rate cost cost_per_review seconds_per_review spread failed_calls run error
"""
_FOR_BUGS = "bug_recall comment_recall twin_recall"


def _further(study: StudyRecord) -> list[tuple[wording.Table, list[str]]]:
    """Return the tables that follow the ranking, each with the lines under it."""
    found = (
        (wording.likeness(study), [*wording.resemblances(study), wording.LIKENESS_KEY]),
        (wording.judges(study), [wording.agreement(study)]),
    )
    return [(table, lines) for table, lines in found if table.rows]


def _next_step(study: StudyRecord, folder: Path, *, example: bool, fresh: bool) -> str:
    page, nouns = command("report", folder, "--open"), nouns_of(study)
    if any(cell.error for cell in study.cells):
        return retrying(fresh)
    if example:
        return "this was the example. Freeze your own PRs for a study: evalkit dataset build --help"
    if not study.substantive and nouns.has_comments:
        return "add PRs with substantive comments to the dataset, and run again."
    if with_code(study.notices, OVERLAP_JUDGED.code):
        return "overlap is only a stand-in. Name a model under [judges], and run again: the reviews are kept."
    if not study.substantive:
        return f"{nouns.add_more}, and run again."
    if study.verdict == "none":
        return f"use none of these. Read what each said: {page}"
    if study.verdict == "tied":
        return f"{nouns.add_more} and run again, or choose among the tied by cost: {page}"
    return f"use {cell_name(study.cells[0])}, and read what it still misses: {page}"


def print_study(study: StudyRecord, folder: Path, *, example: bool = False, fresh: bool = False) -> None:
    """Print a study's verdict, next step and tables."""
    out, step = console(), _next_step(study, folder, example=example, fresh=fresh)
    print_lead(out, f"{wording.verdict(study)}.", [wording.advice(study)], step)
    for index, (table, (*lines, key)) in enumerate(
        [(wording.cells(study), [wording.key(study)]), *_further(study)]
    ):
        if index:
            say(out)
        print_table(out, table.head, table.rows, left=range(table.names + (not index)))
        for line in lines:
            say(out, line)
        say(out, key, "dim")
    print_caveats(out, study.warnings, study.notes)
    say(out, f"\nCalls: {spending(study.calls, study.cost)}. Report: {RunFolder(folder).report}")


def study_markdown(study: StudyRecord) -> str:
    study = without_commands(study)

    def drawn(table: wording.Table) -> str:
        rows = [[*map(markdown.code, row[: table.names]), *row[table.names :]] for row in table.rows]
        align = "l" * table.names + "r" * (len(table.head) - table.names)
        return markdown.table(list(map(markdown.prose, table.head)), rows, align)

    return markdown.document(
        f"## {markdown.prose(wording.verdict(study))}",
        markdown.prose(wording.advice(study)),
        markdown.warnings(study.warnings),
        drawn(wording.cells(study)),
        wording.key(study),
        *(block for table, lines in _further(study) for block in (drawn(table), *map(markdown.prose, lines))),
        markdown.notes(study.notes),
        f"Dataset {markdown.code(study.dataset)}. "
        f"Calls: {markdown.prose(spending(study.calls, study.cost))}.",
    )


def study_csv(study: StudyRecord) -> str:
    """Return a study as CSV, with a row for each cell."""
    columns = _IN_CSV.split() + (_FOR_BUGS.split() if nouns_of(study).has_bugs else [])

    def row(cell: Cell) -> list[str | float | None]:
        values = dict(cell) | dict(
            zip(("recall_low", "recall_high"), cell.recall_ci or (None, None), strict=True)
        )
        return [values[name] for name in columns]

    print_csv(text := io.StringIO(), columns, map(row, without_commands(study).cells))
    return text.getvalue()
