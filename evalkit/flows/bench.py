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
from evalkit.models.kinds import refuse_withheld_keys
from evalkit.models.model import ModelSettings
from evalkit.notices import Notice, Stage, announce
from evalkit.persona.sources.table import source_secrets
from evalkit.report.bench.features import write_features_csv
from evalkit.report.bench.ratings import write_ratings_csv
from evalkit.report.pages import write_report


def run(job: BenchSettings, notices: Sequence[Notice] = ()) -> BenchRun:
    """Run a bench, and leave its files and its report.html in its folder."""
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
        idle = announce([*notices, *idle_flags(bench, job)])
        record = run_bench(bench, job, source_secrets(), fresh, idle)
        write_ratings_csv(folder.ratings, record.ratings, record.style)
        write_features_csv(folder.features, record.features)
        write_report(folder.root, record)
        if not (record.failed_answers or record.failed_verdicts):
            folder.mark_complete()
    announce(notice for notice in record.notices if notice.stage is not Stage.SETTINGS)
    return record


def dry_run(job: BenchSettings, notices: Sequence[Notice] = ()) -> BenchEstimate:
    _require_one_bench(job)
    with TemporaryDirectory() as scratch:
        bench = _checked(job.file or unpack_example(Path(scratch)), job)
        expected = estimate(bench, job, source_secrets())
    return expected.replace(notices=announce([*notices, *idle_flags(bench, job), *expected.notices]))


def _require_one_bench(settings: BenchSettings) -> None:
    if settings.example == (settings.file is not None):
        raise UsageError("give either a BENCH.toml or --example. To start: evalkit bench run --example")


def _checked(file: Path, settings: BenchSettings) -> Bench:
    bench = read_bench(file, settings.allow)
    refuse_withheld_keys(bench.path, bench.entries, ModelSettings(withheld=source_secrets()))
    BenchFolder(settings.outdir).refuse_inputs(inputs(bench, settings))
    return bench
