"""A record's page, as a file."""

from evalkit.flows.stored import read_stored_run
from evalkit.persona.compare.history import History
from evalkit.report.pages import comparison_page, history_page, write_report
from evalkit.store.records import write_json


def write_page(record, folder):
    if hasattr(record, "kind"):
        write_json(folder / "run.json", record)
        return write_report(folder, read_stored_run(folder))
    path = folder / "page.html"
    path.write_text(
        (history_page if isinstance(record, History) else comparison_page)(record), encoding="utf-8"
    )
    return path
