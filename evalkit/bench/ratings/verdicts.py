"""The verdict table: one comparison a row, held as columns of small numbers."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalkit.bench.ratings.indices import trait_key
from evalkit.bench.ratings.verdict_files import COLUMNS, label, numbered_rows
from evalkit.errors import EvalkitError
from evalkit.store.spreadsheet import unguarded, write_csv

Column = NDArray[np.int32]

A_WON, TIE, B_WON = 2, 1, 0
_UNREAD = -1
_TIES = (
    "tie, tied, draw, equal, A=B, both, neither, tie (bothbad), tie (bothgood), both_bad, both_good, "
    "both are bad, both are good, equally bad, equally good, no preference, tievote, bothbad_vote"
)
_POINTS = (
    dict.fromkeys(("a", "modela"), A_WON)
    | dict.fromkeys(("b", "modelb"), B_WON)
    | dict.fromkeys(map(label, _TIES.split(",")), TIE)
)


class Verdict(NamedTuple):
    """One comparison. `model_a` was shown first, and `winner` is "A", "B" or "tie"."""

    trait: str
    question: str
    model_a: str
    model_b: str
    winner: str
    judge: str = ""


@dataclass(frozen=True, eq=False)
class VerdictTable:
    """Verdicts as columns of codes, with the names that the codes stand for.

    A code is a position in the sorted names, so none depends on the order of the rows.
    """

    traits: tuple[str, ...]
    questions: tuple[str, ...]
    models: tuple[str, ...]
    judges: tuple[str, ...]  # "" where a row names none
    trait: Column
    question: Column
    model_a: Column
    model_b: Column
    judge: Column
    points: NDArray[np.int8]  # A_WON, TIE or B_WON

    def __len__(self) -> int:
        return len(self.points)


def read_verdicts(path: Path) -> VerdictTable:
    """Read a table of verdicts from CSV or JSONL."""
    return _build(numbered_rows(path), str(path), "line", lambda cell: unguarded(cell.strip()))


def verdict_table(rows: Iterable[Verdict]) -> VerdictTable:
    """Build a table from verdicts in memory. They are checked as a file's are."""
    return _build(enumerate(rows, 1), "the verdict table", "row", str.strip)


def write_verdicts(path: Path, rows: Iterable[Verdict]) -> None:
    write_csv(path, COLUMNS, rows)


def rows_by_code(column: Column) -> list[NDArray[np.intp]]:
    """Return the row numbers of each name in a column, in the order of the names' codes."""
    return np.split(np.argsort(column, kind="stable"), np.cumsum(np.bincount(column))[:-1])


def _build(
    rows: Iterable[tuple[int, Sequence[str]]], source: str, unit: str, clean: Callable[[str], str]
) -> VerdictTable:
    # A million rows hold few distinct cells: number those here, and do all further work on them alone.
    numbering: dict[str, int] = defaultdict(count().__next__)
    codes, numbers, code_of = array("i"), array("i"), numbering.__getitem__
    for number, row in rows:
        numbers.append(number)
        codes.extend(map(code_of, row))
    if not numbers:
        raise EvalkitError(f"{source} holds no verdicts. Give at least one, with {', '.join(COLUMNS[:5])}.")
    cells = [clean(cell) for cell in numbering]
    raw = np.frombuffer(codes, dtype=np.int32).reshape(-1, len(COLUMNS)).T

    def refuse(faulty: NDArray[np.bool_], fault: str) -> None:
        if faulty.any():
            at = int(faulty.argmax())
            shown = {name: cells[code][:80] for name, code in zip(COLUMNS, raw[:, at], strict=True)}
            more = f" {faulty.sum():,} rows have this fault." if faulty.sum() > 1 else ""
            raise EvalkitError(f"{source}, {unit} {numbers[at]}: {fault.format_map(shown)}{more}")

    blank = np.array([not cell for cell in cells])
    for name, column in zip(COLUMNS[:5], raw, strict=False):
        refuse(blank[column], f"{name} is empty. Fill it in, or remove the row.")
    traits, trait = _sorted_names(raw[0], lambda code: trait_key(cells[code]) or cells[code])
    questions, question = _sorted_names(raw[1], cells.__getitem__)
    models, (model_a, model_b) = _sorted_names(raw[2:4], cells.__getitem__)
    winners, winner = _sorted_names(raw[4], cells.__getitem__)
    judges, judge = _sorted_names(raw[5], cells.__getitem__)
    refuse(model_a == model_b, '"{model_a}" is compared with itself. Remove the row, or correct a name.')

    points = np.array([_POINTS.get(label(text), _UNREAD) for text in winners], dtype=np.int8)[winner]
    if (points == _UNREAD).any():
        model_codes = {model: code for code, model in enumerate(models)}
        named = np.array([model_codes.get(text, _UNREAD) for text in winners])[winner]
        by_name = np.select([named == model_a, named == model_b], [A_WON, B_WON], points).astype(np.int8)
        refuse(by_name == _UNREAD, 'the winner "{winner}" is neither of the two models. Write A, B or tie.')
        refuse(
            (points != _UNREAD) & (points != by_name),
            'the winner "{winner}" may mean a side or a model. Write A, B or tie in every row.',
        )
        points = by_name
    return VerdictTable(traits, questions, models, judges, trait, question, model_a, model_b, judge, points)


def _sorted_names(codes: Column, name_of: Callable[[int], str]) -> tuple[tuple[str, ...], Column]:
    used = {code: name_of(code) for code in np.flatnonzero(np.bincount(codes.ravel())).tolist()}
    places = {name: place for place, name in enumerate(sorted(set(used.values())))}
    recoded = np.zeros(max(used) + 1, dtype=np.int32)
    recoded[list(used)] = [places[name] for name in used.values()]
    return tuple(places), recoded[codes]
