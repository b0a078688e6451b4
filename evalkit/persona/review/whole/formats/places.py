"""The ways to write a file and a line, and the finding that is made of them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evalkit.persona.records.findings import BODY_CHARS, Changes, Finding

_SEARCHED_CHARS = 4000  # of one line
_IN_A_PATH = r"""[^\s`*"'<>|:,;()\[\]{}#–—]"""
# A folder may be named `(shop)` or `[id]`.
PATH = rf"""(?<!{_IN_A_PATH})(?P<path>(?:file:|https?:|[A-Za-z]:(?=[\\/]))?
    (?:{_IN_A_PATH}|(?<=/)(?:\([\w.-]{{1,40}}\)|\[{{1,2}}[\w.-]{{1,40}}\]{{1,2}})){{1,500}}+)"""
_NUMBER = r"L?\d{1,9}+"
_TIGHT = rf"{_NUMBER}(?:[-–]{_NUMBER}|,\ ?{_NUMBER}(?!\ \w)){{0,20}}+"  # in `a.py:3 - 5 tries`, 5 is text
_FURTHER = rf"(?:[-–]|\.\.|\ to\ |\ and\ ){_NUMBER}|(?:\ [-–—]\ |,\ ?){_NUMBER}(?!\ [a-z])"
LINES = rf"{_NUMBER}(?:{_FURTHER}){{0,20}}+"
LINE_WORD = r"(?:[Ll]ines?(?:\(s\))?[*:]{0,3}\ ?[~`]?|(?=L\d))"
LINE_MENTION = re.compile(rf"\b{LINE_WORD}(?P<lines>{LINES})", re.VERBOSE)
_PLACE = re.compile(
    rf"""{PATH}
    (?: [*`]{{0,3}}:(?P<colon>{_TIGHT})
        (?P<column>:\d{{1,9}}+(?:[-:]\d{{1,9}}+){{0,2}}+(?!\w))?+(?!\w)
      | (?:\#(?=L)|\ ?@\ )(?P<link>{_TIGHT})
      | (?:\(|:\[)(?P<bracket>\d{{1,9}})(?P<offset>(?:,\ ?\d{{1,9}}){{0,3}})(?:\)(?=\ ?:)|\])
      | [*`"']{{0,3}}[\ ,:(–—-]{{1,4}}[*`]{{0,2}}(?:(?:at|on|around|near)\ )?
        {LINE_WORD}(?P<words>{LINES})\)?
    )
    | \b{LINE_WORD}(?P<before>{LINES})[*`]{{0,2}}\ (?:of|in)\ [*`]{{0,3}}
      {PATH.replace("<path>", "<after>")}""",
    re.VERBOSE,
)
_FILE = re.compile(PATH, re.VERBOSE)
_LIKE_A_PATH = re.compile(r"(?!https?:).*(?:[/\\]|\w\.[A-Za-z])|[A-Z][a-z]+file$")
_HOST = re.compile(r"[\w.-]+\.(?:com|net|org|io|ai|dev|cloud|local|internal):|[\w.-]+:(?:443|8080|11434)$")
_LINES_ALONE = re.compile(
    rf"[\s`~+(\[]*+(?:(?:around|near|about)\ )?{LINE_WORD}?(?P<lines>{LINES})", re.VERBOSE
)


class Unreadable(Exception):
    """An answer from which no findings can be read.

    The message says why in our own words. `quote` is the part of the answer that shows it.
    """

    def __init__(self, why: str, quote: object = "") -> None:
        super().__init__(why)
        self.quote = str(quote)


class Place(NamedTuple):
    """A file and its lines. `start` and `end` say where a text names them."""

    path: str | None
    lines: tuple[int, ...] = ()
    start: int = 0
    end: int = 0
    has_column: bool = False


def finding_at(place: Place, body: str) -> Finding:
    """Return the finding at a place. Several lines become the range from the first to the last."""
    if not body.strip():
        raise Unreadable("a finding has no text", place.path or "")
    lines = set(filter(None, place.lines))
    return Finding(
        path=_storable((place.path or "").strip()[:4096]) or None,
        line=min(lines, default=None),
        end_line=max(lines) if len(lines) > 1 else None,
        body=_storable(body.strip()[:BODY_CHARS]),
    )


def _storable(text: str) -> str:
    """Replace half of a surrogate pair, which JSON can spell and no file can hold."""
    return text.encode(errors="replace").decode()


def numbers_in(lines: str) -> tuple[int, ...]:
    """Return the numbers in a text that matches `LINES`."""
    return tuple(map(int, re.findall(r"\d+", lines)))


def read_lines(value: object) -> tuple[int, ...]:
    """Return the lines in a value such as 12, "L12-L14", "101, 104" or [12, 14]. "n/a" and -1 name none."""
    if isinstance(value, list):
        return tuple(line for item in value for line in read_lines(item))
    if value is None or isinstance(value, bool) or (isinstance(value, int | float) and value <= 0):
        return ()
    text = str(value)[:200]
    if found := _LINES_ALONE.match(text):
        return numbers_in(found["lines"])
    if re.search(r"\d", text):
        raise Unreadable("a finding's line is not a number or a range", text)
    return ()


def places_in(line: str, changes: Changes) -> Iterator[Place]:
    """Yield each file with a line that a line of text names, such as `a.py:3` or "line 3 of a.py"."""
    for found in _PLACE.finditer(line, 0, _SEARCHED_CHARS):
        path, start = found["path"] or found["after"].rstrip("."), found.start()
        if found["path"]:
            path, start = _with_spaces(line, start, found.end("path"), changes)
        lines = numbers_in(next(filter(None, found.group("colon", "link", "bracket", "words", "before"))))
        if changes.has(path) or (_LIKE_A_PATH.match(path) and not _HOST.match(f"{path}:{lines[0]}")):
            yield Place(path, lines, start, found.end(), bool(found["column"] or found["offset"]))


def files_in(line: str, changes: Changes) -> Iterator[Place]:
    """Yield each word of a line that may be a file's path."""
    for found in _FILE.finditer(line, 0, _SEARCHED_CHARS):
        word = found["path"].rstrip(".")
        if "." in word or "/" in word or changes.has(word):
            path, start = _with_spaces(line, found.start(), found.start() + len(word), changes)
            if changes.has(path) or _LIKE_A_PATH.match(path):
                yield Place(path, (), start, found.start() + len(word))


def _with_spaces(line: str, start: int, end: int, changes: Changes) -> tuple[str, int]:
    """Return the path that ends at `end`, and its start. It takes in earlier words if the diff has it so."""
    path, earlier = line[start:end], start
    for _ in range(0 if changes.has(path) else 4):
        word = re.search(rf"{_IN_A_PATH}+ \Z", line[max(earlier - 300, 0) : earlier]) if earlier else None
        if not word:
            break
        earlier -= len(word[0])
        if changes.has(line[earlier:end]):
            return line[earlier:end], earlier
    return path, start


def place_of(path: str, changes: Changes) -> Place:
    """Return the place that a field for a path gives. It may also hold lines, as `a.py:39-41` does."""
    path = path.strip().strip("`")
    if not changes.has(path):
        found = _PLACE.search(path, 0, _SEARCHED_CHARS)
        if found and (place := next(places_in(path, changes), None)):
            is_spaced = found["path"] and found.end() == len(path)  # then all that comes before is its path
            return place._replace(path=path[: found.end("path")]) if is_spaced else place
    return Place(path or None)
