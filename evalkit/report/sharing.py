"""A result without its command lines, for a page, a table, a baseline or a calibration.

run.json and the terminal keep the lines. Whatever is made for sharing passes its record through
`without_commands` first, so a run that an earlier release stored is covered too.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from evalkit.models.command.public_name import public_name
from evalkit.models.model import Identity
from evalkit.notices import Notice
from evalkit.persona.compare.comparison import ComparedRun
from evalkit.persona.compare.history import HistoryEntry
from evalkit.persona.records.calibration import Calibration
from evalkit.persona.records.results import JudgeFacts
from evalkit.persona.settings import JUDGES, REVIEWERS
from evalkit.store.records import Record

R = TypeVar("R", bound=Record)

# The fields, and the stored settings, that name a reviewer or a judge. A bench has tables of them.
_NAMES: dict[type[Record], tuple[str, ...]] = {
    Identity: ("name",),
    JudgeFacts: ("name",),
    ComparedRun: ("model",),
    HistoryEntry: ("model", "judge"),
    Calibration: ("judge",),
}
_NAMING_SETTINGS = {*REVIEWERS, *JUDGES, "models", "judges"} - {"tool"}  # a preset's name is no command
# Any other text may be a message.
_CODE_AND_COMMENTS = ("body", "diff_hunk", "patch", "fix_patch", "answer_a", "answer_b")

_LEFT_OUT = "What it printed is in run.json."
# The forms in which stored messages quote a command, or its output, which may repeat any part of its line.
# Stored runs hold these forms for good, so add to them and change none.
_QUOTATIONS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"\A([^`]*)`(.*?)` (cannot start (?:in the \w+ sandbox|on this machine)): .*": lambda found: (
        f"{found[1]}`{public_name(found[2])}` {found[3]}. {_LEFT_OUT}"
    ),
    # A study's warning repeats the start of that error, which may end within the command's line.
    r"(until they are made\. The first: )`(?!.*?` cannot start [\w ]+\. ).*": r"\1the command cannot start.",
    r" Its std(?:err|out) ends: .*": f" {_LEFT_OUT}",
    r"((?:no findings can be read from the answer \(.*?\)|the agent did not finish its work)\.)"
    r" It (?:starts|says): .*": rf"\1 {_LEFT_OUT}",
    r"\sIts whole output is in .*": "",
    r"(The calibration measured )(.*)( under other rules)": lambda found: (
        found[1] + public_name(found[2]) + found[3]
    ),
    r"""--judge-cmd (?:'[^']*'|"'"|[^\s'"])+ --review-chars""": "--judge-cmd COMMAND --review-chars",
}


def without_commands(record: R) -> R:
    """Return a copy in which each command is only its program's name and a digest, without its output."""
    # A single word, such as the command `cat`, is also a part of other words.
    lines = sorted({name for name in _names_in(record) if " " in name}, key=len, reverse=True)
    shared: R = _cleaned(record, lines)
    return shared


def _names_in(value: object) -> Iterator[str]:
    if isinstance(value, Record):
        yield from filter(None, (getattr(value, field) for field in _NAMES.get(type(value), ())))
        value = dict(value)
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ():
        yield from _names_in(inner)


def _cleaned(value: Any, lines: Sequence[str]) -> Any:
    if isinstance(value, str):
        return _without_quotations(value)
    if isinstance(value, Notice):
        text = _without_quotations(value.text)
        for line in lines:  # a warning may name a reviewer or a judge in any form
            text = text.replace(line, public_name(line))
        return replace(value, text=text)
    if isinstance(value, Record):
        changes = {field: new for field, new in _cleaned_fields(value, lines) if new != getattr(value, field)}
        return value.model_copy(update=changes) if changes else value
    if type(value) is dict:
        return {key: _cleaned(inner, lines) for key, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_cleaned(inner, lines) for inner in value)
    return value


def _cleaned_fields(record: Record, lines: Sequence[str]) -> Iterator[tuple[str, object]]:
    for field, value in record:
        if field in _NAMES.get(type(record), ()):
            yield field, value and public_name(value)
        elif field == "settings" and value:
            naming = _NAMING_SETTINGS.intersection(value)
            # Any argument of a tool may be a secret. `tool_arg_sha256` stands for them.
            kept = {name: given for name, given in value.items() if not (name == "tool_arg" and given)}
            yield field, kept | {name: _public_setting(value[name]) for name in naming}
        elif field not in _CODE_AND_COMMENTS:
            yield field, _cleaned(value, lines)


def _public_setting(value: object) -> object:
    if not isinstance(value, dict):
        return value
    if isinstance(name := value.get("name"), str):
        return value | {"name": public_name(name)}
    return {entry: _public_setting(inner) for entry, inner in value.items()}


def _without_quotations(text: str) -> str:
    for pattern, public in _QUOTATIONS.items():
        text = re.sub(pattern, public, text, flags=re.DOTALL)
    return text
