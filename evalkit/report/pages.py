"""Results as HTML pages. Each is one file that loads nothing."""

import re
from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from evalkit import __version__
from evalkit.persona.history import History
from evalkit.persona.results import RunRecord
from evalkit.report import charts, figures, findings, outcomes
from evalkit.report.hunk_view import hunk_view
from evalkit.report.isolation_labels import PROMISES
from evalkit.report.stored_run import read_stored_run
from evalkit.store.files import replacing
from evalkit.terminal import visible

if TYPE_CHECKING:  # these bring scipy, and every persona eval writes a report
    from evalkit.bench.record import BenchRun
    from evalkit.persona.compare import Comparison

_TEMPLATES = Path(__file__).with_name("templates")
_CODE = re.compile(r"(```.*?```|`[^`\n]+`)", re.DOTALL)  # only its typeface changes


def write_report(folder: Path, record: "RunRecord | BenchRun | None" = None) -> Path:
    """Write report.html from the folder's run.json. A caller that holds that record saves a second copy."""
    record = record or read_stored_run(folder)
    path = folder / "report.html"
    if isinstance(record, RunRecord):
        page = _render("persona.html", run=record)
    else:
        from evalkit.report import bench_view

        page = _render("bench.html", run=record, view=bench_view)
    with replacing(path) as file:
        file.writelines(page)
    return path


def comparison_page(comparison: "Comparison") -> str:
    return "".join(_render("comparison.html", comparison=comparison))


def history_page(history: History) -> str:
    return "".join(_render("history.html", history=history))


def _render(template: str, **values: object) -> Iterator[str]:
    return _environment().get_template(template).generate(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style = "".join(_asset(f"{name}.css") for name in ("page", "charts", "entries", "bench"))
    script = _asset("page.js")
    environment.globals.update(
        charts=charts,
        figures=figures,
        findings=findings,
        outcomes=outcomes,
        hunk_view=hunk_view,
        promises=PROMISES,
        version=__version__,
        style=Markup(style),
        script=Markup(script),
        policy=Markup(
            f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
            "img-src data:; base-uri 'none'; form-action 'none'"
        ),
    )
    environment.filters.update(thousands="{:,}".format, moment=_moment, split_code=_CODE.split)
    environment.tests["web_address"] = _is_web_address
    return environment


def _asset(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"


def _as_text(value: object) -> object:
    """Escaping leaves the characters that hide or reorder text."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return visible(value.replace("\r\n", "\n"))
    return value


def _moment(created: str) -> str:
    return f"{created[:16].replace('T', ' ')} UTC"


def _is_web_address(url: str | None) -> bool:
    return bool(url and re.match("https?://", url))
