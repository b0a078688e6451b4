"""`evalkit persona-eval`"""

from evalkit.cli import output
from evalkit.cli.flags import takes
from evalkit.logs import log
from evalkit.notices import Notice
from evalkit.persona.settings import PersonaSettings


@takes(PersonaSettings)
def command(
    settings: PersonaSettings,
    notices: list[Notice],
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """Count how many of a real reviewer's comments a model, an agent or a bot raises unaided.

    The same command again resumes, and repeats no finished call.

    \b
    Examples:
      evalkit persona-eval --example
      evalkit persona-eval --example-bugs
      evalkit persona-eval --repo acme/api --reviewer alice --last 10 --persona alice.md \\
        --review-model llama:model.gguf --judge-model ollama:qwen2.5-coder:14b
      evalkit persona-eval --dataset team.jsonl --task pr --review-cmd ./reviewer --judge-model overlap
    """
    from evalkit.flows.persona import estimate_persona_eval, run_persona_eval
    from evalkit.persona.gates import shortfall

    if settings.dry_run:
        from evalkit.report.persona.summary import print_estimate

        (output.print_json if as_json else print_estimate)(estimate_persona_eval(settings, notices))
        return

    from evalkit.store.run_folder import RunFolder

    record = run_persona_eval(settings, notices)
    if as_json:
        output.print_json(record.summary)
        log.info(f"Report: {RunFolder(settings.outdir).report}")
    else:
        from evalkit.report.persona.summary import print_run

        print_run(record, settings.outdir, fresh=settings.fresh)
    if error := shortfall(record.summary, settings):
        raise error
