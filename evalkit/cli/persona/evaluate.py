"""`evalkit persona-eval`"""

from evalkit.cli import flags, output
from evalkit.cli.specs import takes
from evalkit.logs import log
from evalkit.persona.settings import PersonaSettings


@takes(
    PersonaSettings,
    "example",
    flags.SOURCE,
    flags.TASK,
    flags.REVIEWER,
    flags.AGENT,
    "clone posted_by findings",
    flags.JUDGE,
    "outdir controls clean min_recall min_precision max_false_alarms",
    "dry_run refresh context check_judge calibration",
    flags.CALLS,
    flags.UNDER_TEST,
)
def command(
    spec: PersonaSettings,
    warnings: list[str],
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Count how many of a real reviewer's comments a model, an agent or a bot raises unaided.

    The same command again resumes, and repeats no finished call.

    \b
    Examples:
      evalkit persona-eval --example
      evalkit persona-eval --repo acme/api --reviewer alice --last 10 --persona alice.md \\
        --review-model llama:model.gguf --judge-model ollama:qwen2.5-coder:14b
      evalkit persona-eval --dataset team.jsonl --task pr --review-cmd ./reviewer --judge-model overlap
    """
    from evalkit.flows.persona import estimate_persona_eval, run_persona_eval, shortfall

    if spec.dry_run:
        from evalkit.report.persona.summary import print_estimate

        (output.print_json if as_json else print_estimate)(estimate_persona_eval(spec, warnings))
        return

    from evalkit.store.run_folder import RunFolder

    record = run_persona_eval(spec, warnings)
    if as_json:
        output.print_json(record.summary)
        log.info(f"Report: {RunFolder(spec.outdir).report}")
    else:
        from evalkit.report.persona.summary import print_run

        print_run(record, spec.outdir, fresh=spec.fresh)
    if error := shortfall(record.summary, spec):
        raise error
