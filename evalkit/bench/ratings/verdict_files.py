"""Reading the rows of a verdict file, CSV or JSONL, as people save it."""

import csv
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

from pydantic import ConfigDict

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.store.files import open_text
from evalkit.store.records import Record, Version1, newer_format, parse

COLUMNS = ("trait", "question", "model_a", "model_b", "winner", "judge")
_VERSION = "evalkit_format"
_DELIMITERS = ",;\t|"
_HEADER_LINES = 50
_NEEDED = f"A verdict table is CSV or JSONL with {', '.join(COLUMNS[:5])} and, if you like, judge."
_OTHER_NAMES = {  # written as `label` returns them
    "trait": "criterion criteria dimension aspect attribute",
    "question": "prompt promptid qid query instruction",
    "model_a": "a left modelleft leftmodel first firstmodel model1 systema system1 generator1",
    "model_b": "b right modelright rightmodel second secondmodel model2 systemb system2 generator2",
    "winner": "verdict vote preference preferred choice outcome result",
}
_MISSPELT = 0.8  # at difflib's usual 0.6, "right" is near "trait"

Rows = Iterator[tuple[int, Sequence[str]]]


class VerdictLine(Record):
    """A line of a verdict file in JSONL."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    trait: str
    question: str
    model_a: str
    model_b: str
    winner: str
    judge: str | None = None
    evalkit_format: Version1 = 1

    def cells(self) -> tuple[str, str, str, str, str, str]:
        return self.trait, self.question, self.model_a, self.model_b, self.winner, self.judge or ""


def label(text: str) -> str:
    """Return the text without case, spaces or separators, so that `Model A` and `model-a` are equal."""
    return re.sub(r"[\s_\-()*:#\u200b\ufeff]+", "", text.lower())


def numbered_rows(path: Path) -> Rows:
    """Yield each verdict's line number, and its cells in the order of COLUMNS."""
    with open_text(path) as file:
        rest = _lines(file, path)
        top = list(islice(rest, _HEADER_LINES))
        opening = next((line.strip() for line in top if line.strip()), "")
        if re.match(r"\[\s*(\{|$)", opening):
            raise EvalkitError(f"{path} is a JSON array. Write one object a line (JSONL), or CSV.")
        if opening.startswith("{") or any(re.match(r'\{"\w', line) for line in top):
            for number, line in enumerate(chain(top, rest), 1):
                if line := line.strip():
                    yield number, parse(line, VerdictLine, f"{path}, line {number}").cells()
        elif opening:
            above, delimiter = _find_header(top, path)
            yield from _csv_rows(chain(top[above:], rest), above, delimiter, path)


def _lines(file: TextIO, path: Path) -> Iterator[str]:
    left = limits.FILE_BYTES  # a pipe has no size to check beforehand
    while line := file.readline(limits.LINE_CHARS + 1):
        left -= len(line)
        if "\0" in line:
            raise EvalkitError(f"{path} is not UTF-8 text (it holds NUL bytes). Save it as UTF-8.")
        if left < 0 or len(line) > limits.LINE_CHARS:
            raise EvalkitError(
                f"{path} is over the limit of {limits.LINE_CHARS // limits.MIB} MiB a line or "
                f"{limits.FILE_BYTES // limits.MIB} MiB in all. Split or shorten it."
            )
        yield line


def _find_header(top: list[str], path: Path) -> tuple[int, str]:
    """Return how many lines stand above the header, and the header's delimiter."""
    missing, best, place = list(COLUMNS[:5]), [], 0
    for above, line in enumerate(top):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            labels = set(map(label, cells))
            absent = [column for column in COLUMNS[:5] if label(column) not in labels]
            if not absent:
                return above, delimiter
            if len(absent) < len(missing):
                missing, best, place = absent, cells, above + 1
    if not best:
        raise EvalkitError(f"{path} has no header in its first {_HEADER_LINES} lines. {_NEEDED}")
    raise EvalkitError(
        f"{path}, line {place}: the header has no column {' or '.join(missing)}. {_remedy(missing, best)}"
    )


def _remedy(missing: list[str], header: list[str]) -> str:
    meant = {_column_meant(cell[:80]): cell[:80].strip() for cell in reversed(header)}
    guesses = [f'"{meant[column]}" is {column}' for column in missing if column in meant]
    if not guesses:
        return _NEEDED
    hint = f"If {' and '.join(guesses)}, rename {'them' if len(guesses) > 1 else 'it'}."
    return hint if len(guesses) == len(missing) else f"{hint} {_NEEDED}"


def _column_meant(heading: str) -> str | None:
    """Return the column that a heading is another name for, or a misspelling of, if any."""
    word = label(heading)
    for column, names in _OTHER_NAMES.items():
        if word in names.split():
            return column
    *_, (second, _), (best, column) = sorted(
        (SequenceMatcher(None, word, label(column)).ratio(), column) for column in COLUMNS
    )
    return column if best >= _MISSPELT and best > second else None


def _csv_rows(lines: Iterator[str], above: int, delimiter: str, path: Path) -> Rows:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = above + 1
    try:
        header = next(reader)
        labels, width = [label(cell) for cell in header], len(header)
        for column in COLUMNS:
            if labels.count(label(column)) > 1:
                raise EvalkitError(f"{path}, line {number}: two columns are named {column}. Remove one.")
        # Each row gets one more cell, an empty one, which stands in for a column that is absent.
        *places, version = (
            labels.index(label(name)) if label(name) in labels else width for name in (*COLUMNS, _VERSION)
        )
        pick = itemgetter(*places)
        number = above + reader.line_num + 1
        for row in reader:
            if len(row) != width:
                if row == ["```"]:  # a table copied from a chat; the opening fence passed for a title
                    row = []
                if "".join(row[width:]).strip():
                    raise EvalkitError(
                        f"{path}, line {number} has {len(row)} cells and the header has {width}. "
                        f"Put double quotes around a name that holds {delimiter!r}."
                    )
                row = (row + [""] * width)[:width]
            # Files joined with cat repeat their header, perhaps with a BOM in its first cell.
            if any(map(str.strip, row)) and row[1:] != header[1:]:
                row.append("")
                if row[version]:
                    _check_version(row[version], path)
                cells, end = pick(row), above + reader.line_num
                if end > number and "\n" in cells[0] + "".join(cells[2:]):
                    raise csv.Error("a name runs over several lines")
                yield number, cells
            number = above + reader.line_num + 1
    except csv.Error as cause:
        raise EvalkitError(
            f"{path}, line {number}: {cause}. Check the double quotes and the length of its cells."
        ) from cause


def _check_version(cell: str, path: Path) -> None:
    if not re.fullmatch(r"\s*[0-9]{1,9}\s*", cell):
        raise EvalkitError(
            f'{path}: {_VERSION} is "{cell[:80]}". Write a whole number, or remove the column.'
        )
    if int(cell) > 1:
        raise newer_format(path, int(cell))
