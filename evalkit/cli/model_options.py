"""The flags that choose and tune the persona eval's reviewer and judge."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option

from evalkit.cli.options import a_number, sandbox_settings
from evalkit.errors import UsageError

if TYPE_CHECKING:
    from evalkit.models.spec import ModelSpec
    from evalkit.persona.jobs import JudgeChoice, ReviewJob

REVIEW_CHARS = 4000
CONTEXT_CHARS = 48_000
_DEMO_TOKENS = 48  # llama:demo repeats itself until it is stopped

ReviewCmd = Annotated[
    str | None,
    Option(
        "--review-cmd", envvar="REVIEW_CMD", help="The reviewer: a shell command, stdin to stdout, sandboxed."
    ),
]
ReviewModel = Annotated[
    str | None,
    Option(
        "--review-model",
        help="The reviewer: llama:FILE.gguf, llama:demo, openai:, anthropic: or ollama:NAME.",
    ),
]
BrokerCmd = Annotated[
    str | None, Option("--broker-cmd", help="The reviewer: a command that you trust. It runs on the host.")
]
ReviewPrompt = Annotated[Path | None, Option("--review-prompt", help="Your own prompt for the reviewer.")]
ContextChars = Annotated[
    int, Option("--context-chars", min=0, help="The most characters of the PR shown around a hunk.")
]
MaxTokens = Annotated[int | None, Option("--max-tokens", min=1, help="The most tokens in one review.")]
Temperature = Annotated[
    float | None,
    Option(
        "--temperature",
        min=0,
        max=2,
        callback=a_number,
        help="The reviewer's. Unset: greedy for a GGUF, else the provider's.",
    ),
]

JudgeCmd = Annotated[
    str | None, Option("--judge-cmd", envvar="JUDGE_CMD", help="The judge: a shell command, run on the host.")
]
JudgeModel = Annotated[str | None, Option("--judge-model", help="The judge: a model, or overlap.")]
JudgePrompts = Annotated[
    Path | None, Option("--judge-prompts", help="A folder with your own triage.md, match.md or both.")
]
CheckJudge = Annotated[
    bool | None,
    Option(
        "--check-judge/--no-check-judge", help="Test the judge on known pairs first. Default: for a model."
    ),
]
CalibrationFile = Annotated[
    Path | None,
    Option("--calibration", help="From `calibrate --out`: adds a recall corrected for the judge."),
]
ReviewChars = Annotated[int, Option("--review-chars", min=100, help="How much of a review the judge reads.")]
Controls = Annotated[
    Literal["none", "basic", "full"],
    Option(
        "--controls", help="basic: a sample of decoys and chance. full: all, and the model without persona."
    ),
]


def from_environment(context: Context, parameter: str) -> bool:
    source = context.get_parameter_source(parameter)
    return source is not None and source.name == "ENVIRONMENT"


def chosen_model(context: Context, *parameters: str) -> "ModelSpec | None":
    """The one model that these parameters name. A flag beats another's environment variable."""
    from evalkit.models.spec import parse_command, parse_model

    given = [name for name in parameters if context.params[name] is not None]
    given = [name for name in given if not from_environment(context, name)] or given
    if len(given) > 1:
        raise UsageError(f"{' and '.join(map(_flag, given))} each name a model. Keep one.")
    if not given:
        return None
    text = context.params[given[0]]
    spec = parse_model(text) if given[0].endswith("model") else parse_command(text)
    return (
        spec.model_copy(update={"kind": "broker"})
        if given[0] == "broker_cmd" and spec.kind == "command"
        else spec
    )


def review_job(
    context: Context, default: "ModelSpec | None" = None, *, may_assert: bool = False
) -> "ReviewJob":
    """From the command's flags, with no PRs yet."""
    from evalkit.models.model import ModelSettings
    from evalkit.persona.jobs import ReviewJob

    flags = context.params
    model = chosen_model(context, "review_cmd", "review_model", "broker_cmd") or default
    if model is None:
        raise UsageError("no model is named to review. Pass --review-model llama:FILE.gguf, or --review-cmd.")
    sandbox = sandbox_settings(
        *(flags[name] for name in ("sandbox", "image", "mount", "gpu", "memory", "probe"))
    )
    return ReviewJob(
        model=model,
        settings=ModelSettings(
            sandbox=sandbox.model_copy(update={"may_assert": may_assert}),
            **{name: flags[name] for name in ("timeout", "jobs", "context_tokens", "ray")},
        ),
        prompt=flags["review_prompt"],
        max_tokens=flags["max_tokens"] or (_DEMO_TOKENS if model.name == "llama:demo" else None),
        **{
            name: flags[name]
            for name in ("persona", "controls", "review_chars", "context_chars", "temperature")
        },
    )


def judge_choice(context: Context, default: "ModelSpec | None" = None) -> "JudgeChoice":
    """From the command's flags. A reviewer's image and mounts are not the judge's."""
    from evalkit.isolation.sandbox import SandboxSettings
    from evalkit.models.model import ModelSettings
    from evalkit.persona.jobs import JudgeChoice

    flags = context.params
    model = chosen_model(context, "judge_cmd", "judge_model") or default
    if model is None:
        raise UsageError(
            "no judge is named. Pass --judge-model or --judge-cmd; overlap is a rough model, offline."
        )
    return JudgeChoice(
        model=model,
        settings=ModelSettings(
            sandbox=SandboxSettings(backend=flags["sandbox"], gpu=flags["gpu"], memory_mib=flags["memory"]),
            **{name: flags[name] for name in ("timeout", "jobs", "context_tokens")},
        ),
        prompts=flags["judge_prompts"],
        review_chars=flags["review_chars"],
    )


def _flag(parameter: str) -> str:
    return "--" + parameter.replace("_", "-")
