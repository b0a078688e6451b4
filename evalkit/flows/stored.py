"""Stored runs of either evaluation: reading one, and comparing two."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from evalkit.errors import EvalkitError
from evalkit.persona.compare.baseline import Baseline, as_run, baseline_of, read_baseline
from evalkit.persona.compare.comparison import Comparison, compare
from evalkit.persona.compare.history import persona_versions_on
from evalkit.persona.records.results import RunRecord
from evalkit.persona.study.results import StudyRecord
from evalkit.persona.upgrade import read_run, upgrade_study
from evalkit.report.persona.markdown import run_markdown
from evalkit.report.sharing import without_commands
from evalkit.store import home
from evalkit.store.history import find_run
from evalkit.store.records import read_json, write_json
from evalkit.store.run_folder import RunFolder, holds_something
from evalkit.store.stored_settings import changed

if TYPE_CHECKING:
    from evalkit.bench.run.results import BenchRun


Stored: TypeAlias = "RunRecord | StudyRecord | BenchRun"


def read_stored_run(folder: Path) -> Stored:
    path, kind = RunFolder(folder).record, RunFolder(folder).header().kind
    if kind == "persona":
        return read_run(folder)
    if kind == "study":
        return read_json(path, StudyRecord, own=True, upgrade=upgrade_study)
    if kind == "bench":
        from evalkit.bench.run.results import BenchRun  # it brings numpy

        run = read_json(path, BenchRun, own=True)
        if gap := next(run.gaps(), None):
            raise EvalkitError(
                f"{path} was changed by hand: it has no {gap[:200]}. Run the bench again to write it anew."
            )
        return run
    raise EvalkitError(f'{path} is a run of the unknown kind "{kind[:40]}". Upgrade evalkit to open it.')


def stored_markdown(record: Stored) -> str:
    if isinstance(record, RunRecord):
        return run_markdown(record)
    if isinstance(record, StudyRecord):
        from evalkit.report.study.tables import study_markdown

        return study_markdown(record)
    from evalkit.report.bench.markdown import bench_markdown  # it brings numpy

    return bench_markdown(record)


def write_baseline(run: str, out: Path) -> Baseline:
    baseline = without_commands(baseline_of(read_run(find_run(run))))
    if holds_something(out) and not (out.is_file() and b'"baseline"' in out.read_bytes()[:200]):
        raise EvalkitError(f"{out} exists, and is no baseline. Pass another --out.")
    write_json(out, baseline)
    return baseline


class Compared(NamedTuple):
    record: "Stored | Baseline"
    folder: Path

    @classmethod
    def named(cls, name: str) -> "Compared":
        """By a run's folder or id, or a baseline's file."""
        path = Path(name)
        if path.is_file() and path != RunFolder(path.parent).record:
            return cls(read_baseline(path), path)
        folder = find_run(name)
        return cls(read_stored_run(folder), folder)

    def beside(self, other: "Compared") -> Stored:
        if not isinstance(self.record, Baseline):
            return self.record
        return as_run(self.record, other.record if isinstance(other.record, RunRecord) else None)


def compare_runs(one: Compared, other: Compared) -> Comparison:
    a, b = one.beside(other), other.beside(one)
    if isinstance(a, RunRecord) and isinstance(b, RunRecord):
        first, second = (
            str(at) if at.is_dir() and not at.is_relative_to(home.history()) else None
            for at in (one.folder, other.folder)
        )
        found = compare(a, b, (first, second), persona_versions_on(b))
        # A run then compares exactly as its baseline does.
        return found.replace(a=without_commands(found.a), b=without_commands(found.b))
    if isinstance(a, StudyRecord) or isinstance(b, StudyRecord):
        raise EvalkitError("a study has many runs. Name two of the folders under its runs/, or their ids.")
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
