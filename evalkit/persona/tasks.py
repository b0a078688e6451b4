"""The tasks that a reviewer can be given, and what the rest of evalkit may know about each.

What a task does is in the three zones: each has a protocol and a table in its own `tasks.py`.
"""

from dataclasses import dataclass
from typing import Literal

TaskName = Literal["hunk", "pr"]


@dataclass(frozen=True)
class Task:
    """The facts about one task. Code asks for the fact that it needs, and never for the task's name."""

    name: TaskName
    noun: str  # what one review is of
    blind_suffix: str  # of a PR's blind file
    has_findings: bool  # a review is a list of findings, so there is a precision
    has_decoys: bool  # uncommented code is reviewed too, so there is a rate of false alarms
    has_twins: bool  # a bug's change is also reviewed with that bug repaired, as a control
    has_context: bool  # the rest of the PR may be shown beside what is reviewed
    context_chars: int | None  # the default of --context-chars
    call_files: tuple[str, ...]  # names that, on a command line, mean a file in the call's own folder
    demo_tokens: int  # llama:demo repeats itself until it is stopped


HUNKS = Task(
    name="hunk",
    noun="hunk",
    blind_suffix=".hunks.jsonl",
    has_findings=False,
    has_decoys=True,
    has_twins=False,
    has_context=True,
    context_chars=48_000,
    call_files=(),
    demo_tokens=48,
)
WHOLE_PULLS = Task(
    name="pr",
    noun="diff",
    blind_suffix=".pull.jsonl",
    has_findings=True,
    has_decoys=False,
    has_twins=True,
    has_context=False,
    context_chars=None,
    call_files=("pull.json", "change.diff", "persona.md"),
    demo_tokens=400,
)
TASKS = {task.name: task for task in (HUNKS, WHOLE_PULLS)}
