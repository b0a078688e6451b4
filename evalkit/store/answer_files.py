"""The files that hold answers to a test, known by their shape. No sandbox may see one, of whichever run."""

import re
from pathlib import Path

from evalkit.bundled import ROOT
from evalkit.store import home

CACHE_SUFFIX = ".calls.db"
TREES_SUFFIX = ".trees.db"

_ANSWER_FOLDERS = ("truth", "scores")
_REPORT = re.compile(rb'<meta name="generator" content="evalkit')
_RUN_RECORD = re.compile(rb'"kind"\s*:\s*"(persona|bench|study)"')
_DATASET = [
    re.compile(key) for key in (rb'"repo"\s*:', rb'"number"\s*:', rb'"(comments|revisions)"\s*:\s*\[')
]


def fixed_places() -> list[Path]:
    """Return where such files lie outside any run's folder."""
    return [ROOT / "truth", home.history(), home.shared_verdicts()]


def is_report(path: Path) -> bool:
    return _has_marks(path, _REPORT)


def recognised(path: Path) -> str | None:
    """Say in words what this file is, if it is one that holds answers."""
    if CACHE_SUFFIX in path.name:
        return "a call cache"
    if path.name.endswith((".hunks.jsonl", ".pull.jsonl", TREES_SUFFIX)):
        return "a run's blind input, where a later hunk may hold the fix for an earlier one"
    for folder in path.parents[:2]:
        if folder.name in _ANSWER_FOLDERS and (path.suffix == ".jsonl" or any(folder.glob("*.jsonl"))):
            return f"part of a run's {folder.name}"
    if path.suffix == ".html" and is_report(path):
        return "a report, which holds the truth"
    if path.name == "run.json" and _has_marks(path, _RUN_RECORD):
        return "the record of a run"
    if path.suffix == ".jsonl" and _has_marks(path, *_DATASET):
        return "a dataset, which holds the truth"
    return None


def _has_marks(path: Path, *marks: re.Pattern[bytes]) -> bool:
    with path.open("rb") as file:
        start = file.read(16 * 1024)
    return all(mark.search(start) for mark in marks)
