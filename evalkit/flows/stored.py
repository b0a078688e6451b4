"""Stored runs of either evaluation: reading one, and comparing two."""

from pathlib import Path
from typing import TYPE_CHECKING

from evalkit.errors import EvalkitError, GateError, IncompleteError
from evalkit.persona.analysis.compare import Comparison, compare
from evalkit.persona.analysis.history import read_run
from evalkit.persona.formats.results import RunRecord
from evalkit.report.persona.markdown import run_markdown
from evalkit.runs.folder import RunFolder
from evalkit.runs.settings import changed
from evalkit.store.records import read_json

if TYPE_CHECKING:
    from evalkit.bench.run.results import BenchRun


def read_stored_run(folder: Path) -> "RunRecord | BenchRun":
    path, kind = RunFolder(folder).record, RunFolder(folder).header().kind
    if kind == "persona":
        return read_run(folder)
    if kind == "bench":
        from evalkit.bench.run.results import BenchRun  # it brings numpy

        run = read_json(path, BenchRun, own=True)
        if gap := next(run.gaps(), None):
            raise EvalkitError(
                f"{path} was changed by hand: it has no {gap[:200]}. Run the bench again to write it anew."
            )
        return run
    raise EvalkitError(f'{path} is a run of the unknown kind "{kind[:40]}". Upgrade evalkit to open it.')


def stored_markdown(record: "RunRecord | BenchRun") -> str:
    if isinstance(record, RunRecord):
        return run_markdown(record)
    from evalkit.report.bench.markdown import bench_markdown  # it brings numpy

    return bench_markdown(record)


def compare_runs(a: "RunRecord | BenchRun", b: "RunRecord | BenchRun") -> Comparison:
    if isinstance(a, RunRecord) and isinstance(b, RunRecord):
        return compare(a, b)
    both = not (isinstance(a, RunRecord) or isinstance(b, RunRecord))
    differing = changed(a.settings, b.settings) if both and a.settings and b.settings else None
    raise EvalkitError(
        f"{'B' if isinstance(a, RunRecord) else 'A'} is not a run of persona-eval, and a bench has no "
        "recall to compare. Name folders that persona-eval wrote."
        + (
            ""
            if differing is None
            else f" The two benches differ in: {', '.join(differing) or 'no setting'}."
        )
    )


def comparison_shortfall(comparison: Comparison, *, fail_if_worse: bool) -> EvalkitError | None:
    if comparison.unscored:
        return IncompleteError(
            f"{comparison.unscored} comments are unscored. Run each evaluation again to retry their calls."
        )
    if fail_if_worse and comparison.verdict == "worse":
        return GateError(
            f"B ({comparison.b.run}) is worse than A ({comparison.a.run}). See the comments that it lost."
        )
    return None
