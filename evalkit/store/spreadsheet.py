"""CSV whose text stays text in a spreadsheet, and comes back unchanged."""

import csv
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from evalkit.store.files import replacing

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# A formula, or what a spreadsheet would turn into a number, a date or a truth value.
_CONVERTED = re.compile(
    rf"'*+(?:\s*+[=+\-@]|(?:[$(.]?\d[\d\s.,:/%)e+-]*+|true|false|{_MONTH}[ -]?\d++|\d++[ -]{_MONTH})\Z)",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def guarded(text: str) -> str:
    """Return `text`, after an apostrophe if a spreadsheet would otherwise convert it."""
    return f"'{text}" if _CONVERTED.match(text) else text


def unguarded(cell: str) -> str:
    """Return a cell's text without the apostrophe that `guarded` added."""
    return cell[1:] if cell.startswith("'") and _CONVERTED.match(cell) else cell


def print_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> None:
    """Write a table to an open file, with every text cell guarded."""
    writer = csv.writer(file)
    writer.writerow(header)
    writer.writerows([guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> None:
    """Write a table to `path` atomically, with every text cell guarded."""
    with replacing(path) as file:
        print_csv(file, header, rows)
