"""The name of the reviewer under test: a model, a command, a bot or a file of findings."""

import re

from evalkit.notices import with_code
from evalkit.persona.records.results import EXAMPLE_REVIEWER, RunRecord, Summary

_LONGEST = 60
_POSTED = re.compile(r"\A(?:posted by|findings in) ")
_FOLDERS = re.compile(r"(?:^|(?<=\s)|(?<=llama:))(?:~|\.{0,2})/(?:[^\s/]+/)*(?=[^\s/])")


def is_example(summary: Summary) -> bool:
    """Return whether the run's reviewer is the example's."""
    return bool(with_code(summary.notices, EXAMPLE_REVIEWER.code))


def short_name(model: str) -> str:
    """Return a command or the path of a model without its folders, shortened if it is long."""
    name = _FOLDERS.sub("", " ".join(model.split()))
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST // 2]}…{name[1 - _LONGEST // 2 :]}"


def bare_name(model: str) -> str:
    """Return a reviewer's short name. That of a bot is its login, and that of findings is their file's."""
    return short_name(_POSTED.sub("", model))


def reviewer_name(summary: Summary) -> str:
    """Return the name of the reviewer under test, without its persona."""
    if not (model := summary.model):
        return "An unknown reviewer"
    if is_example(summary):
        return "The example’s reviewer"
    return " with ".join(bare_name(part.name) for part in (model, model.gateway) if part)


def title(record: RunRecord) -> str:
    """Return the name of the reviewer under test with its persona, such as "llama:coder.gguf as alice.md"."""
    name = reviewer_name(record.summary)
    return f"{name} as {record.persona.name}" if record.persona else name
