"""A receipt freezes a model's answers before a judge sees one. Its seal shows a later edit."""

from pathlib import Path
from typing import TypeVar

from pydantic import JsonValue, RootModel

from evalkit import __version__
from evalkit.errors import IntegrityError
from evalkit.store.digests import digest
from evalkit.store.records import Record, Upgrade, Version1, read_json, write_json


class Receipt(Record):
    """The fields that every receipt has. Each evaluation adds what it freezes in a subclass."""

    version: Version1 = 1
    evalkit: str = __version__


T = TypeVar("T", bound=Receipt)


class _Sealed(RootModel[dict[str, JsonValue]]):
    """The receipt as plain JSON, so that its seal does not depend on this release's fields."""


def write_receipt(path: Path, receipt: Receipt) -> None:
    """Write `receipt` with its seal, which is the digest of its fields."""
    fields = receipt.model_dump(mode="json")
    write_json(path, _Sealed({**fields, "seal": digest(fields)}))


def read_receipt(path: Path, kind: type[T], upgrade: Upgrade | None = None) -> T:
    """Read a receipt. One that does not match its seal is an IntegrityError."""
    receipt = read_json(path, kind, IntegrityError, upgrade=upgrade)
    fields = read_json(path, _Sealed, IntegrityError).root
    if fields.pop("seal", None) != digest(fields):
        raise IntegrityError(f"{path} was changed after it was written. Run the review again.")
    return receipt


def receipt_of(answers: Path) -> Path:
    """Return the path of the receipt for a file of answers."""
    return answers.parent / f"{answers.name}.receipt.json"
