"""Replacing known names however they are spelt, inside identifiers too, in one pass over a line."""

import re
import string
from itertools import accumulate

import regex

from evalkit.persona.prep.scrub.names import Names, project_words
from evalkit.persona.prep.scrub.ordinary import OrdinaryNames, is_ordinary
from evalkit.persona.prep.scrub.stand_ins import compact, word_for

# `parseHTTPUrl2` is parse, HTTP, Url, 2. An escape such as `\n` or `%2F` is not part of the next word.
_PART = regex.compile(
    r"(?<=\\)[nrt](?=\p{L})|(?<=%)2[0F]|(?:\p{Lu}\p{M}*+)+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]++|[\p{L}\p{M}]++|\d++"
)
_GAPS = frozenset(("-", "_", ".", " ", ". ", "'", "’", "__", "\\_"))
_PREFIXES, _SUFFIXES = ("", "lib", "py"), ("", "s", "lib", "js", "py", "rc", "ctl", "file", "config")
_WHOLE_WORD = regex.compile(r"\w+(?:-\w+)*")
_LONG = 8  # a name with this many letters is unlikely to turn up by chance
_LOWER = bytes(range(256)).lower()
_BETWEEN = bytes(set(range(128)) - set(f"{string.ascii_letters}{string.digits}#\n".encode()))


def squeezed(text: bytes) -> bytes:
    """Return the text in lower case, without the separators that may stand within a name.

    Its line ends stay.
    """
    if not text.isascii():
        folded = text.decode(errors="surrogateescape").casefold().replace("’", "")
        text = folded.encode(errors="surrogateescape")
    return squeezed_ascii(text)


def squeezed_ascii(text: bytes) -> bytes:
    """Squeeze only the ASCII characters of a text, which is quicker and safe for binary files."""
    return text.translate(_LOWER, _BETWEEN)


def sign_of(name: str) -> bytes:
    """Return a name squeezed, to search for in a squeezed text."""
    return squeezed(name.encode(errors="replace"))


class Spellings:
    """A replacer for known names in any spelling, such as `acme-api`, `ACME_API` and `AcmeApi`."""

    def __init__(self, names: Names) -> None:
        project = {word for word in project_words(names) if compact(word) and not is_ordinary(word)}
        # A login such as `i` or `id` would take the code's own variables with it.
        people = {name for name in names.people if len(compact(name)) > 2 or not name.isascii()}
        people = {name for name in people if not is_ordinary(name)}
        self._ordinary = OrdinaryNames(project_words(Names(owners=names.owners)), names.repos)
        self._cuts: dict[str, set[int]] = {}  # for each name, the offsets at which a separator may stand
        for name in project | people:
            key = compact(name)
            own = accumulate(len(compact(part)) for part in _PART.findall(name))
            self._cuts.setdefault(key, set()).update(own, range(3, len(key) - 2) if len(key) >= _LONG else ())
        self._beginnings = {key[:end] for key in self._cuts for end in range(1, len(key) + 1)}
        self._affixed = {
            prefix + key + suffix: (len(prefix), len(prefix) + len(key))
            for key in sorted(map(compact, project))
            for prefix in _PREFIXES
            for suffix in (*_SUFFIXES, "d" * (len(key) > 5))  # as in `dockerd`, but `car` is not in `card`
            if len(key) > 2 and (prefix or suffix)
        }
        rare = sorted(filter(_is_rare, project), key=lambda name: (-len(name), name))
        anywhere = "|".join("[-_.]?".join(re.findall(r"[^\W_]+", name)) for name in rare)
        self._anywhere = re.compile(anywhere, re.IGNORECASE) if rare else None
        self._words = frozenset(names.words)
        # Once it is squeezed, a line that holds a name holds one of these. Other lines are skipped.
        self.signs = tuple(
            {sign_of(name) for name in (*self._cuts, *self._words, *self._ordinary.signs)} - {b""}
        )

    def replaced(self, line: str) -> str:
        """Return the line with a stand-in for each name."""
        if not any(map(sign_of(line).__contains__, self.signs)):
            return line
        line = self._ordinary.replaced(line)
        if self._anywhere:
            line = self._anywhere.sub(lambda found: word_for(found[0]), line)
        line = self._parts_replaced(line)
        if self._words:
            line = _WHOLE_WORD.sub(
                lambda word: word_for(word[0]) if word[0] in self._words else word[0], line
            )
        return line

    def cut_name_replaced(self, line: str) -> str:
        """Replace the start of a name at the end of a line that was cut off."""
        last = _PART.findall(line)[-1:]
        if last and len(last[0]) > 3 and line.endswith(last[0]) and last[0].casefold() in self._beginnings:
            return line.removesuffix(last[0]) + word_for(last[0])
        return line

    def _parts_replaced(self, line: str) -> str:
        parts = [(*part.span(), part[0].casefold()) for part in _PART.finditer(line)]
        pieces, done = list[str](), 0
        for index, (start, stop, word) in enumerate(parts):
            if start < done:
                continue
            end = self._end_of_name(line, parts, index) if word in self._beginnings else None
            if end is None and word in self._affixed:
                start, end = (start + offset for offset in self._affixed[word])
            if (
                end is None
                and line[start : stop + 1].isupper()
                and word + line[stop : stop + 1].lower() in self._cuts
            ):
                end = stop + 1  # `APIs` is split as AP, Is
            if end is not None:
                pieces += line[done:start], word_for(line[start:end])
                done = end
        return "".join(pieces) + line[done:]

    def _end_of_name(self, line: str, parts: list[tuple[int, int, str]], first: int) -> int | None:
        """Return where the longest name that begins with this part ends, or None if none does."""
        key, gaps, found = "", set[int](), None
        for index in range(first, len(parts)):
            start, end, word = parts[index]
            if key and (gap := line[parts[index - 1][1] : start]):
                if gap not in _GAPS:
                    break
                gaps.add(len(key))
            key += word
            if key not in self._beginnings:
                break
            if key in self._cuts and gaps <= self._cuts[key]:
                found = end
        return found


def _is_rare(name: str) -> bool:
    """Return whether the name can be replaced in the middle of a word, as `api` in `rapid` cannot."""
    key = compact(name)
    return not key.isdigit() and len(key) >= (_LONG if key.isalpha() else 5)
