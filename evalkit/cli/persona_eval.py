from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from evalkit.cli import model_options as models
from evalkit.cli import options
from evalkit.errors import GateError, IncompleteError, UsageError

if TYPE_CHECKING:
    from evalkit.persona.evaluation import Evaluation
    from evalkit.persona.jobs import PrepJob
    from evalkit.persona.results import Summary


def command(
    context: Context,
    example: Annotated[
        bool, Option("--example", help="Use the bundled PRs, persona, reviewer and judge for all not named.")
    ] = False,
    org: options.Org = None,
    repo: options.Repo = None,
    reviewer: options.Reviewer = None,
    prs: Annotated[
        str | None, Option("--prs", envvar="PRS", help="Numbers or URLs, with spaces or commas between.")
    ] = None,
    last: Annotated[
        int | None, Option("--last", min=1, help="The N latest merged PRs that the reviewer commented on.")
    ] = None,
    persona: options.Persona = None,
    review_cmd: models.ReviewCmd = None,
    review_model: models.ReviewModel = None,
    broker_cmd: models.BrokerCmd = None,
    judge_cmd: models.JudgeCmd = None,
    judge_model: models.JudgeModel = None,
    outdir: Annotated[Path, Option("--outdir", envvar="OUTDIR", help="The run's folder.")] = Path("eval-run"),
    controls: models.Controls = "basic",
    min_recall: Annotated[
        float | None,
        Option("--min-recall", min=0, max=1, callback=options.a_number, help="Exit 3 below this share."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Prepare, then only count calls and tokens.")] = False,
    refresh: options.Refresh = False,
    github_url: options.GitHubUrl = None,
    context_kind: options.ContextKind = "pr",
    check_judge: models.CheckJudge = None,
    calibration: models.CalibrationFile = None,
    sandbox: options.SandboxKind = "auto",
    image: options.Image = None,
    mount: options.Mounts = None,
    gpu: options.Gpu = False,
    memory: options.Memory = None,
    probe: options.Probes = None,
    timeout: options.Timeout = 600,
    jobs: options.Jobs = 1,
    ray: options.Ray = None,
    review_prompt: models.ReviewPrompt = None,
    judge_prompts: models.JudgePrompts = None,
    review_chars: models.ReviewChars = models.REVIEW_CHARS,
    context_chars: models.ContextChars = models.CONTEXT_CHARS,
    context_tokens: options.ContextTokens = 8192,
    max_tokens: models.MaxTokens = None,
    temperature: models.Temperature = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Count how many of a real reviewer's comments a persona raises unaided.

    \b
    Examples:
      evalkit persona-eval --example
      evalkit persona-eval --repo acme/api --reviewer alice --last 10 --persona alice.md \\
        --review-model llama:model.gguf --judge-model ollama:qwen2.5-coder:14b
    """
    from evalkit.logs import log
    from evalkit.persona.evaluation import evaluate, prepare
    from evalkit.report.recall import print_estimate, print_run
    from evalkit.store.locks import sole_writer

    evaluation = _evaluation(context)
    with sole_writer(outdir, folder=True):
        if dry_run:
            from evalkit.persona.estimate import estimate

            cost = estimate(*prepare(evaluation)[1:])
            (options.print_json if as_json else print_estimate)(cost)
            return
        record = evaluate(evaluation)

        from evalkit.report.pages import write_report

        report = write_report(outdir, record)
    if as_json:
        options.print_json(record.summary)
        log.info(f"Report: {report}")
    else:
        print_run(record, report)
    _gate(record.summary, min_recall)


def _evaluation(context: Context) -> "Evaluation":
    from evalkit.models.spec import parse_model
    from evalkit.persona import example
    from evalkit.persona.evaluation import Evaluation
    from evalkit.persona.jobs import JudgeJob

    flags = context.params
    prep = _prep_job(context)
    baseline = example.reviewer(own_image=bool(flags["image"])) if flags["example"] else None
    review = models.review_job(context, baseline)
    judge = JudgeJob(
        judge=models.judge_choice(context, parse_model("overlap") if flags["example"] else None),
        check_judge=flags["check_judge"],
        controls=flags["controls"],
        calibration=flags["calibration"],
    )
    return Evaluation(prep, review, judge, (example.BASELINE_NOTE,) if review.model == baseline else ())


def _prep_job(context: Context) -> "PrepJob":
    from evalkit.persona import example
    from evalkit.persona.jobs import PrepJob
    from evalkit.persona.targets import parse_pulls, parse_repository

    flags = dict(context.params)
    bundled = flags["example"] and (not flags["repo"] or models.from_environment(context, "repo"))
    if models.from_environment(context, "prs") and (bundled or flags["last"]):
        flags["prs"] = None
    repository = None if bundled else parse_repository(flags["org"], flags["repo"])
    if flags["prs"] is not None and flags["last"]:
        raise UsageError("--prs and --last both choose the PRs. Keep one.")
    if not bundled and not flags["reviewer"]:
        raise UsageError(
            f"no reviewer is named. Pass --reviewer; see: evalkit persona reviewers --repo {repository}"
        )
    if not bundled and flags["prs"] is None and not flags["last"]:
        raise UsageError('no pull request is named. Pass --prs "1201 1207", or --last 10.')
    return PrepJob(
        outdir=flags["outdir"],
        example=bundled,
        repository=repository,
        reviewer=None if bundled else flags["reviewer"],
        prs=() if flags["prs"] is None else tuple(parse_pulls(flags["prs"], repository)),
        last=flags["last"],
        github_url=flags["github_url"],
        context=flags["context_kind"],
        persona=flags["persona"] or (example.persona("careful") if flags["example"] else None),
        refresh=flags["refresh"],
    )


def _gate(summary: "Summary", min_recall: float | None) -> None:
    if summary.failed_calls:
        raise IncompleteError.of(summary.failed_calls, summary.first_error)
    if min_recall is None:
        return
    if summary.recall is None:
        raise GateError("there is no recall to hold to --min-recall: no comment is substantive. Add PRs.")
    if summary.recall < min_recall:
        raise GateError(
            f"recall is {summary.recall:.3f} ({summary.matched} of {summary.substantive}), "
            f"below --min-recall {min_recall:g}. The report shows what was missed."
        )
