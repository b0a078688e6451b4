"""What goes on a bench's page, and what goes beside it."""

from collections.abc import Callable, Iterator
from pathlib import Path

from evalkit.bench.ratings.verdicts import VerdictTable
from evalkit.bench.run.folder import BenchFolder
from evalkit.bench.run.results import BenchRun
from evalkit.report.bench import leaderboard, linked_pages, view
from evalkit.report.bench.evidence import evidence_of_run, evidence_of_table, excerpt
from evalkit.report.bench.page_data import PageData, page_data_of_run
from evalkit.report.bench.private import shareable
from evalkit.store.files import replacing

Render = Callable[..., Iterator[str]]  # takes a template's name, and its values by keyword

_TOOLS = {"view": view, "leaderboard": leaderboard}


def run_page(root: Path, run: BenchRun, render: Render) -> Iterator[str]:
    """The pages that it links to are written first."""
    folder = BenchFolder(root)
    free = folder.drop_pages()
    run = shareable(run) if run.private else run
    board = page_data_of_run(run)
    evidence = None if run.private else evidence_of_run(folder, run)
    shown = excerpt(evidence) if evidence else []
    values = _TOOLS | {"board": board, "run": run, "evidence": evidence}
    linked = None
    if evidence and free and len(shown) < len(evidence.verdicts):
        linked = folder.pages.name
        for page in linked_pages.linked_pages(board, evidence):
            with replacing(folder.pages / page.name) as file:
                file.writelines(render(page.template, **values, **page.values))
    return render("bench.html", **values, shown=shown, annex=linked, source=None)


def verdicts_page(board: PageData, table: VerdictTable, source: str, render: Render) -> Iterator[str]:
    evidence = evidence_of_table(table)
    values = _TOOLS | {"board": board, "run": None, "evidence": evidence}
    return render("bench.html", **values, shown=excerpt(evidence), annex=None, source=source)
