"""SQLite's errors, as messages."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from evalkit.errors import EvalkitError


@contextmanager
def explained(named: str, then: str) -> Iterator[None]:
    """`named` is the database, and `then` what deleting a damaged one leads to."""
    try:
        yield
    except sqlite3.OperationalError as cause:
        raise EvalkitError(
            f"cannot use {named}: {cause}. Check that the disk has room and is writable, "
            "then run the same command again; finished calls are kept."
        ) from cause
    except sqlite3.DatabaseError as cause:
        raise EvalkitError(f"{named} is damaged: {cause}. Delete it to {then}.") from cause
