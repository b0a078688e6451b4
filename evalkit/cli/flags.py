"""From a command line to settings. A command names the settings that it takes, and gets a flag for each."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Annotated, Any, get_args, get_origin

from typer import Context, Option
from typer.core import TyperCommand

from evalkit.cli.headings import write_flags
from evalkit.notices import Stage, announce
from evalkit.persona.settings import EXAMPLES, JUDGES, REVIEWERS, SourceSettings
from evalkit.settings import Declaration, Settings, flag

_REPEATED = "evalkit.repeated"
_RIVALS = ((*REVIEWERS, "posted_by", "findings"), JUDGES, ("prs", "last"))
_OF_GITHUB = {"org", "repo", "reviewer", "prs"}

Command = Callable[..., None]


class SettingsCommand(TyperCommand):
    """A command that warns of a flag which takes one value and was given several. The parser would not."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = list(args)
        rest = super().parse_args(ctx, args)
        ctx.meta[_REPEATED] = [
            Stage.SETTINGS.warning(
                "repeated_flag", f"{option.opts[0]} is given {count} times. Only the last has an effect."
            )
            for option, count in Counter(self.make_parser(ctx).parse_args(args=given)[2]).items()
            if count > 1 and not (option.multiple or getattr(option, "is_flag", True))
        ]
        return rest

    def format_options(self, ctx: Any, formatter: Any) -> None:
        if not write_flags(self, ctx, formatter, getattr(self.callback, "declarations", {})):
            super().format_options(ctx, formatter)

    def invoke(self, ctx: Any) -> Any:
        if "notices" not in inspect.signature(inspect.unwrap(self.callback or print)).parameters:
            announce(ctx.meta[_REPEATED])
        return super().invoke(ctx)


def takes(
    kind: type[Settings],
    *groups: type[Settings] | str,
    without: str = "",
    differences: Mapping[str, Mapping[str, Any]] = {},
    **defaults: Any,
) -> Callable[[Command], Command]:
    """Give a command the flags of some settings. It gets their values as `settings`, which is a `kind`.

    A group is a class of settings, or names with spaces between. With no group, all of `kind` is taken.
    `differences` changes parts of a declaration for this command, and `defaults` its default:

        @takes(PersonaSettings, SourceSettings, "persona", without="example", outdir=Path())

    A command with a `notices` parameter gets the warnings about its command line, to put in its result.
    """
    names = [
        name
        for group in groups or (kind,)
        for name in (group.split() if isinstance(group, str) else group.declarations())
        if name not in without.split()
    ]
    taken = {name: replace(kind.declarations()[name], **differences.get(name, {})) for name in names}

    def decorate(command: Command) -> Command:
        own = dict(inspect.signature(command).parameters)

        @wraps(command)
        def called(command_line: Context, **values: Any) -> None:
            given = _given(command_line, {name: values.pop(name) for name in taken})
            notices = {"notices": command_line.meta[_REPEATED]} if "notices" in own else {}
            command(settings=kind(**defaults | given, named=tuple(given)), **notices, **values)

        keyword, types = inspect.Parameter.KEYWORD_ONLY, kind.types()
        generated = [
            inspect.Parameter(
                name,
                keyword,
                default=None if getattr(kind, name) == () else defaults.get(name, getattr(kind, name)),
                annotation=_option(name, types[name], declared),
            )
            for name, declared in taken.items()
        ]
        rest = [own[name].replace(kind=keyword) for name in own if name not in ("settings", "notices")]
        parameters = [inspect.Parameter("command_line", keyword, annotation=Context), *generated, *rest]
        called.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        vars(called).update(__signature__=inspect.Signature(parameters), declarations=taken)
        return called

    return decorate


def _option(name: str, kind: Any, declared: Declaration) -> object:
    option = Option(
        *(declared.flags or [flag(name)]),
        help=declared.help,
        envvar=declared.variable,
        metavar=declared.metavar,
        min=declared.least,
        max=declared.most,
    )
    if get_origin(kind) is tuple:
        kind = list[get_args(kind)[0]] | None  # type: ignore[misc]
    return Annotated[kind, option]


def _given(command_line: Context, values: dict[str, Any]) -> dict[str, Any]:
    """Return the values that came from a flag or a variable.

    A variable was set for every command, and a flag for this one. So a variable gives way to a rival's flag.
    """
    sources = {name: getattr(command_line.get_parameter_source(name), "name", None) for name in values}
    typed = {name for name, source in sources.items() if source == "COMMANDLINE"}
    beaten = {name for rivals in _RIVALS if typed.intersection(rivals) for name in rivals}
    is_example = typed.intersection(EXAMPLES) and "repo" not in typed
    if is_example or typed.intersection(SourceSettings.source_settings()):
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
