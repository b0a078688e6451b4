"""Two models of a stored bench run, trait by trait, and the gates on their differences."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from evalkit.bench.ratings.blind_verdicts import why_blind
from evalkit.bench.ratings.diagnostics import diagnose, judge_warnings
from evalkit.bench.ratings.differences import Difference, differences
from evalkit.bench.ratings.indices import trait_key
from evalkit.bench.ratings.result_warnings import thin_links
from evalkit.bench.ratings.verdicts import Verdict, VerdictTable, read_verdicts
from evalkit.bench.records import RecordWithWarnings
from evalkit.bench.run.folder import BenchFolder
from evalkit.bench.run.results import BenchRun
from evalkit.bench.settings import FEWEST_QUESTIONS
from evalkit.errors import EvalkitError, GateError, IncompleteError, UsageError
from evalkit.flows.stored import read_stored_run
from evalkit.names import listed, nearest
from evalkit.notices import Stage, with_code
from evalkit.store.history import find_run

TraitGate = tuple[Literal["more", "less"], str]  # a direction that fails the gate, and a trait
_CHECK = (
    "Compare the folder of a run whose judge was checked, since a file of verdicts records no check. Running "
    "the bench again with --check-judge keeps its verdicts."
)


class BenchComparison(RecordWithWarnings):
    """What `bench compare --json` prints."""

    run: str | None
    a: str
    b: str
    traits: dict[str, Difference]
    failed_calls: int  # of the two models, and of the judges
    blind: dict[str, str]  # by trait: why the verdicts show nothing, under a judge that passed no check


def compare_models(
    source: str, a: str, b: str, gates: Sequence[TraitGate], resamples: int, seed: int
) -> BenchComparison:
    """Return how model `b` differs from model `a` on each trait.

    `source` is a run's folder or id, or a table of verdicts. Of the `gates`, only the traits' names are
    checked here: `shortfall` applies them.
    """
    run, table = _read(source)
    for name in (a, b):
        if name not in (models := list(run.models) if run else table.models):
            raise EvalkitError(f'{source} has no model "{name[:80]}". {nearest(name, models)}')
    if a == b:
        raise UsageError(f"A and B are both {a}. Name two models.")
    traits = list(run.traits) if run else table.traits
    for direction, trait in gates:
        if trait_key(trait) not in traits:
            raise UsageError(
                f'--fail-if-{direction}: {source} has no trait "{trait[:80]}". {nearest(trait, traits)}'
            )
    verdicts = _rows(table)
    found = differences(verdicts, a, b, resamples, seed)
    blind = _blind_traits([row for row in verdicts if {a, b} & {row.model_a, row.model_b}], run)
    notices = [*thin_links(table), *judge_warnings(run.diagnostics if run else diagnose(table))]
    if unrated := [trait for trait in traits if trait not in found]:
        notices.append(Stage.RESULT.warning("unlinked", f"no verdicts link the two on {listed(unrated)}."))
    if unsure := [trait for trait, change in found.items() if not change.difference_ci]:
        text = f"no interval on {listed(unsure)}: {_why_no_interval(run, resamples)}"
        notices.append(Stage.RESULT.warning("no_interval", text))
    if blind:
        text = f"the verdicts on {listed(list(blind))} show nothing, and the judge passed no check. {_CHECK}"
        notices.append(Stage.JUDGE.warning("blind_verdicts", text))
    return BenchComparison(
        run=run.id if run else None,
        a=a,
        b=b,
        traits=found,
        failed_calls=run.models[a].calls.failed + run.models[b].calls.failed + run.failed_verdicts
        if run
        else 0,
        blind=blind,
        notices=tuple(notices),
    )


def _blind_traits(verdicts: Sequence[Verdict], run: BenchRun | None) -> dict[str, str]:
    checked = [name for name, judge in run.judges.items() if judge.check] if run else []
    by_trait = defaultdict(list)
    for verdict in verdicts:
        by_trait[verdict.trait].append(verdict)
    return {trait: reason for trait, own in by_trait.items() if (reason := why_blind(own, checked))}


def _why_no_interval(run: BenchRun | None, resamples: int) -> str:
    if not resamples:
        return "--resamples is 0."
    too_few = run and with_code(run.notices, "few_comparisons")
    remedy = "Raise comparisons in BENCH.toml." if too_few else "Add verdicts on more questions."
    return f"each of the two must be judged on {FEWEST_QUESTIONS} questions or more. {remedy}"


def _read(source: str) -> tuple[BenchRun | None, VerdictTable]:
    if (path := Path(source)).is_file() and path != BenchFolder(path.parent).record:
        return None, read_verdicts(path)
    folder = BenchFolder(find_run(source))
    if not isinstance(run := read_stored_run(folder.root), BenchRun):
        raise EvalkitError(f"{source} is not a bench run. For two persona evals, see: evalkit compare")
    if not folder.verdicts.exists():
        raise EvalkitError(f"{source} was stored without its verdicts. Name the run's own folder.")
    return run, read_verdicts(folder.verdicts)


def _rows(table: VerdictTable) -> list[Verdict]:
    columns = table.trait, table.question, table.model_a, table.model_b, table.points, table.judge
    return [
        Verdict(
            table.traits[trait],
            table.questions[question],
            table.models[a],
            table.models[b],
            ("B", "tie", "A")[points],
            table.judges[judge],
        )
        for trait, question, a, b, points, judge in zip(*(column.tolist() for column in columns), strict=True)
    ]


def shortfall(
    found: BenchComparison, gates: Sequence[TraitGate], tolerance: float | None = None
) -> EvalkitError | None:
    """Return the error that the command should end with, if any.

    Failed calls come before any gate, and a gate that cannot be checked is not met.
    """
    if found.failed_calls:
        return IncompleteError(
            f"{found.failed_calls:,} of the run's calls failed. Run the bench again to retry them."
        )
    faults = [fault for gate in gates if (fault := _fault(found, gate, tolerance))]
    return GateError(" ".join(faults)) if faults else None


def _fault(found: BenchComparison, gate: TraitGate, tolerance: float | None) -> str | None:
    direction, trait = gate
    change = found.traits.get(trait_key(trait))
    if not (change and change.difference_ci):
        return f"--fail-if-{direction} {trait} cannot be checked, since it has no interval."
    low, high = change.difference_ci
    worst = high if direction == "more" else -low
    if change.verdict == direction and (tolerance is None or worst > tolerance):
        return f"{found.b} shows {direction} of {trait} than {found.a}, by {abs(change.difference):,.0f} Elo."
    if reason := found.blind.get(trait_key(trait)):
        return (
            f"--fail-if-{direction} {trait} cannot be checked: {reason}, and the judge passed no check. "
            f"{_CHECK}"
        )
    if tolerance is not None and worst > tolerance:
        return (
            f"{found.b} may show up to {worst:,.0f} Elo {direction} of {trait} than {found.a}, which is "
            f"over the tolerance of {tolerance:g}. More questions would narrow that."
        )
    return None
