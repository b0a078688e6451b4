"""The flags that name the model which writes a persona, or a bench's questions."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from evalkit.call_settings import MODEL_FORMS, MODEL_OPTIONS
from evalkit.errors import UsageError

if TYPE_CHECKING:
    from evalkit.models.spec import ModelSpec

WriterModel = Annotated[
    str | None, Option("--model", metavar="MODEL", help=f"The model that writes: {MODEL_FORMS}.")
]
WriterCmd = Annotated[
    str | None,
    Option(
        "--cmd",
        metavar="COMMAND",
        help="The writer as a shell command, stdin to stdout. It runs with no sandbox.",
    ),
]
WriterOptions = Annotated[
    list[str] | None,
    Option("--model-option", metavar="KEY=VALUE", help=f"A setting of the writer: {MODEL_OPTIONS}"),
]
Force = Annotated[bool, Option("--force", help="Replace the --out file if it exists.")]


def writer_of(model: WriterModel, cmd: WriterCmd, options: WriterOptions) -> "ModelSpec":
    from evalkit.models.options import ModelOptions
    from evalkit.models.spec import parse_command, parse_model

    if (model is None) == (cmd is None):
        raise UsageError("one model must do the writing. Pass either --model or --cmd.")
    writer = parse_command(cmd or "") if model is None else parse_model(model)
    return writer.with_options(ModelOptions.parse(options or (), "--model-option"))
