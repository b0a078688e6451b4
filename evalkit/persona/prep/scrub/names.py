"""Finding the names to scrub: those that the source gives, and those that a text marks as somebody's."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache

import regex
from pydantic import Field

from evalkit.store.records import Record

# Words that are part of many names, and identify nobody.
_GENERIC = frozenset(
    """
    a affiliates ai all an and api app apps author authors by cc cli client cloud co code com community
    company contact contributor contributors copyright core corp corporation data dev developer developers
    e-mail email engineering for foundation framework free from git gmbh go group holder holders hq inc io
    its java js lab labs lang lib library license limited llc llp ltd mail maintainer maintainers name net
    node notice of official open or org oss owner owners platform please plugin present project projects py
    python quoting research rs ruby rust sdk security see server service services software source support
    systems team tech test tests thanks the to tool tools ui university unknown utils web your
    """.split()  # noqa: SIM905
)

_WORD = r"\p{Lu}(?:\.|[\p{L}\p{M}]{0,30}+(?:['’-][\p{L}\p{M}]{1,30}+){0,2}+(?![\w@]))"
_PARTICLE = r"(?:van|von|der|den|de|del|da|di|la|le|du|dos|bin|al)"
_FULL_NAME = rf"{_WORD}(?:  ?(?:{_PARTICLE} ){{0,2}}(?:{_WORD}|\d{{1,3}}\b)){{1,4}}"
_UNCASED = r"\p{Lo}{2,12}+(?: \p{Lo}{1,12}+)?"
_NAME = rf"(?<![\w@.-])(?:{_FULL_NAME}|{_WORD}|{_UNCASED})"
_HANDLE = r"[\p{L}][\w-]{2,38}+"

# `icon@2x.png`, `x@self.weight`, `this@Outer.field` and `git@host:path` are not addresses.
EMAIL = (
    r"(?<!\w|\w[.+%-])(?!(?:git|this|super|return)@)\w[\w.+%-]{0,63}+"
    r"@(?!self\.|\dx\.)(?:[\w-]{1,63}+\.){1,6}\p{L}{2,24}+(?![\w(])"
)
_BESIDE_EMAIL = (
    rf"""(?<![\w@.-])(?P<name>{_FULL_NAME})(?:[ \t|(<\[\]"',:*`–—-]|\bemail\b|=|mailto){{1,80}}+{EMAIL}"""
    rf"""|(?P<name>{_NAME})"? <{EMAIL}"""
    rf"""|{EMAIL}>?[ \t]{{1,40}}+[(|] ?(?P<name>{_FULL_NAME})"""
)
_YEARS = r"(?:[ ,–-]{0,4}+(?:\([cC]\)|©|\d{4}|\d\d\b|(?i:present))){1,30}+"
_CREDITS = (
    # Whatever follows these is a name, even one word.
    rf"(?i:copyright(?:text)?\b:?|©|\(c\)(?= \d{{4}})){_YEARS}[ ,.]{{1,3}}+(?P<any>.{{1,300}})",
    r"\bCopyright (?P<any>\p{Lu}\D{1,100}+)\d{4}",
    r"(?i:\b(?:signed-off|co-authored|reviewed|acked|tested|reported|suggested)-by):"
    r" *+(?P<any>.{1,300})",
    r"""(?:[@\\]author\b:?|__(?:author|maintainer|credits)s?__ *+=)[ \t\["']++(?P<any>.{1,300})""",
    r"^[+ -]?[ \t]*+(?:[#*;%:-]++|//++|/\*++) *+(?:Author|Maintainer)s?: *+(?P<any>.{1,300})",
    # These also stand before types and values, so only a full name counts.
    r"""(?i:\b(?:author|maintainer)s?)["'*]{0,2} *+[:=][ \t\["'*]++(?P<full>.{1,300})""",
    r"(?:\bCopyright|(?i:\bthanks to)|[(,] ?by) (?P<full>.{1,300})",
    r"(?i:\b(?:written|created|authored|contributed|maintained|reported)\b)"
    r"(?: in \d{4})? by (?P<full>.{1,300})",
)
# A line that credits a name has one of these, in lower case.
CREDIT_CUES = ("copyright", "©", "(c) ", "by ", "by:", "author", "maintainer", "credit", "thanks to", "@")
_CUE = re.compile(r"copyright|©|\(c\)|by\b|author|maintainer|credits|thanks")
_LISTED = rf"""(?:(?P<name>{_NAME})(?: ?[<(][^>)]{{0,100}}+[>)])?(?:["']?,? ?(?:and |& )?["']?))++"""
_LONE_HANDLE = rf"""{_HANDLE}(?: {_HANDLE})?(?= *+(?:$|[<*"']))"""

_KEY_CUE = re.compile(r"gpg|pgp|fingerprint|recv-key|key.?id|signingkey|@")
_KEY = re.compile(r"(?:\b|(?<=0x))(?:[0-9A-F]{40}|[0-9A-F]{16}|(?:[0-9A-F]{4}  ?){9}[0-9A-F]{4})\b")
_PROSE_FILE = re.compile(
    r"(?i)\.(?:mdx?|markdown|rst|adoc)$|(?<!cmakelists)(?<!requirements)\.txt$"
    r"|(?:^|/)(?:codeowners|authors|maintainers|contributors|readme|news|notice|changes|changelog)$"
)
_PEOPLE_FILE = re.compile(r"(?i)(?:^|/)(?:authors|maintainers|contributors)(?:\.md|\.txt|\.rst)?$")
_LIST_ITEM = rf"[ \t*+|\[-]*+(?P<name>{_FULL_NAME})"


@cache
def _compiled(pattern: str) -> regex.Pattern[str]:
    """Compile a pattern on first use. These are slow to compile, and reused files need few of them."""
    return regex.compile(pattern)


class Names(Record):
    """The names to scrub from a pull request. Each field is sorted."""

    owners: tuple[str, ...] = ()
    repos: tuple[str, ...] = ()
    prs: tuple[int, ...] = ()
    people: tuple[str, ...] = ()  # logins and full names
    words: tuple[str, ...] = ()  # single words of names, scrubbed only as written
    keys: tuple[str, ...] = ()
    # Names of the repository that could be anybody's, but that the diff shows to be its own package.
    packages: tuple[str, ...] = Field((), exclude_if=lambda packages: not packages)

    def __or__(self, other: "Names") -> "Names":
        return Names.union([self, other])

    @classmethod
    def union(cls, groups: Collection["Names"]) -> "Names":
        merged = {
            field: {name for names in groups for name in getattr(names, field)} for field in cls.model_fields
        }
        return cls(**{field: tuple(sorted(names)) for field, names in merged.items()})


def is_prose(path: str) -> bool:
    """Return whether the path is of a text for people, such as a README, and not of code."""
    return bool(_PROSE_FILE.search(path))


def lists_people(path: str) -> bool:
    """Return whether the path is of a list of people, such as AUTHORS."""
    return bool(_PEOPLE_FILE.search(path))


def project_words(names: Names) -> set[str]:
    """Return the names of the owner and the repository, and the distinctive words in them.

    For example, `acme` is such a word of `acme-labs`, `go-acme` and `acme2`.
    """
    found = {*names.owners, *names.repos}
    for name in tuple(found):
        distinctive = [word for word in re.split("[-_.]", name) if word.lower() not in _GENERIC]
        if name in names.owners or len(distinctive) == 1:
            found.update(word for word in distinctive if len(word) > 3 and not word.isdigit())
        if numbered := re.match(r"([A-Za-z]{4,})\d", name):
            found.update({numbered[1]} - _GENERIC - {"base", "http", "uint"})
    return found


def names_in(texts: Iterable[tuple[str, str]]) -> Names:
    """Return the names and the keys that these texts mark as somebody's. Each is a (path, text) pair."""
    people, words, keys = set[str](), set[str](), set[str]()
    for path, text in texts:
        prose, is_list = is_prose(path), lists_people(path)
        for line in text.splitlines():
            lower = line.lower()
            if prose or _KEY_CUE.search(lower):
                keys.update(_KEY.findall(line))
            found = list(_credited(line)) if _CUE.search(lower) else []
            if "@" in line:
                found += [match["name"] for match in _compiled(_BESIDE_EMAIL).finditer(line)]
            if is_list and (item := _compiled(_LIST_ITEM).match(line)):
                found.append(item["name"])
            for name in found:
                parts = _trimmed(name.split())
                if len(parts) > 1:
                    people.add(" ".join(parts))
                if len(parts) == 1 or all(len(part) > 1 and not part.isdigit() for part in parts[-1:]):
                    words.update(filter(_is_distinctive, parts[:1] + parts[-1:]))
    return Names(people=tuple(sorted(people)), words=tuple(sorted(words)), keys=tuple(sorted(keys)))


def _credited(line: str) -> Iterator[str]:
    """Yield the names that a line credits, as a copyright notice does."""
    for pattern in map(_compiled, _CREDITS):
        for credit in pattern.finditer(line):
            sure = credit.lastgroup == "any"
            rest = re.split(r"(?i)\ball rights\b|\blicen[sc]ed?\b", credit[1])[0]
            rest = rest.removeprefix("by ").removeprefix("the ")
            if listed := _compiled(_LISTED).match(rest):
                yield from (name for name in listed.captures("name") if sure or " " in name)
            elif sure and (handle := _compiled(_LONE_HANDLE).match(rest)):
                yield handle[0]


def _is_distinctive(word: str) -> bool:
    return word.lower() not in _GENERIC and len(word) > (2 if word.isascii() else 1) and word[-1] != "."


def _trimmed(parts: list[str]) -> list[str]:
    """Drop the generic words at both ends of a name, as in `The Acme Authors`. An initial stays."""
    kept = [index for index, part in enumerate(parts) if len(part) == 1 or part.lower() not in _GENERIC]
    return parts[kept[0] : kept[-1] + 1] if kept else []
