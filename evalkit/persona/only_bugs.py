"""Whether a dataset holds only bugs, which decides its default task before any zone has read it."""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from evalkit import limits
from evalkit.errors import EvalkitError


def has_only_bugs(dataset: Path) -> bool:
    """Return whether the dataset has a bug and no comment. Faults in the file are left for prep to report."""
    with suppress(OSError):
        if dataset.is_file():
            stat = dataset.stat()
            return _has_only_bugs(dataset.absolute(), (stat.st_mtime_ns, stat.st_size))
    return False


@lru_cache(maxsize=1)
def _has_only_bugs(dataset: Path, _version: object) -> bool:
    from evalkit.store.records import iter_lines  # it brings pydantic, which --help does without

    lines = iter_lines(
        dataset, EvalkitError, limit=limits.DATASET_BYTES, line_limit=limits.DATASET_LINE_CHARS
    )
    has_bug = False
    with suppress(EvalkitError, ValueError, RecursionError, AttributeError, TypeError):
        for _, line in lines:
            for comment in json.loads(line).get("comments") or ():
                if comment.get("origin") != "bug":
                    return False
                has_bug = True
    return has_bug
