"""From a command line to a spec. A command names the settings that it takes, and gets them as `spec`."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import Field, fields
from functools import wraps
from typing import Annotated, Any, get_args, get_origin

from typer import Context, Option
from typer.core import TyperCommand

from evalkit.cli.flags import FLAGS, Flag
from evalkit.cli.headings import write_flags
from evalkit.logs import warn
from evalkit.settings import RunSettings, flag

_REPEATED = "evalkit.repeated"
_RIVALS = (
    ("review_cmd", "review_model", "broker_cmd", "posted_by", "findings"),
    ("judge_cmd", "judge_model"),
    ("prs", "last"),
)
_OF_GITHUB = {"org", "repo", "reviewer", "prs"}


class SettingsCommand(TyperCommand):
    """It warns of a flag that takes one value and was given several. The parser keeps the last in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = list(args)
        rest = super().parse_args(ctx, args)
        ctx.meta[_REPEATED] = [
            f"{one.opts[0]} is given {count} times. Only the last has an effect."
            for one, count in Counter(self.make_parser(ctx).parse_args(args=given)[2]).items()
            if count > 1 and not (one.multiple or getattr(one, "is_flag", True))
        ]
        return rest

    def format_options(self, ctx: Any, formatter: Any) -> None:
        if not write_flags(self, ctx, formatter):
            super().format_options(ctx, formatter)

    def invoke(self, ctx: Any) -> Any:
        if "warnings" not in inspect.signature(inspect.unwrap(self.callback or print)).parameters:
            warn(ctx.meta[_REPEATED])
        return super().invoke(ctx)


def takes(
    kind: type[RunSettings], *names: str, flags: Mapping[str, Flag] = {}, **defaults: Any
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """`names` are settings, with spaces between. `flags` and `defaults` are where this command differs.

    A command with a `warnings` parameter gets those about the command line, to put in its result.
    """
    known = {one.name: one for one in fields(kind)}
    taken = list(dict.fromkeys(" ".join(names).split()))

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = dict(inspect.signature(command).parameters)

        @wraps(command)
        def called(command_line: Context, **values: Any) -> None:
            settings = _settings(command_line, {name: values.pop(name) for name in taken})
            warnings = {"warnings": command_line.meta[_REPEATED]} if "warnings" in own else {}
            command(spec=kind(**defaults | settings), **warnings, **values)

        keyword = inspect.Parameter.KEYWORD_ONLY
        generated = [
            inspect.Parameter(
                name,
                keyword,
                default=None if known[name].default == () else defaults.get(name, known[name].default),
                annotation=_option(known[name], flags.get(name) or FLAGS[name]),
            )
            for name in taken
        ]
        rest = [one.replace(kind=keyword) for name, one in own.items() if name not in ("spec", "warnings")]
        parameters = [inspect.Parameter("command_line", keyword, annotation=Context), *generated, *rest]
        called.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        called.__annotations__ = {one.name: one.annotation for one in parameters}
        return called

    return decorate


def _option(setting: "Field[object]", how: Flag) -> object:
    option = Option(
        *(how.names or [flag(setting.name)]),
        help=how.help,
        envvar=how.variable,
        metavar=how.metavar,
        min=setting.metadata.get("least"),
        max=setting.metadata.get("most"),
    )
    kind: Any = setting.type
    if get_origin(kind) is tuple:
        kind = list[get_args(kind)[0]] | None  # type: ignore[misc]
    return Annotated[kind, option]


def _settings(command_line: Context, values: dict[str, Any]) -> dict[str, Any]:
    """A variable was set for every command, and a flag for this one. So the flag's rivals give way."""
    sources = {name: getattr(command_line.get_parameter_source(name), "name", None) for name in values}
    typed = {name for name, source in sources.items() if source == "COMMANDLINE"}
    beaten = {name for rivals in _RIVALS if typed.intersection(rivals) for name in rivals}
    if "dataset" in typed or ("example" in typed and "repo" not in typed):
        beaten |= _OF_GITHUB
    if typed & {"posted_by", "findings"}:
        beaten.add("persona")
    if "/" in (values.get("repo") or ""):
        beaten.add("org")
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in values.items()
        if name in typed or (sources[name] == "ENVIRONMENT" and name not in beaten)
    }
