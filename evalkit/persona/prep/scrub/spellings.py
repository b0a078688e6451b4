"""Replacing known names however they are spelt, inside identifiers too, in one pass over a line."""

import re
import string
from itertools import accumulate

import regex

from evalkit.persona.prep.scrub.everyday import is_everyday
from evalkit.persona.prep.scrub.names import Names
from evalkit.persona.prep.scrub.places import Places
from evalkit.persona.prep.scrub.regions import CODE, TEXT, Syntax, regions
from evalkit.persona.prep.scrub.roles import Role, Roles
from evalkit.persona.records.stand_ins import compact, word_for

# `parseHTTPUrl2` is parse, HTTP, Url, 2. An escape such as `\n` or `%2F` is not part of the next word.
_PART = regex.compile(
    r"(?<=\\)[nrt](?=\p{L})|(?<=%)2[0F]|(?:\p{Lu}\p{M}*+)+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]++|[\p{L}\p{M}]++|\d++"
)
_GAPS = frozenset(("-", "_", ".", " ", ". ", "'", "’", "__", "\\_"))
_PREFIXES, _SUFFIXES = ("", "lib", "py"), ("", "s", "lib", "js", "py", "rc", "ctl", "file", "config")
_IN_IDENTIFIER = frozenset(("-", "_", "__"))
# Somebody's own library, as Go imports it. A link has a scheme.
_MODULE_OWNER = re.compile(r"""(?:^|[\s"])(?:github|gitlab)\.com/$""")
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
        roles = Roles(names)
        project, people = roles.project, roles.people
        self._places = Places(names, roles)
        self._people = set(map(compact, people)) - set(map(compact, project))
        self._phrases = set(map(compact, roles.phrases))
        self._dotted = {compact(name) for name in project | people if "." in name}
        self._cuts: dict[str, set[int]] = {}  # for each name, the offsets at which a separator may stand
        for name in project | people:
            key = compact(name)
            own = accumulate(len(compact(part)) for part in _PART.findall(name))
            self._cuts.setdefault(key, set()).update(own, range(3, len(key) - 2) if len(key) >= _LONG else ())
        self._beginnings = {key[:end] for key in self._cuts for end in range(1, len(key) + 1)}
        self._affixed = {
            prefix + key + suffix: (len(prefix), len(prefix) + len(key))
            for key in sorted(map(compact, project - roles.phrases))
            for prefix in _PREFIXES
            for suffix in (*_SUFFIXES, "d" * (len(key) > 5))  # as in `dockerd`, but `car` is not in `card`
            if len(key) > 2 and (prefix or suffix) and not is_everyday(prefix + key + suffix)
        }
        rare = sorted(filter(_is_rare, project - roles.phrases), key=lambda name: (-len(name), name))
        anywhere = "|".join("[-_]?".join(re.findall(r"[^\W_]+", name)) for name in rare)
        self._anywhere = re.compile(anywhere, re.IGNORECASE) if rare else None
        rare_words = (word for word in roles.by_place[Role.WORD] if not is_everyday(word))
        self.rare_signs = {sign_of(name) for name in (*self._cuts, *rare_words)} - {b""}
        # Once it is squeezed, a line that holds a name holds one of these. Other lines are skipped.
        self.signs = tuple({*self.rare_signs, *map(sign_of, self._places.names)} - {b""})

    def replaced(self, line: str, syntax: Syntax, *, is_path: bool = False) -> str:
        """Return the line with a stand-in for each name."""
        if not any(map(sign_of(line).__contains__, self.signs)):
            return line
        line = self._places.replaced(line, syntax, is_path=is_path)
        if self._anywhere:
            line = self._anywhere.sub(lambda found: word_for(found[0]), line)
        return self._parts_replaced(line, CODE * len(line) if is_path else regions(line, syntax))

    def cut_name_replaced(self, line: str) -> str:
        """Replace the start of a name at the end of a line that was cut off."""
        last = _PART.findall(line)[-1:]
        if last and len(last[0]) > 3 and line.endswith(last[0]) and last[0].casefold() in self._beginnings:
            return line.removesuffix(last[0]) + word_for(last[0])
        return line

    def _parts_replaced(self, line: str, marks: str) -> str:
        parts = [(*part.span(), part[0].casefold()) for part in _PART.finditer(line)]
        pieces, done = list[str](), 0
        for index, (start, stop, word) in enumerate(parts):
            if start < done:
                continue
            end = self._end_of_name(line, parts, index, marks[start]) if word in self._beginnings else None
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

    def _end_of_name(
        self, line: str, parts: list[tuple[int, int, str]], first: int, region: str
    ) -> int | None:
        """Return where the longest name that begins with this part ends, or None if none does."""
        key, gaps, found, begin = "", dict[int, str](), None, parts[first][0]
        for index in range(first, len(parts)):
            start, end, word = parts[index]
            if key and (gap := line[parts[index - 1][1] : start]):
                if gap not in _GAPS:
                    break
                gaps[len(key)] = gap
            key += word
            if key not in self._beginnings:
                break
            is_name = key in self._cuts and gaps.keys() <= self._cuts[key]
            if is_name and key in self._phrases:
                is_name = _is_whole(line, begin, end, in_prose=region == TEXT) and bool(
                    gaps or region == TEXT
                )
            if is_name and (region == TEXT or self._fits_code(line, begin, end, set(gaps.values()))):
                found = end
        return found

    def _fits_code(self, line: str, start: int, end: int, gaps: set[str]) -> bool:
        """Return whether this spelling is the name outside prose too, as `browser.use(x)` is not."""
        key = compact(line[start:end])
        if key in self._people and _MODULE_OWNER.search(line[max(0, start - 20) : start]):
            return not line.startswith("/", end)
        if "." in gaps:
            return key in self._dotted
        return gaps <= _IN_IDENTIFIER or key in self._people or line[start:end].istitle()


def _is_whole(line: str, start: int, end: int, *, in_prose: bool) -> bool:
    """Return whether this is no part of a longer identifier, or outside prose of a longer flag."""
    joint = r"\w" if in_prose or "-" not in line[start:end] else r"[\w-]"
    is_joined = re.search(rf"(?<!\\){joint}$", line[max(0, start - 2) : start])
    return not (is_joined or re.match(joint, line[end : end + 1]))


def _is_rare(name: str) -> bool:
    """Return whether the name can be replaced in the middle of a word, as `api` in `rapid` cannot."""
    key = compact(name)
    return not key.isdigit() and len(key) >= (_LONG if key.isalpha() else 5)
