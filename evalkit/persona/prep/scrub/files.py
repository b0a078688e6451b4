"""Scrubbing a repository's files: every line comes out as it would in the diff.

Most lines hold nothing to scrub. Plain searches of the whole file find the few that may.
"""

from functools import lru_cache

from evalkit.persona.prep.scrub.names import CREDIT_CUES, Names, lists_people, names_in
from evalkit.persona.prep.scrub.regions import Syntax
from evalkit.persona.prep.scrub.scrubber import ADDRESS_CUES, Scrubber
from evalkit.persona.prep.scrub.spellings import Spellings, squeezed, squeezed_ascii

_SHORTEST_IN_BINARY = 4  # a name with fewer letters turns up in binary files by chance
_CUES = tuple(cue.encode() for cue in dict.fromkeys((*ADDRESS_CUES, *CREDIT_CUES)))


def is_binary(content: bytes) -> bool:
    """Return whether git would call this content binary."""
    return b"\0" in content[:8000]


class FileScrubber:
    """A scrubber for the paths and the contents of a whole tree."""

    def __init__(self, names: Names) -> None:
        self._names, self._scrub = names, Scrubber(names)
        signs = self._scrub.signs
        self._signs = tuple(sign for sign in signs if not any(other in sign != other for other in signs))
        self._in_binary = [key for key in self._scrub.spellings.rare_signs if len(key) >= _SHORTEST_IN_BINARY]
        self._numbers = [str(number).encode() for number in names.prs]
        self._line = lru_cache(50_000)(self._scrubbed)

    def path(self, path: bytes) -> bytes:
        """Return the path, scrubbed as it would be in the diff."""
        has_name = any(map(squeezed(path).__contains__, (*self._signs, *self._numbers)))
        if has_name or any(cue.encode() in path for cue in ADDRESS_CUES):
            return _encoded(self._scrub.path(_decoded(path)))
        return path

    def content(self, path: bytes, content: bytes) -> bytes | None:
        """Return a file's scrubbed content.

        The result is None for a binary file that holds a name, since a stand-in would corrupt it.
        """
        if is_binary(content):
            return None if any(map(squeezed_ascii(content).__contains__, self._in_binary)) else content
        name = _decoded(path)
        suspects = _lines_with(content.lower(), _CUES) | _lines_with(squeezed(content), self._signs)
        if not (suspects or lists_people(name)):
            return content
        # Only the kind of file matters to a line, and a line that many files have is scrubbed once.
        kind = "AUTHORS" if lists_people(name) else Syntax.of(name).value
        lines = content.split(b"\n")
        for number in range(len(lines)) if kind == "AUTHORS" else suspects:
            lines[number] = self._line(kind, lines[number])
        return b"\n".join(lines)

    def _scrubbed(self, kind: str, given: bytes) -> bytes:
        """Scrub one line.

        A name that only the tree has is replaced only in the line that credits it, since elsewhere it may be
        a class.
        """
        line = f"+{_decoded(given)}"
        credited = names_in([(kind, line)])
        line = self._scrub.patch_line(kind, line)
        if credited.people or credited.words:
            people, words = (
                frozenset(getattr(credited, field)).difference(getattr(self._names, field))
                for field in ("people", "words")
            )
            line = "+" + _spellings(people, words).replaced(line[1:], Syntax.of(kind))
        return _encoded(line[1:])


class NoFileScrubber(FileScrubber):
    """The scrubber of --no-scrub, which leaves every file as it is."""

    def path(self, path: bytes) -> bytes:
        return path

    def content(self, path: bytes, content: bytes) -> bytes | None:
        return content


@lru_cache(1000)
def _spellings(people: frozenset[str], words: frozenset[str]) -> Spellings:
    return Spellings(Names(people=tuple(people), words=tuple(words)))


def _lines_with(text: bytes, signs: tuple[bytes, ...]) -> set[int]:
    """Return the numbers of the lines that hold any of the `signs`, counted from 0."""
    found = set()
    for sign in signs:
        number, start = 0, 0
        while (at := text.find(sign, start)) >= 0:
            number += text.count(b"\n", start, at)
            found.add(number)
            if (start := text.find(b"\n", at)) < 0:
                break
    return found


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
