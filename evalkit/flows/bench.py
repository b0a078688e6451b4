"""A bench run, as the command and the API both make it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from evalkit.bench.run.config import Bench, read_bench
from evalkit.bench.run.estimate import BenchEstimate, estimate
from evalkit.bench.run.evaluation import idle_flags, inputs, run_bench
from evalkit.bench.run.folder import BenchFolder, unpack_example
from evalkit.bench.run.results import BenchRun
from evalkit.bench.settings import BenchSettings
from evalkit.errors import EvalkitError, UsageError
from evalkit.notices import Notice, Stage, announce
from evalkit.report.bench.features import write_features_csv
from evalkit.report.bench.ratings import write_ratings_csv
from evalkit.report.pages import write_report


def run(job: BenchSettings, warnings: Sequence[str] = ()) -> BenchRun:
    """It leaves the run's files and its report.html in the spec's folder."""
    folder = BenchFolder(job.outdir)
    _require_one_bench(job)
    try:
        bench = _checked(job.file, job) if job.file else None
    except UsageError:
        raise
    except EvalkitError:
        if folder.record.exists():  # this was a rerun, and it has failed
            with suppress(EvalkitError), folder.running(fresh=False):
                raise
        raise
    with folder.running(fresh=job.fresh) as fresh:
        bench = bench or _checked(unpack_example(job.outdir / "example"), job)
        idle = announce(_settings_notices(bench, job, warnings))
        record = run_bench(bench, job, fresh, idle)
        write_ratings_csv(folder.ratings, record.ratings, record.style)
        write_features_csv(folder.features, record.features)
        write_report(folder.root, record)
        if not (record.failed_answers or record.failed_verdicts):
            folder.mark_complete()
    announce(notice for notice in record.notices if notice.stage is not Stage.SETTINGS)
    return record


def dry_run(job: BenchSettings, warnings: Sequence[str] = ()) -> BenchEstimate:
    _require_one_bench(job)
    with TemporaryDirectory() as scratch:
        bench = _checked(job.file or unpack_example(Path(scratch)), job)
        expected = estimate(bench, job)
    return expected.replace(notices=announce([*_settings_notices(bench, job, warnings), *expected.notices]))


def _settings_notices(bench: Bench, job: BenchSettings, warnings: Sequence[str]) -> list[Notice]:
    return [
        *(Stage.SETTINGS.warning("repeated_flag", text) for text in warnings),
        *(Stage.SETTINGS.warning("no_effect", text) for text in idle_flags(bench, job)),
    ]


def _require_one_bench(spec: BenchSettings) -> None:
    if spec.example == (spec.file is not None):
        raise UsageError("give either a BENCH.toml or --example. To start: evalkit bench run --example")


def _checked(file: Path, spec: BenchSettings) -> Bench:
    bench = read_bench(file)
    BenchFolder(spec.outdir).refuse_inputs(inputs(bench, spec))
    return bench
