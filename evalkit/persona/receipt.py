"""The review zone's last word: what was shown, to which model, under which isolation, and what came back."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import JsonValue, RootModel

from evalkit.errors import IntegrityError
from evalkit.models.model import Identity, Isolation, Reply
from evalkit.persona.persona_file import Persona
from evalkit.store.digests import digest
from evalkit.store.records import Record, Version1, read_json, write_json


class Usage(Record):
    """Calls that answered. Tokens are null where the model does not count them."""

    calls: int = 0
    tokens_in: int | None = None
    tokens_out: int | None = None

    @classmethod
    def of(cls, replies: Iterable[Reply]) -> "Usage":
        return cls.total(cls(calls=1, tokens_in=one.tokens_in, tokens_out=one.tokens_out) for one in replies)

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        parts = list(usages)
        return cls(
            calls=sum(part.calls for part in parts),
            tokens_in=sum(part.tokens_in or 0 for part in parts) or None,
            tokens_out=sum(part.tokens_out or 0 for part in parts) or None,
        )


class Receipt(Record):
    version: Version1 = 1
    evalkit: str
    stem: str
    isolation: Isolation
    model: Identity
    probes: int  # answers for which the probe ran first, and held
    failed: int
    usage: Usage
    workers: tuple[str, ...]  # Ray nodes
    blind_path: str  # of the hunks, from the receipt's folder
    blind_sha256: dict[str, str]  # hunks, context, decoys
    reviews_sha256: dict[str, str]  # reviews, decoys, no_persona
    prompt_sha256: str
    persona_sha256: str | None
    persona: Persona | None


class _Sealed(RootModel[dict[str, JsonValue]]):
    """The receipt as plain JSON, so that its seal does not depend on this release's fields."""


def write_receipt(path: Path, receipt: Receipt) -> None:
    fields = receipt.model_dump(mode="json")
    write_json(path, _Sealed({**fields, "seal": digest(fields)}))


def read_receipt(path: Path) -> Receipt:
    receipt = read_json(path, Receipt, IntegrityError)
    fields = read_json(path, _Sealed, IntegrityError).root
    if fields.pop("seal", None) != digest(fields):
        raise IntegrityError(f"{path} was changed after it was written. Run the review again.")
    return receipt
