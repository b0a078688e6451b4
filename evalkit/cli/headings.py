"""A long --help: what most people need comes first, and the rest stands under plain headings."""

from collections.abc import Mapping
from typing import Any

from typer.core import TyperGroup

FIRST = "Most runs need only these"

_LEADS = {
    "persona-eval": "repo reviewer last review_model judge_model",
    "study": "example outdir dry_run max_cost jobs",
    "prep": "repo reviewer prs persona outdir",
    "review": "persona review_model review_cmd",
    "judge": "judge_model judge_cmd",
    "calibrate": "judge_model judge_cmd out",
    "dataset build": "repo last out",
    "persona extract": "repo reviewer model out",
    "persona improve": "dataset persona out budget review_model judge_model model",
    "bench run": "example outdir dry_run max_cost style_control",
}

_FLAGS = {
    "The pull requests": "example dataset repo org reviewer last prs before comments github_url refresh",
    "The reviewer": "persona review_model review_cmd broker_cmd review_option review_prompt temperature "
    "max_tokens clean",
    "The task": "task context context_chars max_findings only_changed",
    "A bot or a tool, in place of a reviewer": "posted_by findings",
    "An agent": "tree clone gateway gateway_calls gateway_option",
    "The writer": "model cmd model_option max_chars",
    "The judge": "judge_model judge_cmd judge_option judge_prompts judge_prompt review_chars check_judge "
    "calibration controls",
    "The ratings": "resamples resample seed style_control",
    "Gates": "min_recall min_precision max_false_alarms",
    "Calls and cost": "dry_run max_cost jobs timeout context_tokens fresh",
    "The sandbox": "sandbox mount image memory gpu probe ray",
    "Output": "outdir out append force private form as_json verbose help",
}
_OF_A_BENCH = {"The answers": "max_tokens"}  # it has no reviewer

_COMMANDS = {
    "Evaluate": "persona-eval study compare bench",
    "Prepare": "persona dataset",
    "Look at runs": "report history baseline",
    "Check the judge and this machine": "pairs calibrate audit doctor",
    "One stage at a time": "prep review judge",
}

_Row = tuple[str, str]


def write_flags(command: Any, ctx: Any, formatter: Any) -> bool:
    """False, with nothing written, for a command whose help is short."""
    name = " ".join(one.command.name for one in (ctx.parent, ctx) if one and one.parent)
    if name not in _LEADS:
        return False
    params = command.get_params(ctx)
    arguments = " ".join(one.name for one in params if one.param_type_name == "argument")
    headings = {"Arguments": arguments, FIRST: _LEADS[name], **(_OF_A_BENCH if name == "bench run" else {})}
    rows = {one.name: row for one in params if (row := one.get_help_record(ctx))}
    _write(formatter, rows, headings | _FLAGS)
    return True


class Root(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = {name: (name, one.get_short_help_str(200)) for name, one in self.commands.items()}
        _write(formatter, rows, _COMMANDS)


def _write(formatter: Any, rows: dict[str, _Row], headings: Mapping[str, str]) -> None:
    """Each row goes under the first heading that names it."""
    for heading, names in (*headings.items(), ("Other", " ".join(rows))):
        if found := [rows.pop(name) for name in names.split() if name in rows]:
            with formatter.section(heading):
                formatter.write_dl(found)
