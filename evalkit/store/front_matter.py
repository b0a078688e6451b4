"""Markdown that may open with front matter between two lines of ---."""

import re
from pathlib import Path

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.store.files import read_text

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)


def read_markdown(path: Path) -> tuple[str, str]:
    """The front matter, with its opening line so that YAML's line numbers are the file's, and the rest."""
    text = read_text(path, limit=limits.SMALL_FILE_BYTES)
    opening = _OPENING.match(text)
    if not opening:
        return "", text
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise EvalkitError(f"{path}: the front matter never ends. Close it with a line of ---.")
    return text[: closing.start()], text[closing.end() :]
