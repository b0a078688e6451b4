"""`evalkit bench run`"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from evalkit.cli import options, rating_options
from evalkit.errors import IncompleteError, UsageError


def command(
    file: Annotated[
        Path | None, Argument(metavar="BENCH.toml", help="Names the anchor, the models and the judges.")
    ] = None,
    outdir: Annotated[
        Path, Option("--outdir", envvar="OUTDIR", help="Where the run is kept, and resumed from.")
    ] = Path("bench-run"),
    example: Annotated[
        bool, Option("--example", help="Run the bundled example: rule-based models, no download.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the calls and tokens to expect.")] = False,
    max_tokens: Annotated[
        int, Option("--max-tokens", min=1, help="The token limit of an answer. A command sets its own.")
    ] = 2048,
    judge_prompt: Annotated[
        Path | None, Option("--judge-prompt", metavar="FILE", help="Your own prompt for the judges.")
    ] = None,
    seed: rating_options.Seed = 0,
    resamples: rating_options.Resamples = 1000,
    resample: rating_options.Resample = "verdicts",
    sandbox: options.SandboxKind = "auto",
    image: options.Image = None,
    mounts: options.Mounts = None,
    gpu: options.Gpu = False,
    memory: options.Memory = None,
    probes: options.Probes = None,
    timeout: options.Timeout = 600,
    jobs: options.Jobs = 4,
    context_tokens: options.ContextTokens = 8192,
    ray: options.Ray = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Have models answer the questions in isolation, judge the answers in pairs, and rate each trait.

    The same command again resumes, retries what failed, and calls only models that are new or changed.

    \b
    Example:
      evalkit bench run --example
      evalkit bench run BENCH.toml --outdir my-bench --dry-run
    """
    if example == (file is not None):
        raise UsageError("give either a BENCH.toml or --example. To start: evalkit bench run --example")

    from pydantic import RootModel

    from evalkit.bench.config import read_bench
    from evalkit.bench.estimate import estimate
    from evalkit.bench.example import unpack_example
    from evalkit.bench.folder import RunFolder
    from evalkit.bench.run import Choices, run_bench
    from evalkit.logs import log
    from evalkit.models.model import ModelSettings
    from evalkit.report.bench_summary import failures, print_estimate, print_run, run_json
    from evalkit.report.features import write_features_csv
    from evalkit.report.pages import write_report
    from evalkit.report.ratings import write_ratings_csv
    from evalkit.store.locks import sole_writer
    from evalkit.terminal import visible

    settings = ModelSettings(
        sandbox=options.sandbox_settings(sandbox, image, mounts, gpu, memory, probes),
        timeout=timeout,
        jobs=jobs,
        context_tokens=context_tokens,
        ray=ray,
    )
    choices = Choices(settings, judge_prompt, max_tokens, seed, resamples, resample, example)
    folder = RunFolder(outdir)
    if dry_run:
        with TemporaryDirectory() as scratch:
            expected = estimate(read_bench(file or unpack_example(Path(scratch))), folder, choices)
        if as_json:
            options.print_json(expected)
        else:
            print_estimate(expected)
        for warning in expected.warnings:
            log.warning(warning)
        return

    bench = read_bench(file) if file else None
    with sole_writer(outdir, folder=True):
        run = run_bench(bench or read_bench(unpack_example(outdir / "example")), folder, choices)
        write_ratings_csv(folder.ratings, run.ratings)
        write_features_csv(folder.features, run.features)
        report = write_report(outdir, run)
    if as_json:
        options.print_json(RootModel(run_json(run) | {"report": str(report)}))
    else:
        print_run(run)
        print(f"Report: {visible(str(report))}")
    for warning in run.warnings:
        log.warning(warning)
    if failed := failures(run):
        raise IncompleteError(failed)
