"""Markdown in which other people's text stays text.

GitHub finds mentions, references and bare links after it has parsed the Markdown, so a backslash does not
stop them. It leaves only code alone.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from evalkit.terminal import visible

COMMENT_LIMIT = 65_536  # GitHub's, for a comment
_CUT = "\n\nCut to fit a comment. The HTML report has the rest.\n"

_PLAIN_WORD = re.compile(r"[(\"]*[A-Za-z0-9+−][A-Za-z0-9,.%'’–+-]*[)\"]*[.,:;?]?")
_LINKED_BY_GITHUB = re.compile(r"www\.|[a-z]-\d|[0-9a-f]{7}", re.IGNORECASE)


def code(text: str | None, limit: int = 100) -> str:
    """Return the text as one line of inline code, cut to `limit` characters."""
    line = _one_line(text or "", limit)
    if not line:
        return "–"
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def prose(text: str) -> str:
    """Return a sentence of ours that may hold a user's names.

    Words that could take effect are set as code.
    """
    runs = groupby(_one_line(text, 1000).split(), _is_plain)
    return " ".join(" ".join(words) if plain else code(" ".join(words), 1000) for plain, words in runs)


def table(head: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> str:
    """Return a Markdown table. `align` has an l or an r for each column."""
    rule = ["--:" if side == "r" else ":--" for side in align]
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", r"\|") for cell in row) + " |" for row in (head, rule, *rows)
    )


def warnings(sentences: Iterable[str]) -> str:
    """Return the sentences as a list of warnings."""
    return "\n".join(f"- ⚠️ **Warning:** {prose(sentence)}" for sentence in sentences)


def notes(sentences: Iterable[str]) -> str:
    """Return the sentences as a list of notes."""
    return "\n".join(f"- Note: {prose(sentence)}" for sentence in sentences)


def document(*blocks: str) -> str:
    """Join the blocks that are not empty, and cut the result at a line's end if it exceeds a comment.

    The limit is applied to bytes, so the result fits whether GitHub counts bytes or characters.
    """
    text = "\n\n".join(filter(None, blocks)) + "\n"
    encoded = text.encode()
    if len(encoded) <= COMMENT_LIMIT:
        return text
    return encoded[: COMMENT_LIMIT - len(_CUT)].rpartition(b"\n")[0].decode() + _CUT


def _is_plain(word: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(word)) and not _LINKED_BY_GITHUB.search(word)


def _one_line(text: str, limit: int) -> str:
    line = visible(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"
