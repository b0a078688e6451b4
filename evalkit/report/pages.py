"""Results as HTML pages."""

from html import escape
from pathlib import Path

from evalkit.persona.compare import Comparison
from evalkit.persona.history import History, kind_of, read_run
from evalkit.report.markdown import comparison_markdown, history_markdown, run_markdown
from evalkit.store.files import read_text, write_text


def write_report(folder: Path) -> Path:
    text = run_markdown(read_run(folder)) if kind_of(folder) == "persona" else read_text(folder / "run.json")
    write_text(folder / "report.html", _page(text))
    return folder / "report.html"


def comparison_page(comparison: Comparison) -> str:
    return _page(comparison_markdown(comparison))


def history_page(history: History) -> str:
    return _page(history_markdown(history))


def _page(text: str) -> str:
    return (
        '<!doctype html>\n<meta charset="utf-8">\n<meta name="generator" content="evalkit">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'">\n"""
        f"<title>evalkit</title>\n<pre>{escape(text)}</pre>\n"
    )
