"""evalkit's public Python API: both evaluations, their stored runs, ratings and text features.

    from evalkit import api

    result = api.persona_eval(example=True)
    result.recall, result.recall_ci

Nothing is printed unless `verbose` is set. What cannot be done raises `EvalkitError`, whose message names the
cause and the remedy. Failed calls and a missed gate do not: see a result's `exit_code`.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import isnan
from numbers import Real
from pathlib import Path
from typing import Literal, Unpack, overload

from evalkit.bench.features import counts as _features
from evalkit.bench.ratings import elo as _ratings
from evalkit.bench.ratings import verdicts as _verdicts
from evalkit.bench.ratings.elo import Ratings
from evalkit.bench.ratings.indices import IndexScore, Rating
from evalkit.bench.ratings.result_warnings import thin_links
from evalkit.bench.run.estimate import BenchEstimate
from evalkit.bench.run.results import BenchRun
from evalkit.bench.settings import BenchSettings, Resample
from evalkit.errors import EvalkitError, UsageError, from_os_error
from evalkit.flows import persona as _persona
from evalkit.flows import stored as _stored
from evalkit.flows import study as _study
from evalkit.flows.keyword_types import BenchKeywords, DiffKeywords, PersonaKeywords, StrPath, StudyKeywords
from evalkit.flows.keywords import settings_from
from evalkit.flows.results import BenchResult, ComparisonResult, DiffResult, PersonaResult, StudyResult
from evalkit.logs import log
from evalkit.persona import gates as _gates
from evalkit.persona.branch.results import DiffReview
from evalkit.persona.branch.settings import DiffSettings
from evalkit.persona.compare.gate import ComparisonGate
from evalkit.persona.records.results import Estimate as PersonaEstimate
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.study.results import StudyRecord
from evalkit.persona.study.settings import StudySettings
from evalkit.processes.parent import started
from evalkit.store.history import find_run

__all__ = [
    "BenchResult",
    "ComparisonResult",
    "DiffResult",
    "EvalkitError",
    "IndexScore",
    "PersonaResult",
    "Rating",
    "Ratings",
    "StudyResult",
    "bench_run",
    "compare",
    "load_run",
    "mean_features",
    "persona_eval",
    "rate",
    "review_diff",
    "study",
    "text_features",
]


@overload
def persona_eval(
    *, dry_run: Literal[False] = False, verbose: bool = False, **flags: Unpack[PersonaKeywords]
) -> PersonaResult: ...
@overload
def persona_eval(
    *, dry_run: Literal[True], verbose: bool = False, **flags: Unpack[PersonaKeywords]
) -> PersonaEstimate: ...
def persona_eval(
    *, dry_run: bool = False, verbose: bool = False, **flags: Unpack[PersonaKeywords]
) -> PersonaResult | PersonaEstimate:
    """Run `evalkit persona-eval`. Keywords are its flags, with underscores."""
    settings = settings_from(PersonaSettings, {**flags, "dry_run": dry_run})
    with _as_a_call(verbose):
        if settings.dry_run:
            return _persona.estimate_persona_eval(settings)
        record = _persona.run_persona_eval(settings)
    return PersonaResult.of(record, settings.outdir, _gates.shortfall(record.summary, settings))


@overload
def bench_run(
    path: StrPath | None = None,
    *,
    dry_run: Literal[False] = False,
    verbose: bool = False,
    **flags: Unpack[BenchKeywords],
) -> BenchResult: ...
@overload
def bench_run(
    path: StrPath | None = None,
    *,
    dry_run: Literal[True],
    verbose: bool = False,
    **flags: Unpack[BenchKeywords],
) -> BenchEstimate: ...
def bench_run(
    path: StrPath | None = None,
    *,
    dry_run: bool = False,
    verbose: bool = False,
    **flags: Unpack[BenchKeywords],
) -> BenchResult | BenchEstimate:
    """Run `evalkit bench run` on a BENCH.toml, or with `example=True`. Keywords are its flags."""
    settings = settings_from(BenchSettings, {**flags, "file": path, "dry_run": dry_run})
    # A bench changes the working folder, and its libraries change logging and signals. Not the caller's.
    with _as_a_call(verbose), started("bench", "evalkit.flows.bench", os.environ) as process:
        if settings.dry_run:
            return process.ask("dry_run", settings, BenchEstimate)
        return BenchResult.of(process.ask("run", settings, BenchRun), settings.outdir)


@overload
def study(
    path: StrPath | None = None,
    *,
    dry_run: Literal[False] = False,
    verbose: bool = False,
    **flags: Unpack[StudyKeywords],
) -> StudyResult: ...
@overload
def study(
    path: StrPath | None = None,
    *,
    dry_run: Literal[True],
    verbose: bool = False,
    **flags: Unpack[StudyKeywords],
) -> PersonaEstimate: ...
def study(
    path: StrPath | None = None,
    *,
    dry_run: bool = False,
    verbose: bool = False,
    **flags: Unpack[StudyKeywords],
) -> StudyResult | PersonaEstimate:
    """Run `evalkit study` on a STUDY.toml, or with `example=True`. Keywords are its flags."""
    settings = settings_from(StudySettings, {**flags, "file": path, "dry_run": dry_run})
    with _as_a_call(verbose):
        return (
            _study.dry_run(settings)
            if settings.dry_run
            else StudyResult.of(_study.run(settings), settings.outdir)
        )


def review_diff(clone: StrPath = ".", *, verbose: bool = False, **flags: Unpack[DiffKeywords]) -> DiffResult:
    """Run `evalkit review-diff` on the clone that this folder lies in. Keywords are its flags."""
    like = {"like": _name(run)} if (run := flags.get("like")) is not None else {}
    settings = settings_from(DiffSettings, {**flags, **like, "folder": clone})
    # A review changes the working folder and the variables of its process. Not the caller's.
    with _as_a_call(verbose), started("review-diff", "evalkit.flows.review_diff", os.environ) as process:
        review = process.ask("run", settings, DiffReview)
    return DiffResult.of(review, review.shortfall(settings))


def load_run(folder_or_id: StrPath) -> PersonaResult | StudyResult | BenchResult:
    """Read a stored run or study, by its folder or its id in the history."""
    with _as_a_call():
        folder = find_run(_name(folder_or_id))
        record = _stored.read_stored_run(folder)
    if isinstance(record, BenchRun):
        return BenchResult.of(record, folder)
    if isinstance(record, StudyRecord):
        return StudyResult.of(record, folder)
    return PersonaResult.of(record, folder, _gates.shortfall(record.summary, PersonaSettings()))


def compare(
    a: StrPath | PersonaResult | BenchResult | StudyResult,
    b: StrPath | PersonaResult | BenchResult | StudyResult,
    *,
    fail_if_worse: bool = False,
    tolerance: float | None = None,
) -> ComparisonResult:
    """Compare B with A, as `evalkit compare` does.

    Each is a persona eval's result, folder, id or baseline.
    """
    gate = ComparisonGate(fail_if_worse, tolerance)
    with _as_a_call():
        first, second = (
            _stored.Compared(run._record, run.report.parent)
            if isinstance(run, PersonaResult | BenchResult)
            else _stored.Compared.named(_name(run.report.parent if isinstance(run, StudyResult) else run))
            for run in (a, b)
        )
        comparison = gate.applied(_stored.compare_runs(first, second))
    return ComparisonResult.of(comparison, gate.shortfall(comparison))


@contextmanager
def _as_a_call(verbose: bool = False) -> Iterator[None]:
    try:
        with log.at("verbose" if verbose else "quiet"):
            yield
    except OSError as cause:
        raise from_os_error(cause) from cause


def _name(run: object) -> str:
    if not isinstance(run, str | os.PathLike):
        raise UsageError(f"a {type(run).__name__} names no run. Give a folder, or an id from the history.")
    return os.path.expanduser(os.fsdecode(run))  # noqa: PTH111


def rate(
    verdicts: str | os.PathLike[str] | Iterable[Mapping[str, object]],
    *,
    anchor: str,
    resamples: int = BenchSettings.resamples,
    seed: int = BenchSettings.seed,
    resample: Resample | None = BenchSettings.resample,
) -> Ratings:
    """Return Elo ratings and indices with 95% intervals, as `evalkit bench rate` gives them.

    `verdicts` is a CSV or JSONL file, or dicts with trait, question, model_a, model_b and winner
    ("A", "B" or "tie"). Read the result's `warnings`: they are not printed.
    """
    if isinstance(verdicts, str | os.PathLike):
        table = _verdicts.read_verdicts(Path(verdicts))
    else:
        rows = _cells(verdicts, _verdicts.Verdict._fields[:5])
        table = _verdicts.verdict_table(_verdicts.Verdict(*row) for row in rows)
    ratings = _ratings.rate(table, str(anchor), resamples, seed, resample)
    return ratings.adding(*thin_links(table))


def text_features(text: str) -> dict[str, float]:
    """Count the 21 features of one Markdown answer."""
    if not isinstance(text, str):
        raise EvalkitError(f"the answer is a {type(text).__name__}. Give a string.")
    return _features.text_features(text)


def mean_features(
    responses: str | os.PathLike[str] | Iterable[Mapping[str, object]],
) -> dict[str, dict[str, float]]:
    """Return `{model: {feature: mean}}`, from a JSONL file or from dicts with model and response."""
    if isinstance(responses, str | os.PathLike):
        with _as_a_call():
            return _features.mean_features(_features.read_responses([Path(responses)]))
    return _features.mean_features((model, text) for model, text in _cells(responses, ("model", "response")))


def _cells(rows: Iterable[Mapping[str, object]], keys: Sequence[str]) -> Iterator[list[str]]:
    remedy = f"Give a path, or dicts with {', '.join(keys)}."
    if not isinstance(rows, Iterable):
        raise EvalkitError(f"a {type(rows).__name__} holds no rows. {remedy}")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise EvalkitError(f"row {number} is a {type(row).__name__}. {remedy}")
        values = [row.get(key) for key in keys]
        for key, value in zip(keys, values, strict=True):
            # A data frame marks a gap with NaN, which must not become a model named "nan".
            if not isinstance(value, str) and (not isinstance(value, Real) or isnan(value)):
                raise EvalkitError(f"row {number} has no text for {key}. {remedy}")
        yield [str(value) for value in values]
