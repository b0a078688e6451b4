"""One exception type for each exit code. A message names the cause, then the remedy."""

import errno
from contextlib import suppress

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
INTERRUPTED = 130  # the exit code after Ctrl-C


class EvalkitError(Exception):
    """The command could not do its work. This is the base of every error that users see."""

    exit_code = 1


class UsageError(EvalkitError):
    """The command line is wrong."""

    exit_code = 2


class GateError(EvalkitError):
    """The work finished, and a gate that the user set was not met."""

    exit_code = 3


class IntegrityError(EvalkitError):
    """A guarantee, such as isolation, cannot be kept, so the run gives no figure."""

    exit_code = 70


class IncompleteError(EvalkitError):
    """Some calls failed. The same command again retries only those."""

    exit_code = 75

    @classmethod
    def of(cls, failed: int, first: str | None, *, fresh: bool = False) -> "IncompleteError":
        """Return the error for `failed` calls, quoting the reason of the `first`."""
        return cls(f"{failed} call{'' if failed == 1 else 's'} failed. {retry(fresh)}\nThe first: {first}")


BY_EXIT_CODE = {
    kind.exit_code: kind for kind in (EvalkitError, UsageError, GateError, IntegrityError, IncompleteError)
}


def retry(fresh: bool) -> str:
    """Return the sentence that says how to retry the failed calls."""
    return f"The same command again{', without --fresh,' if fresh else ''} retries only those."


def from_os_error(error: OSError) -> EvalkitError:
    """Return an error of the system (a full disk, a missing folder) as a message with a remedy."""
    place = f"{error.filename}: " if error.filename else ""
    remedy = "Fix that"
    if error.errno in NO_ROOM and not place:
        from tempfile import gettempdir  # slow to import

        with suppress(FileNotFoundError):  # raised where no folder has room for a byte
            remedy = f"Make room in the temporary folder {gettempdir()} (TMPDIR moves it) or for the output,"
    return EvalkitError(
        f"{place}{error.strerror or error}. {remedy} and run the same command again; finished calls are kept."
    )
