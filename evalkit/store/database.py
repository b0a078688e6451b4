"""SQLite's errors, turned into messages with a remedy."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from evalkit.errors import EvalkitError


@contextmanager
def explain_sqlite_errors(database: str, after_deleting: str) -> Iterator[None]:
    """Turn SQLite's errors within the block into an EvalkitError.

    `database` names it in the message. `after_deleting` completes the advice "Delete it to ..." for a damaged
    one.
    """
    try:
        yield
    except sqlite3.OperationalError as cause:
        raise EvalkitError(
            f"cannot use {database}: {cause}. Check that the disk has room and is writable, "
            "then run the same command again; finished calls are kept."
        ) from cause
    except sqlite3.DatabaseError as cause:
        raise EvalkitError(f"{database} is damaged: {cause}. Delete it to {after_deleting}.") from cause
