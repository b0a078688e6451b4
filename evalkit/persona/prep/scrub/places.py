"""Replacing a name that code may also use, such as `click` or `max`, only where it stands as a name.

That is in links, mentions, credits and prose. An identifier, an import, a flag or a path never changes here.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from evalkit.persona.prep.scrub.everyday import is_everyday, is_of_code, is_ordinary, words_of
from evalkit.persona.prep.scrub.names import Names
from evalkit.persona.prep.scrub.regions import CODE, STRING, TEXT, Syntax, regions
from evalkit.persona.prep.scrub.roles import Role, Roles
from evalkit.persona.records.stand_ins import word_for

_REACH = 120  # how many characters on each side of a word can show that it is a name

# What stands before the word.
_AFTER_CODE = re.compile(r"(?:[\w.$/\\<=-]|::|\w[(\[]|\b(?:import|class|new|def) )$")
_AFTER_CREDIT = re.compile(
    r"(?:(?i:copyright(?= *+[(©\d]| [A-Z])|©|\(c\) \d|-by:|[@\\]author\b)"
    r"|(?P<key>(?i:author|maintainer|copyright|credit|reviewer|assignee)s?[_\"'*]{0,2} *+[:=]))"
    r"(?:[^A-Za-z]|[A-Z][A-Za-z]*+|(?:and|the|by|present|c|name)\b)*+$"
)
_AFTER_ADDRESSING = re.compile(
    r"(?i)\b(?:(?:todo|fixme|note|hack|xxx) ?\(|(?:thanks|thanks? (?:to|you)|credits? to|cc|ask|asked|ping|hi"
    r"|hey|according to|assigned to|(?:agree|agreed|discussed|talked|spoke|check) (?:with|to)"
    r"|(?:written|created|authored|contributed|maintained|reported|reviewed|suggested|requested|noted|found"
    r"|added|fixed|patch|idea) by)[:,]? )$"
)
_AFTER_INSTALL = re.compile(r"(?i)\b(?:install(?: -[\w-]+)*|(?:welcome|contribut\w+) to) $")
_AFTER_PREPOSITION = re.compile(r"(?i)\b(?:in|into|with|of|for|from|using) $")
_AFTER_TITLE_WORD = re.compile(r"\w (?!(?:To|In|With|Of|For|The|And)\b)[A-Z][a-z]++ $")
_AFTER_GRAMMAR = re.compile(r"(?i)\b(?:the|an?|this|that|its|my|our|your|no|i|we|you|they|is|are|be|very) $")
_IN_SENTENCE = re.compile(r"[\w,)`*] [(\[*_\"']*+$")
_IN_HOST = re.compile(r"://[\w.-]*+$")
_IN_LINK = re.compile(r"://(?P<host>[\w.-]++)[^\s\"'<>)]*(?<=[/=])$")
_AFTER_FORGE = re.compile(r"(?:github|gitlab|bitbucket|codeberg)[\w.-]*+(?:/repos)?[/:]$")
_INDEX = re.compile(r"pypi|npmjs|crates|rubygems|shields|readthedocs|codecov|pepy|badge|github|gitlab")
_AFTER_IMPORT = re.compile(r"\b(?:import|from|require|include)\b\W{0,3}$")

# What stands after it.
_BEFORE_CODE = re.compile(r"[\w(\[=]|[./:-]\w|::|/")
_BEFORE_DOMAIN = re.compile(r"[\w.-]*\.(?:com|org|io|dev|net|ai)(?![\w(]|\.\w)")
_BEFORE_MAIL = re.compile(r"\"? <\w[\w.+-]*+@")
_BEFORE_REPO = re.compile(r"#\d|\.git\b| repo(?:sitory)?\b")
_BEFORE_PROJECT = re.compile(
    r"['’]s\b| (?:project|library|package|framework|team|maintainers?|developers|contributors|codebase"
    r"|organi[sz]ation|community|docs|documentation|is an? \w+ (?:\w+ )?(?:library|package|framework|tool)"
    r"|v?\d+\.\d)\b"
)
_BEFORE_SPEECH = re.compile(
    r"(?:['’]s (?:comment|suggestion|idea|review|point|patch|PR)| (?:said|says|wrote|asked|suggest(?:s|ed)"
    r"|noted|pointed|mentioned|reported|thinks|thought|knows|wants|agreed|prefers|told|explained))\b"
)
_BEFORE_OBJECT = re.compile(r" (?:the|an?|on|here|to|this|that|your|it|each|any|are|were|which)\b")
_BEFORE_STOP = re.compile(r"[.,;!?)]?\s*$|[.,;!?)] ")


class _Place(NamedTuple):
    """A word, and what stands around it."""

    word: str
    before: str
    after: str
    region: str

    @property
    def is_alone(self) -> bool:
        """Whether it is a word of its own, and no part of an identifier, a path or quoted code."""
        return not (_AFTER_CODE.search(self.before) or _BEFORE_CODE.match(self.after) or self._is_quoted_code)

    @property
    def _is_quoted_code(self) -> bool:
        ticks = len(re.findall("`+", self.before))
        return ticks % 2 == 1 and bool(re.match("[^`]*+`(?!_)", self.after))  # `Text`_ is a link

    @property
    def is_in_prose(self) -> bool:
        """Whether it is in a comment or a document, or is a proper noun in a string that holds a sentence."""
        if self.region != STRING:
            return self.region == TEXT
        around = re.split("[\"']", self.before)[-1] + self.word + re.split("[\"']", self.after)[0]
        return self.is_capitalised and len(around.split()) > 3

    @property
    def is_capitalised(self) -> bool:
        return self.word[0].isupper() and not self.word.isupper()

    @property
    def is_credited(self) -> bool:
        """Whether it is mentioned or credited. A key such as `author =` credits no variable."""
        if not self.is_alone:
            return False
        if self.before.endswith("@"):
            return self.region != CODE and not self.before[-2:-1].isalnum()
        credit = _AFTER_CREDIT.search(self.before)
        return bool((credit and (self.region != CODE or not credit["key"])) or _BEFORE_MAIL.match(self.after))


def _names_project(place: _Place) -> bool:
    word, before, after, region = place
    if region == TEXT and _BEFORE_REPO.match(after) and not re.search(r"[\w.-]$", before):
        return True
    if is_ordinary(word):
        return False
    if _BEFORE_DOMAIN.match(after) and (region == TEXT or _IN_HOST.search(before)):
        return True
    if (link := _IN_LINK.search(before)) and not re.match(r"[\w-]", after):
        return region == TEXT or bool(_INDEX.search(link["host"]))
    if place.is_credited:
        return True
    if place.is_capitalised and re.match("-[a-z]", after):  # as in "Click-specific"
        place = place._replace(after=f" {after[1:]}")
    if not (place.is_in_prose and place.is_alone):
        return False
    is_heading = not re.search(r"\w", before + after) and re.fullmatch(r"#* ?", before)
    if is_heading or _AFTER_INSTALL.search(before) or _BEFORE_PROJECT.match(after) or _is_no_word(word):
        return True
    if place.is_capitalised:
        in_sentence = _IN_SENTENCE.search(before)
        return not (_AFTER_TITLE_WORD.search(before) if in_sentence else _BEFORE_OBJECT.match(after))
    # "A bug in click." has no article, so it is a name. A plural needs none: "the number of requests."
    return bool(_AFTER_PREPOSITION.search(before) and _BEFORE_STOP.match(after)) and word[-1] != "s"


def _names_owner(place: _Place) -> bool:
    """Return whether the word is the owner in another address than the project's, as in `pallets/flask#7`."""
    if is_ordinary(place.word) or place.region == CODE:
        return False
    ends_link = _IN_LINK.search(place.before) and not re.match(r"[\w/-]", place.after)
    return bool(ends_link or re.match(r"/[\w.-]++#\d", place.after))


def _is_no_word(word: str) -> bool:
    return " " not in word and not is_everyday(word)


def _names_person(place: _Place) -> bool:
    word, before, after, region = place
    if _AFTER_FORGE.search(before) and not re.match(r"[\w-]", after):
        return region == TEXT or "://" in before  # without a scheme, it is an import of Go's
    if place.is_credited:
        return True
    if region == CODE or _BEFORE_CODE.match(after):
        return False
    if region == TEXT and _AFTER_ADDRESSING.search(before):
        return True
    if not place.is_alone or is_ordinary(word):
        return False
    if _is_no_word(word) or " " in word:
        return word[0].isupper() or " " not in word
    if region != TEXT:
        return False
    if not is_of_code(word):  # talk about code has little other use for `bob` or `hunter`
        return place.is_capitalised or not _AFTER_GRAMMAR.search(before)
    is_proper = place.is_capitalised and (_IN_SENTENCE.search(before) or re.match(r"['’]s\b|,|\s*$", after))
    return bool(is_proper or _BEFORE_SPEECH.match(after))


def _names_credited(place: _Place) -> bool:
    return place.is_credited or (place.region == TEXT and _names_person(place))


_TESTS = {Role.PROJECT: _names_project, Role.PERSON: _names_person, Role.WORD: _names_credited}


def _spelt(names: Collection[str]) -> str:
    """Return a pattern that matches any of the names, with or without separators between their words."""
    longest_first = sorted(filter(words_of, names), key=lambda name: (-len(name), name))
    return "|".join("[-_. ]?".join(words_of(name)) for name in longest_first) or "(?!)"


class Places:
    """A replacer for the names that count only in some places."""

    def __init__(self, names: Names, roles: Roles) -> None:
        self.names = {name for group in roles.by_place.values() for name in group}
        project, people, words = (roles.by_place[role] for role in Role)
        as_written = "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word)))) or "(?!)"
        # A long name also counts at the start of a domain, as in `palletsprojects.com`.
        in_domain = _spelt([name for name in project if len(name) > 5])
        patterns = {
            Role.PROJECT: rf"(?i:(?:{_spelt(project)})(?![^\W_])|(?:{in_domain})(?=[a-z]{{1,20}}+\.\w))",
            Role.PERSON: rf"(?i:{_spelt(people)})(?![^\W_])",
            Role.WORD: rf"(?:{as_written})(?![^\W_])",
        }
        self._found = {
            role: re.compile(rf"(?<![^\W_]){patterns[role]}") for role in Role if roles.by_place[role]
        }
        self._owner = re.compile(rf"(?i)(?<![\w-])(?:{_spelt(project.intersection(names.owners))})(?!\w)")
        self._pair = re.compile(rf"(?i)(?<![\w.-])({_spelt(names.owners)})/({_spelt(names.repos)})(?![\w-])")
        repos = _spelt(project.intersection(names.repos))
        self._joined = re.compile(
            rf"(?i)(?:{_spelt(roles.project - roles.phrases)})([-_ ]?)({repos})(?-i:(?![a-z]))"
        )

    def replaced(self, line: str, syntax: Syntax, *, is_path: bool) -> str:
        """Return the line with a stand-in in each place where one of the names stands as a name."""
        marks = CODE * len(line) if is_path else regions(line, syntax)
        pieces, done = list[str](), 0
        for start, end in sorted(self._spans(line, marks), key=lambda span: (span[0], -span[1])):
            if start >= done:
                pieces += line[done:start], word_for(line[start:end])
                done = end
        return "".join(pieces) + line[done:]

    def _spans(self, line: str, marks: str) -> Iterator[tuple[int, int]]:
        def place(found: re.Match[str]) -> _Place:
            start, end = found.span()
            return _Place(
                found[0], line[max(0, start - _REACH) : start], line[end : end + _REACH], marks[start]
            )

        # `AcmeApi` is renamed anyway, for its owner's sake. `acme.api` is not one identifier.
        for found in self._joined.finditer(line):
            if found[1] != " " or marks[found.start()] != CODE:
                yield found.span(2)
        for found in self._pair.finditer(line):
            if _is_address(place(found)):
                yield from (found.span(1), found.span(2))
        yield from (found.span() for found in self._owner.finditer(line) if _names_owner(place(found)))
        for role, pattern in self._found.items():
            yield from (found.span() for found in pattern.finditer(line) if _TESTS[role](place(found)))


def _is_address(pair: _Place) -> bool:
    """Return whether `owner/repo` is the repository's address, and not the path of a file or a module."""
    if _AFTER_FORGE.search(pair.before) or _IN_LINK.search(pair.before):
        return True
    is_path = pair.before.endswith(("/", "@")) or re.match(r"/|\.(?!git\b)\w", pair.after)
    return (
        pair.region != CODE and not is_path and (pair.region == TEXT or not _AFTER_IMPORT.search(pair.before))
    )
