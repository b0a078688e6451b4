"""A long --help: what most people need comes first, and the rest stands under plain headings."""

from collections.abc import Mapping
from typing import Any

from typer.core import TyperGroup

from evalkit.settings import Declaration, Heading

FIRST = "Most runs need only these"

_LEADS = {
    "persona-eval": "repo reviewer last review_model judge_model",
    "study": "example outdir dry_run max_cost jobs",
    "review-diff": "like base staged form fail_on_findings",
    "prep": "repo reviewer prs persona outdir",
    "review": "persona review_model review_cmd",
    "judge": "judge_model judge_cmd labels",
    "calibrate": "judge_model judge_cmd out",
    "dataset build": "repo last out",
    "dataset mine": "out since last evidence judge_model",
    "persona extract": "repo reviewer model out",
    "persona improve": "dataset persona out budget review_model judge_model model",
    "bench run": "example outdir dry_run max_cost style_control",
    "bench write-questions": "trait definition count out model",
}

# The options that are no settings. A setting declares its own heading.
_OPTIONS = {
    Heading.PULLS: "before comments quiet_prs",
    Heading.WRITER: "model cmd model_option max_chars",
    Heading.OUTPUT: "outdir out append force form as_json verbose help",
}
_COMMANDS = {
    "Evaluate": "persona-eval study compare bench",
    "Use what you measured": "review-diff",
    "Prepare": "persona dataset",
    "Look at runs": "report history baseline",
    "Check the judge and this machine": "label pairs calibrate audit doctor tools",
    "One stage at a time": "prep review judge",
}

_Row = tuple[str, str]


def write_flags(command: Any, ctx: Any, formatter: Any, settings: Mapping[str, Declaration]) -> bool:
    """Write a command's flags under headings. For a short help, write nothing and return False."""
    name = " ".join(context.command.name for context in (ctx.parent, ctx) if context and context.parent)
    if name not in _LEADS:
        return False
    params = command.get_params(ctx)
    arguments = " ".join(param.name for param in params if param.param_type_name == "argument")
    headings = {"Arguments": arguments, FIRST: _LEADS[name]}
    for heading in Heading:
        declared = [setting for setting in settings if settings[setting].heading is heading]
        headings[heading] = " ".join([*declared, _OPTIONS.get(heading, "")])
    rows = {param.name: row for param in params if (row := param.get_help_record(ctx))}
    _write(formatter, rows, headings)
    return True


class Root(TyperGroup):
    """The `evalkit` command itself, whose help lists the commands under headings."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = {name: (name, command.get_short_help_str(200)) for name, command in self.commands.items()}
        _write(formatter, rows, _COMMANDS)


def _write(formatter: Any, rows: dict[str, _Row], headings: Mapping[str, str]) -> None:
    """Write each row under the first heading that names it."""
    for heading, names in (*headings.items(), ("Other", " ".join(rows))):
        if found := [rows.pop(name) for name in names.split() if name in rows]:
            with formatter.section(heading):
                formatter.write_dl(found)
