"""Finding which phrases of the comments stand in a tree."""

import re
import string
import unicodedata
from collections.abc import Iterable

from evalkit.persona.prep.scrub.files import is_binary
from evalkit.persona.records.leaks import QuotableText

_LETTERS = (string.ascii_letters + string.digits).encode()
_APART = bytes(byte if byte in _LETTERS else 32 for byte in range(256)).lower()
_ESCAPE = re.compile(r'\\(?:[nrt"]|u([0-9a-fA-F]{4}))')


class PhraseFinder:
    """A search for phrases in many files.

    `QuotableText` is too slow for a whole tree, so it gets only the files that have a phrase's ASCII words.
    """

    def __init__(self, phrases: Iterable[str]) -> None:
        self.found: set[str] = set()
        self._wanted = {phrase: _ascii_words(phrase.encode(errors="replace")) for phrase in phrases}
        self._words = frozenset(word for words in self._wanted.values() for word in words)
        self._fewest = min((len(set(words)) for words in self._wanted.values()), default=0)

    def read(self, path: bytes, content: bytes) -> None:
        """Search one file, and add the phrases that it holds to `found`."""
        if not self._wanted or is_binary(content):
            return
        self._read(content)
        if path.endswith((b".json", b".jsonl")) and b"\\" in content:  # such as an export of the comments
            self._read(_ESCAPE.sub(_unescaped, content.decode(errors="replace")).encode(errors="replace"))

    def _read(self, content: bytes) -> None:
        text = None if content.isascii() else content.decode(errors="replace")
        folded = "" if text is None else unicodedata.normalize("NFC", text).casefold()
        words = _ascii_words(content if text is None else folded.encode())
        if len(present := self._words.intersection(words)) < self._fewest:
            return
        if not (
            possible := [phrase for phrase, needed in self._wanted.items() if present.issuperset(needed)]
        ):
            return
        joined = b" ".join(words)
        possible = [
            phrase
            for phrase in possible
            if b" ".join(self._wanted[phrase]) in joined
            and all(word in folded for word in phrase.replace("'", " ").split() if not word.isascii())
        ]
        for phrase in QuotableText(text or content.decode()).found(possible) if possible else ():
            self.found.add(phrase)
            del self._wanted[phrase]


def _ascii_words(text: bytes) -> list[bytes]:
    return text.translate(_APART).split()


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else " "
