"""The way back from stand-ins to real names, for what a user reads. No reviewer or judge gets it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from pydantic import Field

from evalkit.persona.records.stand_ins import word_for
from evalkit.store.records import Record

_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_MOST_PARTS = 6  # in one name
_LONGEST_LINE = 1000  # a longer line is restored word by word
_ADDRESS = re.compile(r"[\w.+%-]{1,64}@[\w.-]+\w")
# A stand-in has three syllables, in one of three letter cases.
_STAND_IN = re.compile(
    r"(?=((?:[b-z][aeiou]){3}@example\.com|[B-Zb-z][aeiou](?:[b-z][aeiou]){2}|(?:[B-Z][AEIOU]){3}))"
)


class RealNames(Record):
    """What each scrubbed line, path and stand-in was.

    `acme-api` and `acme_api` have one stand-in, so only a whole line can be restored exactly.
    """

    lines: dict[str, str] = Field(default_factory=dict)
    words: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def of(cls, changed: Collection[tuple[str, str]]) -> "RealNames":
        """Make the table from lines as they were and as they are. A stand-in gets its most used spelling."""
        short = [(given, scrubbed) for given, scrubbed in changed if len(given) <= _LONGEST_LINE]
        spellings = Counter(pair for given, scrubbed in short for pair in _replaced(given, scrubbed))
        return cls(
            lines={scrubbed: given for given, scrubbed in short},
            words=dict(pair for pair, _ in reversed(spellings.most_common())),
        )

    @classmethod
    def guessed(cls, names: Iterable[str]) -> "RealNames":
        """Make a table from names alone, for stand-ins whose spelling was not kept."""
        spellings = (
            spelling
            for name in names
            for spelling in (name.lower(), name.upper(), name[:1].upper() + name[1:], name)
        )
        return cls(words={word_for(spelling): spelling for spelling in spellings if spelling})

    @classmethod
    def union(cls, tables: Collection["RealNames"]) -> "RealNames":
        """Merge tables. A later one wins."""
        return cls(
            lines={key: real for table in tables for key, real in table.lines.items()},
            words={key: real for table in tables for key, real in table.words.items()},
        )

    def needed_for(self, texts: Iterable[str]) -> "RealNames":
        """Return the part of the table that these texts use."""
        lines = {line for text in texts for line in text.split("\n")}
        words = {word for line in lines for word in _STAND_IN.findall(line)}
        return RealNames(
            lines={key: real for key, real in self.lines.items() if key in lines},
            words={key: real for key, real in self.words.items() if key in words},
        )

    def restored(self, text: str) -> str:
        """Return the text with its real names."""
        return "\n".join(self.lines.get(line) or self._by_word(line) for line in text.split("\n"))

    def _by_word(self, line: str) -> str:
        pieces, done = list[str](), 0
        for found in _STAND_IN.finditer(line):
            if found.start() >= done and found[1] in self.words:
                pieces += line[done : found.start()], self.words[found[1]]
                done = found.end(1)
        return "".join(pieces) + line[done:]


def _replaced(given: str, scrubbed: str) -> Iterator[tuple[str, str]]:
    """Yield each stand-in in a scrubbed line, with what it replaced."""
    new = set(_STAND_IN.findall(scrubbed)) - set(_STAND_IN.findall(given))
    parts = [part.span() for part in _PART.finditer(given)] if new else []
    for index, (start, _) in enumerate(parts):
        for _, end in parts[index : index + _MOST_PARTS]:
            if (stand_in := word_for(given[start:end])) in new:
                yield stand_in, given[start:end]
    for address in _ADDRESS.findall(given):
        if (stand_in := f"{word_for(address.lower())}@example.com") in new:
            yield stand_in, address
