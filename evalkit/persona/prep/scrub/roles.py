"""Deciding where each name is replaced: everywhere, or only where its place shows that it is a name."""

import re
from collections.abc import Iterable
from enum import Enum, auto

from evalkit.persona.prep.scrub.everyday import is_everyday, is_everyday_phrase, is_of_code, words_of
from evalkit.persona.prep.scrub.names import Names, project_words
from evalkit.persona.records.stand_ins import compact

_SHORTEST_LOGIN = 5  # a login with fewer letters may well be somebody's variable
_IMPORTED = re.compile(r"(?m)^[+ -]?[ \t]*+(?:from|import) (\w++)")


class Role(Enum):
    """What a name is of."""

    PROJECT = auto()  # the owner or the repository
    PERSON = auto()
    WORD = auto()  # one word of a credited name, which counts only as it is written


class Roles:
    """The names to scrub, split by whether code that is not the project's could hold them too."""

    def __init__(self, names: Names) -> None:
        whole, of_owner = {*names.owners, *names.repos}, project_words(Names(owners=names.owners))
        # `secp` is as much the name of `secp256k1` as the whole is.
        whole |= {stem for repo in names.repos if not is_everyday(stem := re.split(r"\d", repo)[0])}
        # A word of a longer name, such as `browser`, does not name the project if it is an everyday one.
        project = {name for name in project_words(names) if name in whole or not is_everyday(name)}
        project = set(filter(compact, project))
        # A login such as `i` or `id` is replaced only in a mention.
        people = {name for name in names.people if len(compact(name)) > 2 or not name.isascii()}
        # These two are renamed in identifiers and paths too, alike everywhere, so the code still fits.
        self.project = {
            name
            for name in project
            if not is_everyday(name)
            and (name in of_owner or name in names.packages or (name in whole and not _is_term(name)))
        }
        # Those made of everyday words go only as a whole, since `browser_use_sdk` is another package.
        self.phrases = set(filter(is_everyday_phrase, self.project))
        self.people = set(filter(_is_only_a_person, people))
        self.by_place = {
            Role.PROJECT: project - self.project,
            Role.PERSON: people - self.people,
            Role.WORD: set(names.words),
        }


def own_packages(names: Names, texts: Iterable[tuple[str, str]]) -> Names:
    """Return the repository's doubtful names that these (path, patch) pairs show to be its own package.

    `rate-limiter` may be a term, and the `django` of `django-shop` another project, unless a folder is
    named so. A whole name also counts where it is imported.
    """
    folders, imported = set[str](), set[str]()
    for path, patch in texts:
        folders.update(map(compact, path.split("/")[:-1]))
        imported.update(map(compact, _IMPORTED.findall(patch)))
    own = (
        name
        for name in Roles(names).by_place[Role.PROJECT]
        if compact(name) in folders or (name in names.repos and compact(name) in imported)
    )
    return Names(packages=tuple(name for name in own if not is_everyday(name)))


def _is_term(name: str) -> bool:
    return len(words_of(name)) == 2 and is_everyday_phrase(name)


def _is_only_a_person(name: str) -> bool:
    is_short = name.isascii() and len(compact(name)) < _SHORTEST_LOGIN
    return not (is_short or is_everyday(name) or is_of_code(name))
