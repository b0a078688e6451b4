"""What goes on a bench's page, and what goes beside it."""

from collections.abc import Callable, Iterator
from pathlib import Path

from evalkit.bench.ratings.verdicts import VerdictTable
from evalkit.bench.run.folder import BenchFolder
from evalkit.bench.run.results import BenchRun
from evalkit.report.bench import headline, leaderboard, linked_pages, view
from evalkit.report.bench.evidence import evidence_of_run, evidence_of_table, excerpt
from evalkit.report.bench.page_data import PageData, page_data_of_run
from evalkit.report.bench.private import shareable
from evalkit.store.files import replacing

Render = Callable[..., Iterator[str]]  # takes a template's name, and its values by keyword

_TEMPLATE_MODULES = {"view": view, "leaderboard": leaderboard, "headline": headline}


def run_page(root: Path, run: BenchRun, render: Render) -> Iterator[str]:
    """Return the HTML of a run's report, in pieces. Any pages that it links to are written first."""
    folder = BenchFolder(root)
    may_write_pages = folder.drop_pages()
    run = shareable(run) if run.private else run
    page_data = page_data_of_run(run)
    evidence = None if run.private else evidence_of_run(folder, run)
    shown = excerpt(evidence) if evidence else []
    values = _TEMPLATE_MODULES | {"page_data": page_data, "run": run, "evidence": evidence}
    linked = None
    if evidence and may_write_pages and len(shown) < len(evidence.verdicts):
        linked = folder.pages.name
        for page in linked_pages.linked_pages(page_data, evidence):
            with replacing(folder.pages / page.name) as file:
                file.writelines(render(page.template, **values, **page.values))
    return render("bench.html", **values, shown=shown, linked_folder=linked, source=None)


def verdicts_page(page_data: PageData, table: VerdictTable, source: str, render: Render) -> Iterator[str]:
    """Return the HTML of a page made from verdicts alone, in pieces. `source` is the name of their file."""
    evidence = evidence_of_table(table)
    values = _TEMPLATE_MODULES | {"page_data": page_data, "run": None, "evidence": evidence}
    return render("bench.html", **values, shown=excerpt(evidence), linked_folder=None, source=source)
