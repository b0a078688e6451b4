"""Which comments a finding speaks of, though it lies far from them.

A reviewer is told not to repeat itself, so it may write in one place: "`retry_limit` is unchecked here, and
in pool.py too." That finding is also compared with a comment in pool.py, or on a line with `retry_limit`.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

from evalkit.persona.judge import stock
from evalkit.persona.judge.overlap import FILLER
from evalkit.persona.records.diffs import last_lines
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.lines import FilePatch

RARE_LINES = 6  # a name is rare if at most this many lines of the diff have it

_NAME = re.compile(r"(?<!\w)[^\W\d]\w{2,79}(?!\w)")
_LOOKS_LIKE_CODE = re.compile(r"[_\d]|.[A-Z]")
_MARKED_AS_CODE = re.compile(r"`[^`\n]{1,200}`|\w{1,80}\(")
_REMARK = re.compile(r"(?:^|\s)(?:#\s|//|/\*|--\s).*|^\s*\*\s.*")
_PATH = re.compile(r"[\w./\\@+-]+")
_PROSE = (".md", ".rst", ".txt", ".adoc")


@cache
def _everyday_words() -> frozenset[str]:
    return FILLER | {*stock.WORDS, *stock.COMMON}


def rare_names(files: Iterable[FilePatch]) -> list[str]:
    """Return the names that few lines of a diff have, in the diff's order."""
    lines = (line for file in files for line in file.patch.split("\n") if not line.startswith("@@"))
    counts = Counter(name for line in lines for name in dict.fromkeys(_NAME.findall(line)))
    return [name for name, count in counts.items() if count <= RARE_LINES]


class CommentedCode:
    """The ways in which a finding can name the code of one comment."""

    def __init__(self, path: str | None, hunk: str, span: int, rare: frozenset[str]) -> None:
        self._path = path or ""
        lines = [line[1:] for line in last_lines(hunk, span) if not line.startswith("@@")]
        self._names = rare.intersection(_NAME.findall("\n".join(lines)))
        # A plain word counts by itself only in code proper. Elsewhere, the finding must mark it as code.
        code = "" if self._path.endswith(_PROSE) else "\n".join(_REMARK.sub("", line) for line in lines)
        in_code = set(_NAME.findall(code))
        self._plain_names = {
            name
            for name in self._names
            if _LOOKS_LIKE_CODE.search(name) or (name in in_code and name.lower() not in _everyday_words())
        }

    def named_in(self, text: "FindingText") -> int:
        """Return how many of its rare names the text has, and one more if that names its file."""
        names = (self._plain_names & text.names) | (self._names & text.code_names)
        is_other_file = self._path and self._path != text.own_path
        return len(names) + bool(is_other_file and any(map(self._is_its_path, text.paths)))

    def _is_its_path(self, written: str) -> bool:
        return f"/{self._path}".endswith(f"/{written}") or written.endswith(f"/{self._path}")


class FindingText:
    """The names and paths in a finding's text. Its own place is not among them."""

    def __init__(self, finding: Finding) -> None:
        self.own_path = own = finding.path or ""
        spellings = {own, posixpath.basename(own)}
        body = _PATH.sub(
            lambda word: "" if word[0].rstrip(".") in spellings or word[0].endswith(f"/{own}") else word[0],
            finding.body,
        )
        self.names = frozenset(_NAME.findall(body))
        self.code_names = frozenset(_NAME.findall(" ".join(_MARKED_AS_CODE.findall(body))))
        self.paths = frozenset(word.rstrip(".").removeprefix("./") for word in _PATH.findall(body)) - {""}
