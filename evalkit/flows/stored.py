"""Stored runs of either evaluation: reading one, and comparing two."""

from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from evalkit.errors import EvalkitError, GateError, IncompleteError, UsageError
from evalkit.persona.compare.baseline import Baseline, as_run, baseline_of, read_baseline
from evalkit.persona.compare.comparison import Comparison, PrecisionChange, compare
from evalkit.persona.compare.history import persona_versions_on, read_run
from evalkit.persona.records.results import RunRecord
from evalkit.persona.study.results import StudyRecord
from evalkit.report.persona.differences import names_of
from evalkit.report.persona.markdown import run_markdown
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
        return read_json(path, StudyRecord, own=True)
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
    baseline = baseline_of(read_run(find_run(run)))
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
        return compare(a, b, (first, second), persona_versions_on(b))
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


@dataclass(frozen=True)
class ComparisonGate:
    """What `compare` is to hold B to."""

    fail_if_worse: bool = False
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.tolerance is not None and not (isinstance(self.tolerance, Real) and 0 <= self.tolerance <= 1):
            raise UsageError(f"--tolerance is {self.tolerance}. Give a share from 0 to 1, such as 0.05.")

    def applied(self, comparison: Comparison) -> Comparison:
        """With the warnings about the gate itself."""
        found = {
            "--tolerance has no effect without --fail-if-worse.": self.tolerance is not None
            and not self.fail_if_worse,
            "--fail-if-worse takes B's recall on trust: B has no controls to show that it was earned.": (
                self.fail_if_worse and comparison.b.credible is None
            ),
        }
        return comparison.replace(warnings=(*comparison.warnings, *filter(found.get, found)))

    def shortfall(self, comparison: Comparison) -> EvalkitError | None:
        if comparison.unscored:
            return IncompleteError(
                f"{comparison.unscored} comments are unscored. Run each evaluation again to retry their "
                "calls."
            )
        if comparison.precision and comparison.precision.unscored:
            return IncompleteError(
                f"{comparison.precision.unscored} findings are unscored. Run each evaluation again to retry."
            )
        if not self.fail_if_worse:
            return None
        if not comparison.substantive:
            return GateError(
                "there is nothing to hold to --fail-if-worse: no comment is substantive in both."
            )
        if comparison.b.credible is False:
            return GateError(
                f"{names_of(comparison)[1]} is not credible, so it passes no gate. Its warnings say why."
            )
        on_recall = self._drop(comparison, comparison, "", "the comments that it lost")
        precision = comparison.precision
        if on_recall or not precision or precision.difference is None:  # without findings, recall tells
            return on_recall
        return self._drop(comparison, precision, " in precision", "its unmatched findings")

    def _drop(
        self, runs: Comparison, change: Comparison | PrecisionChange, measure: str, evidence: str
    ) -> GateError | None:
        (a, b), interval = names_of(runs), change.difference_ci
        if self.tolerance is None:
            worse = change.verdict == "worse"
            return GateError(f"{b} is worse than {a}{measure}. See {evidence}.") if worse else None
        if interval and interval[0] >= -self.tolerance:
            return None
        lowest = f"it may be {-100 * interval[0]:.1f}" if interval else "one PR gives no interval"
        return GateError(
            f"a drop of more than {100 * self.tolerance:g} points{measure} from {a} to {b} is not ruled out: "
            f"{lowest}. See {evidence}, or add PRs."
        )
