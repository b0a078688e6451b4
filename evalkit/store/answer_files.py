"""The files that hold answers to a test, known by their content. No sandbox may see one, of whichever run."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pydantic_core import from_json

from evalkit import limits
from evalkit.bundled import ROOT
from evalkit.store import home

CACHE_SUFFIX = ".calls.db"
TREES_SUFFIX = ".trees.db"
FAILED_OUTPUT_TITLE = "evalkit: the output of a failed call"

_BLIND = "a run's blind input, where a later hunk may hold the fix for an earlier one"
_CACHE = "a call cache"
_DATASET = "a dataset, which holds the truth"
_REPORT = "a report, which holds the truth"
_VERDICTS = "a bench's verdicts"

_ANSWER_FOLDERS = ("truth", "scores")
_HEAD_BYTES = 128 * 1024  # twice the longest report in Markdown
_LINES_READ = 5  # of a JSONL file
_MOST_KEYS = 200  # a larger object is a table, such as a tokenizer's vocabulary
_GENERATOR = b'<meta name="generator" content="evalkit'
_SQLITE = (b"SQLite format 3\0", b"\x37\x7f\x06")  # a database, and its write-ahead log
_TABLES = {
    b"CREATE TABLE calls (key TEXT PRIMARY KEY, value TEXT NOT NULL)": _CACHE,
    b"CREATE TABLE trees (id TEXT PRIMARY KEY, files BLOB)": _BLIND,
}
# It finds a labels file and the list of a run's items, whatever their keys or form.
_LABEL_ID = re.compile(rb"\b(?:match|grade|triage)-[0-9a-f]{16}\b", re.IGNORECASE)
# Each pattern is the start of a line.
_LINES = {
    re.compile(rb"\n## (?:Persona eval|Shipped bugs): (?:no )?recall"): _REPORT,
    re.compile(rb"\n\| *PR *\|[^|\n]+\| *Real comment *\|"): _REPORT,
    re.compile(rb"\n\| *Change *\|[^|\n]+\| *Later fix *\|"): _REPORT,
    re.compile(rb"\n\| *Run *\| *Persona *\| *Model *\|[^\n]*Recall *\|"): _REPORT,
    re.compile(rb"\n(?:Gained|Lost) by [^\n]+: \d+\r?\n  (?:PR|change) "): _REPORT,
    re.compile(rb"\ntrait,question,model_a,model_b,winner"): _VERDICTS,
    re.compile(rb"\A\n" + FAILED_OUTPUT_TITLE.encode()): "a failed call's output, which may repeat its input",
}


class _Shape(NamedTuple):
    """A kind of JSON object, known by its keys and the types of their values."""

    what: str
    keys: Mapping[str, type]
    only: bool = False  # its keys are so common that it must have no others

    def fits(self, record: Mapping[str, object]) -> bool:
        has_all = all(key in record and isinstance(record[key], kind) for key, kind in self.keys.items())
        return has_all and not (self.only and len(record) > len(self.keys))


_HUNK = {"id": int, "path": str, "diff_hunk": str}
_SHAPES = (
    _Shape(_DATASET, {"repo": str, "number": object, "comments": list}),
    _Shape(_DATASET, {"repo": str, "number": object, "revisions": list}),
    _Shape(_DATASET, {"repo": str, "change": str, "comments": list}),
    _Shape(_DATASET, {"repo": str, "change": str, "revisions": list}),
    _Shape("a run's truth", {"id": int, "body": str, "original_body": object}),
    _Shape("a run's scores", {"id": int, "substantive": object, "match": object, "parsed": object}),
    _Shape("a run's judged findings", {"revision": int, "findings": list, "over_budget": object}),
    _Shape("a run's manifest", {"repo": str, "reviewer": str, "pr": object, "names": dict}),
    _Shape("a file of pairs, which holds the truth", {"real_comment": str, "candidate": str}),
    _Shape("a comparison, which holds the truth", {"verdict": str, "gained": list, "lost": list}),
    _Shape("a run's reviews, which repeat its blind input", {**_HUNK, "review": str, "cut_off": bool}),
    _Shape("an agent's exchanges, which repeat its blind input", {"role": str, "id": int, "exchange": dict}),
    _Shape(_BLIND, _HUNK, only=True),
    _Shape(_BLIND, {**_HUNK, "span": int}, only=True),
    _Shape(_BLIND, {"ids": list, "decoy_ids": list, "files": list}),
    _Shape(_BLIND, {"version": int, "id": int, "files": list}, only=True),
    _Shape(_BLIND, {"version": int, "intent": str}, only=True),
    _Shape("a run's twins, which hold the fixes", {"id": int, "revision": int, "files": list}),
    _Shape("a bench's answers", {"model": str, "question": str, "response": object, "evalkit_version": int}),
    _Shape("a bench's questions", {"version": int, "id": str, "question": str}, only=True),
    _Shape("a bench's questions", {"version": int, "id": str, "question": str, "followups": list}, only=True),
    _Shape(_VERDICTS, {"trait": str, "model_a": str, "model_b": str, "winner": str}),
)


def fixed_places() -> list[Path]:
    """Return where such files lie outside any run's folder."""
    return [ROOT / "truth", home.history(), home.shared_verdicts()]


def is_report(path: Path) -> bool:
    """Return whether this is a page that evalkit wrote."""
    with path.open("rb") as file:
        return _GENERATOR in file.read(_HEAD_BYTES)


def recognised(path: Path) -> str | None:
    """Say in words what this file is, if it is one that holds answers. Only its start is read."""
    try:
        with path.open("rb") as file:
            return _by_content(file) or _by_name(path)
    except PermissionError:  # a sandbox has no more rights than we have
        return _by_name(path)


def _by_name(path: Path) -> str | None:
    """Recognise a file by its place in a run. The old scripts' files have no shape of their own."""
    if CACHE_SUFFIX in path.name:
        return _CACHE
    if path.name.endswith((".hunks.jsonl", ".pull.jsonl", TREES_SUFFIX)):
        return _BLIND
    for folder in path.parents[:2]:
        if folder.name in _ANSWER_FOLDERS and (path.suffix == ".jsonl" or any(folder.glob("*.jsonl"))):
            return f"part of a run's {folder.name}"
    return None


def _by_content(file: BinaryIO) -> str | None:
    head = file.read(_HEAD_BYTES)
    if head.startswith(_SQLITE):
        return next((what for table, what in _TABLES.items() if table in head), None)
    if b"\0" in head:
        return None
    text = head.removeprefix(BOM_UTF8).lstrip()
    if text.startswith(b"<") and _GENERATOR in text:
        return _REPORT
    if _LABEL_ID.search(text):
        return "a run's labels, or its items to label, which hold the truth"
    if text.startswith((b"{", b"[")):
        file.seek(len(head) - len(text))
        for record in (record for value in _first_values(file) for record in _objects(value)):
            if what := _kind_of(record):
                return what
    return next((what for line, what in _LINES.items() if line.search(b"\n" + text)), None)


def _first_values(file: BinaryIO) -> Iterator[object]:
    """Yield the first lines of a JSONL file, or the value of a JSON file as far as the limit on a line."""
    first = file.readline(limits.DATASET_LINE_CHARS)
    try:
        yield json.loads(first)
    except (ValueError, RecursionError):
        with suppress(ValueError):
            yield from_json(first + file.read(limits.DATASET_LINE_CHARS - len(first)), allow_partial=True)
    else:
        for line in islice(iter(lambda: file.readline(limits.DATASET_LINE_CHARS), b""), _LINES_READ - 1):
            with suppress(ValueError):
                yield from_json(line, allow_partial=True)


def _objects(value: object, depth: int = 3) -> Iterator[Mapping[str, object]]:
    """Yield the objects near the top of a JSON value. A list's first few items stand for all of them."""
    inner: Iterator[object] = iter(())
    if isinstance(value, dict) and len(value) <= _MOST_KEYS:
        yield value
        inner = iter(value.values())
    elif isinstance(value, list):
        inner = islice(value, 3)
    for item in inner if depth else ():
        yield from _objects(item, depth - 1)


def _kind_of(record: Mapping[str, object]) -> str | None:
    if record.get("kind") in ("persona", "bench", "study") and {"version", "evalkit"} <= record.keys():
        return "the record of a run"
    return next((shape.what for shape in _SHAPES if shape.fits(record)), None)
