"""Results as HTML pages. Each is self-contained, and loads nothing from the network."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from evalkit import __version__
from evalkit.persona.compare.comparison import Comparison
from evalkit.persona.compare.history import History
from evalkit.persona.records.nouns import COMMENTS, capital, nouns_of
from evalkit.persona.records.restoring import with_real_names
from evalkit.persona.records.results import RunRecord
from evalkit.persona.tasks import TASKS
from evalkit.report.persona import (
    bug_view,
    bug_wording,
    diff_view,
    differences,
    finding_view,
    grade_differences,
    grade_wording,
    history_wording,
    label_wording,
    outcomes,
    places,
    run_names,
    run_verdict,
    run_wording,
)
from evalkit.report.persona.differences import names_of
from evalkit.report.persona.hunk_view import fix_lines, hunk_view
from evalkit.report.persona.label_data import page_data
from evalkit.report.render import charts, figures
from evalkit.report.render.compiled import CompiledTemplates
from evalkit.report.render.prose import prose
from evalkit.report.render.settings import PROMISES, spending, tokens, worded
from evalkit.report.sharing import without_commands
from evalkit.store.files import replacing
from evalkit.store.run_folder import RunFolder
from evalkit.terminal import visible

if TYPE_CHECKING:  # it brings numpy, and every persona eval writes a report
    from evalkit.bench.ratings.diagnostics import JudgeDiagnostics
    from evalkit.bench.ratings.elo import Ratings
    from evalkit.bench.ratings.style_results import StyleControl
    from evalkit.bench.ratings.verdicts import VerdictTable
    from evalkit.bench.run.results import BenchRun
    from evalkit.persona.labels.texts import ItemTexts
    from evalkit.persona.study.results import StudyRecord

_TEMPLATES = Path(__file__).with_name("templates")
_STYLES = ("page.css", "charts.css", "entries.css", "diffs.css", "bugs.css", "grades.css", "prose.css")
_CODE = re.compile(r"(```.*?```|`[^`\n]+`)", re.DOTALL)  # only its typeface changes


def load_persona_page() -> None:
    """Compile the persona page's templates ahead of time. That is slow, so it is done while a model works."""
    for name in (
        "base.html",
        "parts.html",
        "plots.html",
        *(path.name for path in _TEMPLATES.glob("persona*.html")),
    ):
        _environment().get_template(name)


def write_report(folder: Path, record: "RunRecord | StudyRecord | BenchRun") -> Path:
    """Write the page of a run, a study or a bench into its folder, and return the page's path."""
    RunFolder(folder).require_replaceable_report()
    path, record = RunFolder(folder).report, without_commands(record)
    if isinstance(record, RunRecord):
        page = _render("persona.html", run=with_real_names(record))
    elif record.kind == "study":
        page = iter([study_page(record)])
    else:
        from evalkit.report.bench.page import run_page

        page = run_page(folder, record, _render_bench)
    with replacing(path) as file:
        file.writelines(page)
    return path


def rated_page(
    ratings: "Ratings",
    judges: "Mapping[str, JudgeDiagnostics]",
    warnings: Sequence[str],
    table: "VerdictTable",
    style: "StyleControl | None",
    source: str,
) -> str:
    """Return the bench's page for ratings made from verdicts alone. `source` is the name of their file."""
    from evalkit.report.bench.page import verdicts_page
    from evalkit.report.bench.page_data import page_data_of_ratings

    board = page_data_of_ratings(ratings, table, judges, warnings, style)
    return "".join(verdicts_page(board, table, source, _render_bench))


def comparison_page(comparison: Comparison) -> str:
    comparison = without_commands(comparison)
    return "".join(_render("comparison.html", comparison=comparison, names=names_of(comparison)))


def study_page(study: "StudyRecord") -> str:
    from evalkit.persona.study.result_warnings import cell_name
    from evalkit.report.study import columns, decision, grid, scatter, wording

    study = without_commands(study)
    words = {"wording": wording, "decision": decision, "columns": columns, "name_of": cell_name}
    drawn = {"scatters": scatter.scatters(study), "numbered": scatter.NUMBERED, "grids": grid.grids(study)}
    assets = _inlined((*_STYLES, "study.css"), ("page.js",))
    return "".join(_render("study.html", study=study, **words, **drawn, **assets))


def history_page(history: History) -> str:
    return "".join(_render("history.html", history=without_commands(history)))


def label_page(repo: str, texts: "ItemTexts", folder: Path) -> str:
    """Return the page on which a run's items are labelled. It is given nothing that a judge has said."""
    assets, command = (
        _inlined(("page.css", "label.css"), ("label.js",)),
        label_wording.applying_command(folder),
    )
    return "".join(_render("label.html", repo=repo, data=page_data(texts), command=command, **assets))


def _render(template: str, **values: object) -> Iterator[str]:
    return _environment().get_template(template).generate(values)


def _render_bench(template: str, **values: object) -> Iterator[str]:
    assets = _inlined((*_STYLES, "bench.css", "bench_explore.css"), ("page.js", "bench.js"))
    return _render(template, **values, **assets)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        bytecode_cache=CompiledTemplates(Path(__file__)),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        charts=charts,
        figures=figures,
        run_wording=run_wording,
        differences=differences,
        history_wording=history_wording,
        label_wording=label_wording,
        diff_view=diff_view,
        finding_view=finding_view,
        grade_differences=grade_differences,
        grade_wording=grade_wording,
        run_names=run_names,
        run_verdict=run_verdict,
        bug_view=bug_view,
        bug_wording=bug_wording,
        nouns_of=nouns_of,
        comment_nouns=COMMENTS,
        fix_lines=fix_lines,
        outcomes=outcomes,
        places=places,
        tasks=TASKS,
        prose=prose,
        short_name=run_names.short_name,
        hunk_view=hunk_view,
        worded=worded,
        spending=spending,
        tokens=tokens,
        promises=PROMISES,
        version=__version__,
        **_inlined(_STYLES, ("page.js",)),
    )
    environment.filters.update(
        thousands="{:,}".format, moment=_moment, capital=capital, split_code=_CODE.split
    )
    environment.tests["web_address"] = _is_web_address
    return environment


@cache
def _inlined(styles: tuple[str, ...], scripts: tuple[str, ...]) -> dict[str, Markup]:
    """Return a page's style and script, and the security policy that allows those two and nothing else."""
    style, script = ("".join(map(_asset, names)) for names in (styles, scripts))
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    return {"style": Markup(style), "script": Markup(script), "policy": Markup(policy)}


def _asset(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"


def _as_text(value: object) -> object:
    """Spell out the characters that hide or reorder text, which HTML escaping leaves as they are."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return visible(value.replace("\r\n", "\n"))
    return value


def _moment(created: str) -> str:
    return f"{created[:16].replace('T', ' ')} UTC"


def _is_web_address(url: str | None) -> bool:
    return bool(url and re.match("https?://", url))
