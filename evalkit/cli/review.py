from pathlib import Path
from typing import Annotated

from typer import Argument, Context

from evalkit.cli import model_options as models
from evalkit.cli import options
from evalkit.errors import IncompleteError


def command(
    context: Context,
    hunks: Annotated[Path, Argument(help="One PR's blind hunks, from `evalkit prep`.")],
    out: Annotated[Path, Argument(help="Where the reviews go. The receipt goes beside them.")],
    persona: options.Persona = None,
    review_cmd: models.ReviewCmd = None,
    review_model: models.ReviewModel = None,
    broker_cmd: models.BrokerCmd = None,
    controls: models.Controls = "basic",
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
    review_chars: models.ReviewChars = models.REVIEW_CHARS,
    context_chars: models.ContextChars = models.CONTEXT_CHARS,
    context_tokens: options.ContextTokens = 8192,
    max_tokens: models.MaxTokens = None,
    temperature: models.Temperature = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Have a model review blind hunks in a sandbox, and freeze its reviews.

    \b
    Example:
      evalkit review blind/api-12.hunks.jsonl reviews/api-12.review.jsonl \\
        --persona blind/persona.md --review-model llama:model.gguf
    """
    from evalkit.persona.jobs import ReviewFiles
    from evalkit.persona.review import zone
    from evalkit.report.recall import print_reviewed
    from evalkit.store.locks import sole_writer

    files = ReviewFiles(hunks=hunks, reviews=out)
    job = models.review_job(context, may_assert=True).model_copy(update={"pulls": (files,)})
    with sole_writer(out, folder=False):
        reviewed = zone.run(job)
    if as_json:
        options.print_json(reviewed)
    else:
        print_reviewed(reviewed, out)
    if reviewed.failed:
        raise IncompleteError.of(reviewed.failed, reviewed.first_error)
